"""Keeping a small change, and taking it back. The change is still unsynced when timing starts."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..btrfs import Btrfs
from ..command import run
from ..lab import Imported, Lab
from ..results import Comparison, NotMeasured
from ..sampling import Trial, compare
from ..trees import CHANGED_FILES

_AFTER = f"after {CHANGED_FILES} files changed"


def _btrfs_peer(lab: Lab) -> dict[str, Trial | NotMeasured]:
    def trial(btrfs: Btrfs) -> float:
        lab.settle()
        lab.tree.change(btrfs.base)
        return btrfs.snapshot()

    return {"a btrfs snapshot after the same change": lab.on_btrfs(trial)}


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


def snapshot(lab: Lab) -> Iterator[Comparison]:
    """snapshot after a small change, beside btrfs"""
    tree, store = lab.usual
    with store.mounted_fork() as (name, path):

        def trial() -> float:
            lab.settle()
            tree.change(path)
            return store("snapshot", name).seconds

        yield compare(f"`snapshot` {_AFTER}", trial, _btrfs_peer(lab), lab.plan.rounds)


def restore(lab: Lab) -> Iterator[Comparison]:
    """restore of a mounted workspace after a small change, beside a btrfs snapshot"""
    with _restoring(lab, lab.usual) as ours:
        yield compare(f"`restore` while mounted, {_AFTER}", ours, _btrfs_peer(lab), lab.plan.rounds)


def restore_scale(lab: Lab) -> Iterator[Comparison]:
    """that restore among many files, beside the same among few"""
    with _restoring(lab, lab.many) as many, _restoring(lab, lab.few) as few:
        yield compare(
            f"`restore` while mounted, at {lab.many.tree.files:,} files",
            many,
            {f"the same at {lab.few.tree.files:,}": few},
            lab.plan.rounds,
        )
