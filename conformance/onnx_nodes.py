"""Runs ONNX's node suite through graphrun: bench/python -m conformance.onnx_nodes [PATTERN]."""

import argparse
import functools
import multiprocessing
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from conformance.onnx_cases import (
    Case,
    fits_npy,
    load_cases,
    mismatch,
    with_many_draws,
    within_rounding,
)
from conformance.onnx_peer_cases import load_peer_cases

TIMEOUT_SECONDS = 120


class Verdict(StrEnum):
    PASS = "pass"
    DISTRIBUTION = "by distribution"
    ROUNDING = "within rounding"
    REFUSED = "refused"
    WRONG = "WRONG"
    CRASH = "CRASH"


@dataclass(frozen=True)
class Result:
    case: Case
    verdict: Verdict
    detail: str = ""


def judge(case: Case, outputs: Sequence[Any]) -> Result:
    if difference := mismatch(case, outputs):
        verdict = Verdict.ROUNDING if within_rounding(case, outputs) else Verdict.WRONG
        return Result(case, verdict, difference)
    return Result(case, Verdict.DISTRIBUTION if case.is_random else Verdict.PASS)


def is_bfloat16(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.name == "bfloat16"


def run_graphrun(case: Case, graphrun: Sequence[str], folder: Path) -> Result:
    """graphrun reads and writes bf16 as f32. Any other feed that no .npy holds is left out."""
    model = folder / "model.onnx"
    model.write_bytes(case.model)
    command = [*graphrun, str(model), "--threads", "1", "--output-dir", str(folder / "out")]
    for index, (name, value) in enumerate(case.feeds.items()):
        stored = value.astype(np.float32) if is_bfloat16(value) else value
        if fits_npy(stored):
            np.save(folder / f"{index}.npy", stored)
            command += ["--input", f"{name}={folder}/{index}.npy"]
    try:
        run = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        return Result(case, Verdict.CRASH, "it did not end")
    message = run.stderr.strip().replace(f"{model}: ", "")
    if run.returncode == 1 and message:
        return Result(case, Verdict.REFUSED, message)
    if run.returncode != 0:
        return Result(case, Verdict.CRASH, f"exit status {run.returncode}: {message}")
    outputs = [np.load(folder / "out" / f"{i}.npy") for i in range(len(case.expected))]
    for index, expected in enumerate(case.expected):
        if is_bfloat16(expected):
            outputs[index] = outputs[index].astype(expected.dtype)
    return judge(case, outputs)


def run_backend(case: Case, device: str) -> Result:
    import graphc.onnx.backend  # Only this way of running needs the package.

    try:
        model = onnx.load_from_string(case.model)
        outputs = graphc.onnx.backend.run_model(model, case.feeds, device, threads=1)
    except (graphc.errors.UnsupportedError, graphc.errors.InvalidArgumentError) as error:
        return Result(case, Verdict.REFUSED, str(error))
    except graphc.errors.Error as error:
        return Result(case, Verdict.CRASH, str(error))
    return judge(case, outputs)


def run_onnxruntime(case: Case) -> Result:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        outputs = onnxruntime.InferenceSession(case.model, options).run(None, case.feeds)
    except Exception as error:  # Its errors have no common base.
        return Result(case, Verdict.REFUSED, str(error)[:400])
    return judge(case, outputs)


def run_cases(cases: Sequence[Case], args: argparse.Namespace) -> Iterator[Result]:
    if args.device:
        with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as processes:
            yield from processes.map(functools.partial(run_backend, device=args.device), cases)
        return
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as threads:

        def run(case: Case) -> Result:
            folder = (args.keep or Path(scratch)) / case.name
            folder.mkdir(parents=True, exist_ok=True)
            return run_graphrun(case, [args.graphrun, *args.flag], folder)

        yield from threads.map(run, cases)


def print_counts(engine: str, results: Sequence[Result]) -> None:
    in_npy = [r for r in results if r.case.fits_npy and r.case.default_domain]
    for title, group in ("default domain, .npy", in_npy), ("all", results):
        counts = Counter(result.verdict for result in group)
        cells = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict)
        print(f"{engine}, {title} ({len(group)} cases): {cells}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--graphrun", default="bazel-bin/tools/graphrun")
    parser.add_argument("--flag", action="append", default=[], help="for graphrun: --flag=-O0")
    parser.add_argument(
        "--device", help="use the Python package on CPU or CUDA, which starts a GPU once a job"
    )
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="leave each case's files in this folder")
    parser.add_argument("--peer", action="store_true", help="count ONNX Runtime's results too")
    parser.add_argument(
        "--fused", action="store_true", help="compare ONNX Runtime's own ops with it instead"
    )
    args = parser.parse_args()
    cases = [
        with_many_draws(case) if case.is_random else case
        for case in (load_peer_cases() if args.fused else load_cases())
        if re.search(args.pattern, case.name)
    ]
    if not cases:
        parser.error(f"no case's name matches '{args.pattern}'")

    results = []
    for result in run_cases(cases, args):
        if result.verdict != Verdict.PASS:
            note = "" if result.case.fits_npy else " (not .npy)"
            print(f"{result.verdict}{note}: {result.case.name} {result.detail}", flush=True)
        results.append(result)
    print(f"ONNX {onnx.__version__}")
    print_counts(args.device or "graphrun", results)
    if args.peer:
        print_counts("ONNX Runtime", [run_onnxruntime(case) for case in cases])
    return int(any(result.verdict in (Verdict.WRONG, Verdict.CRASH) for result in results))


if __name__ == "__main__":
    sys.exit(main())
