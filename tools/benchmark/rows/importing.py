"""Bringing a tree into an empty store."""

from collections.abc import Iterator

from ..command import run
from ..lab import Lab
from ..results import Comparison
from ..sampling import compare
from ..store import Store


def init(lab: Lab) -> Iterator[Comparison]:
    """init, with the start of its daemon, beside cp -a and sync"""

    def ours() -> float:
        lab.settle()
        with lab.temporary_store() as store:
            return store.init(lab.tree.path).seconds

    def copy() -> float:
        lab.settle()
        with lab.temporary_path() as path:
            return run("cp", "-a", lab.tree.path, path).seconds + run("sync", "-f", path).seconds

    yield compare("`init`", ours, {"`cp -a` and `sync`": copy}, lab.plan.slow_rounds)


def size(lab: Lab) -> Iterator[Comparison]:
    """the disk blocks of a store, beside the bytes of the files in it"""
    with lab.temporary_path() as path:
        store = Store(path)
        store.init(lab.tree.path, "--exclude", ".git")
        store.stop()  # so that the index is complete
        used = int(run("du", "-s", "--block-size=1", path).output.split()[0])
    peers = {"the files' size": [lab.tree.size]}
    yield Comparison("the store's size, without `.git`", [used], peers, unit="bytes")
