"""Compares graphc's outputs with ONNX Runtime's."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bench import ortrun
from bench.model import Array, Feeds, load_feeds, save_feeds
from bench.models import minilm
from bench.toolchain import Compiled

_TOLERANCES = {"resnet50": 1e-3, "minilm": 1e-4, "perceptron": 1e-4}
# Sizes at and around vector and tile boundaries, and primes.
_LENGTHS = (1, 2, 3, 5, 7, 8, 15, 16, 17, 31, 33, 64, 97, 127, 128, 129, 255, 257, 384, 511, 512)
_BATCHES = (1, 2, 3, 5, 8)
_WIDE_BATCHES = ((17, 1), (32, 24), (127, 9), (512, 4), (1, minilm.MAX_LENGTH))


def _cases(compiled: Compiled, every_length: bool) -> Iterator[Feeds]:
    yield load_feeds(compiled.model.inputs)
    if compiled.model.name == "minilm":
        lengths = range(1, minilm.MAX_LENGTH + 1) if every_length else _LENGTHS
        for index, length in enumerate(lengths):
            yield minilm.tokens(_BATCHES[index % len(_BATCHES)], length)
        for batch, length in _WIDE_BATCHES:
            yield minilm.tokens(batch, length)


def _largest_error(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """Is infinite for a NaN, or for a wrong number, type or shape of outputs."""
    if [(a.dtype, a.shape) for a in actual] != [(e.dtype, e.shape) for e in expected]:
        return math.inf
    error = float(np.max([np.abs(a - e).max() for a, e in zip(actual, expected, strict=True)]))
    return math.inf if math.isnan(error) else error


def _top_five(logits: Array) -> list[int]:
    return [int(index) for index in np.argsort(-logits[0])[:5]]


def agrees(compiled: Compiled, thread_counts: Sequence[int], every_length: bool) -> bool:
    """Runs one .gcx on all of its model's cases, and prints the verdict."""
    name = compiled.model.name
    tolerance = _TOLERANCES[name]
    reference = ortrun.open_session(compiled.model.onnx, threads=1)
    errors = []
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        for feeds in _cases(compiled, every_length):
            save_feeds(feeds, Path(scratch))
            expected = reference.run(None, feeds)
            for threads in thread_counts:
                case = f"{name}, input {next(iter(feeds.values())).shape}, threads {threads}"
                actual = compiled.engine.outputs(Path(scratch), threads)
                errors.append(_largest_error(actual, expected))
                if errors[-1] > tolerance:
                    print(f"{case}: error {errors[-1]:.1e}")
                    passed = False
                elif name == "resnet50":
                    ours, theirs = _top_five(actual[0]), _top_five(expected[0])
                    print(f"{case}: top five {ours}, ONNX Runtime's {theirs}")
                    passed &= ours == theirs
    print(
        f"{name}: {'ok' if passed else 'FAILED'}, largest error {max(errors):.1e}"
        f" in {len(errors)} runs (limit {tolerance:.0e})"
    )
    return passed
