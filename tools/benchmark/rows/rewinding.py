"""Keeping a small change, and taking it back. The change is still unsynced when timing starts."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from ..btrfs import Btrfs
from ..command import run
from ..lab import Imported, Lab
from ..results import Comparison, NotMeasured
from ..sampling import Trial, compare
from ..trees import CHANGED_FILES

_AFTER = f"after {CHANGED_FILES} files changed"

Preparation = Callable[[Lab, Imported], AbstractContextManager[Trial]]


def _btrfs_peer(lab: Lab) -> dict[str, Trial | NotMeasured]:
    def trial(btrfs: Btrfs) -> float:
        lab.settle()
        lab.tree.change(btrfs.base)
        return btrfs.snapshot()

    return {"a btrfs snapshot": lab.on_btrfs(trial)}


@contextmanager
def _restoring(lab: Lab, imported: Imported) -> Iterator[Trial]:
    tree, store = imported
    with store.mounted_fork() as (name, path):

        def trial() -> float:
            lab.settle()
            tree.change(path)
            restored = store("restore", name, f"{name}@base")
            tree.check_unchanged(path)
            return restored.seconds

        # A restore has the most to invalidate when the kernel knows every name and inode.
        run("find", path, "-size", "+1G")
        yield trial


@contextmanager
def _snapshotting(lab: Lab, imported: Imported) -> Iterator[Trial]:
    tree, store = imported
    with store.mounted_fork() as (name, path):

        def trial() -> float:
            lab.settle()
            tree.change(path)
            return store("snapshot", name).seconds

        yield trial


def _beside_btrfs(lab: Lab, work: str, prepare: Preparation) -> Iterator[Comparison]:
    with prepare(lab, lab.usual) as ours:
        yield compare(f"{work} {_AFTER}", ours, _btrfs_peer(lab), lab.plan.rounds).aiming(1)


def _at_scale(lab: Lab, work: str, prepare: Preparation) -> Iterator[Comparison]:
    with prepare(lab, lab.many) as many, prepare(lab, lab.few) as few:
        yield compare(
            f"{work} at {lab.many.tree.files:,} files",
            many,
            {f"the same at {lab.few.tree.files:,}": few},
            lab.plan.rounds,
        ).aiming(1.3)


def snapshot(lab: Lab) -> Iterator[Comparison]:
    """snapshot after a small change, beside btrfs"""
    return _beside_btrfs(lab, "`snapshot`", _snapshotting)


def snapshot_scale(lab: Lab) -> Iterator[Comparison]:
    """that snapshot among many files, beside the same among few"""
    return _at_scale(lab, "`snapshot`", _snapshotting)


def restore(lab: Lab) -> Iterator[Comparison]:
    """restore of a mounted workspace after a small change, beside a btrfs snapshot"""
    return _beside_btrfs(lab, "`restore` while mounted,", _restoring)


def restore_scale(lab: Lab) -> Iterator[Comparison]:
    """that restore among many files, beside the same among few"""
    return _at_scale(lab, "`restore` while mounted,", _restoring)
