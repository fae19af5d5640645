import os
from pathlib import Path

from graphc import _options


def pytest_addoption(parser):
    parser.addoption("--family", action="append", help="a file of cases; default: all")
    parser.addoption("--no-cuda", action="store_true", help="do not compile the cases for CUDA")
    parser.addoption("--target", choices=["cpu", "cuda"], help="of sessions that name none")


def pytest_configure(config):
    if target := config.getoption("target"):
        _options.defaults["target"] = target


def pytest_collection_modifyitems(items):
    """Takes one of Bazel's shards."""
    if "TEST_TOTAL_SHARDS" in os.environ:
        Path(os.environ["TEST_SHARD_STATUS_FILE"]).touch()
        shard, count = int(os.environ["TEST_SHARD_INDEX"]), int(os.environ["TEST_TOTAL_SHARDS"])
        items[:] = items[shard::count]
