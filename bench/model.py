"""A benchmark model on disk: NAME/model.onnx and NAME/in/INPUT.npy."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Feeds = Mapping[str, Array]


@dataclass(frozen=True)
class Model:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def inputs(self) -> Path:
        return self.folder / "in"


def save_feeds(feeds: Feeds, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in feeds.items():
        np.save(folder / f"{name}.npy", value)


def load_feeds(folder: Path) -> Feeds:
    return {path.stem: np.load(path) for path in sorted(folder.glob("*.npy"))}
