"""The benchmark's models, made on first use and kept in the user's cache folder."""

import os
import sys
import tempfile
from pathlib import Path

from bench.model import Model
from bench.models import minilm, perceptron, resnet50

MAKERS = {"resnet50": resnet50.make, "minilm": minilm.make, "perceptron": perceptron.make}


def fetch(name: str) -> Model:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "graphc" / "models" / name
    if not folder.exists():
        print(f"Making {folder}", file=sys.stderr)
        folder.parent.mkdir(parents=True, exist_ok=True)
        # Renamed into place, so that an interrupted run leaves no half-made model.
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch) / name
            draft.mkdir()
            MAKERS[name](Model(draft))
            draft.rename(folder)
    return Model(folder)
