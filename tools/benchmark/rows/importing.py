"""Bringing a tree into an empty store."""

import os
from collections.abc import Iterator

from .. import trees
from ..command import run
from ..lab import Lab
from ..results import Comparison
from ..sampling import compare, interleave
from ..store import BASE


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

    yield compare("`init`", ours, {"`cp -a` and `sync`": copy}, lab.plan.slow_rounds).aiming(1)


def size(lab: Lab) -> Iterator[Comparison]:
    """the disk blocks of a store, beside the bytes of the files in it"""
    with lab.temporary_store() as store:
        store.init(lab.tree.path, "--exclude", ".git")
        used = store.disk()
    peers = {"the files' size": [lab.tree.size]}
    yield Comparison("the store's size, without `.git`", [used], peers, "bytes").aiming(0.35)


def tenfold(lab: Lab) -> Iterator[Comparison]:
    """time and memory for ten times the tree, beside the tree once"""
    works = ["`init`", "a first `grep -r`", "`export`", "`fsck`", "`gc`"]

    def measure(times: int) -> tuple[list[float], int]:
        with lab.in_memory() as source, lab.temporary_store() as store:
            trees.multiply(lab.tree, source, times)
            lab.settle()
            steps = [store.init(source)]
            with store.mounted_fork() as (_, path), lab.in_memory() as target:
                steps.append(run("grep", "-r", os.urandom(12).hex(), path, status=1))
                steps += [store("export", BASE, target), store("fsck"), store("gc")]
            return [step.seconds for step in steps], store.peak_memory()

    sizes = {"once": lambda: measure(1), "ten": lambda: measure(10)}
    samples = interleave(sizes, lab.plan.slowest_rounds)
    (once, little), (ten, much) = (zip(*samples[size]) for size in sizes)
    for work, ours, theirs in zip(works, zip(*ten), zip(*once)):
        row = Comparison(f"{work}, of ten times the tree", ours, {"the tree once": theirs})
        yield row.aiming(11)
    yield Comparison("the daemon's peak memory in those", much, {"the same": little}, "bytes")
