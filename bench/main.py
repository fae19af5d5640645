"""Checks graphc's outputs against ONNX Runtime's, then times both at equal thread counts."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench import check, footprint, models, timing, toolchain
from bench.engine import CommandError


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    names = list(models.MAKERS)
    add = parser.add_argument
    add("--models", nargs="+", choices=names, default=names, help="default: all")
    add("--threads", nargs="+", type=_positive, default=[1, 2], metavar="N", help="default: 1 2")
    add("--rounds", type=_positive, default=6, metavar="N", help="turns per engine; default: 6")
    add("--check-only", action="store_true", help="compare the outputs and time nothing")
    add("--every-length", action="store_true", help="check MiniLM at all 512 sequence lengths")
    return parser.parse_args()


def _run(args: argparse.Namespace, scratch: Path) -> None:
    sources = [models.fetch(name) for name in args.models]
    toolchain.build()
    compiled = [toolchain.compile_cold(model, scratch) for model in sources]
    verdicts = [check.agrees(each, args.threads, args.every_length) for each in compiled]
    if not all(verdicts):
        sys.exit("bench/run: graphc and ONNX Runtime disagree")
    if args.check_only:
        return
    print()
    timing.compare(compiled, args.threads, args.rounds)
    for each in compiled:
        if each.model.name == "resnet50":
            footprint.report(each, max(args.threads))


def main() -> None:
    args = _parse_arguments()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            _run(args, Path(scratch))
    except CommandError as error:
        sys.exit(f"bench/run: {error}")


if __name__ == "__main__":
    main()
