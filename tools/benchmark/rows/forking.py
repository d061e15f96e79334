"""Getting a second writable tree."""

from collections.abc import Iterator

from .. import overlay, trees
from ..btrfs import Btrfs
from ..command import run
from ..connection import Connection
from ..lab import Lab
from ..results import Comparison
from ..sampling import Trial, compare
from ..store import BASE, Store


def _forking(lab: Lab, store: Store) -> Trial:
    def trial() -> float:
        lab.settle()
        return store("fork", BASE, store.new_name()).seconds

    return trial


def fork(lab: Lab) -> Iterator[Comparison]:
    """fork, beside btrfs, fuse-overlayfs, cp -a and git worktree"""

    def snapshot(btrfs: Btrfs) -> float:
        lab.settle()
        return btrfs.snapshot()

    def mount() -> float:
        lab.settle()
        with overlay.mounted(lab.tree.path, lab.new_path()) as layer:
            return layer.seconds_to_mount

    def copy() -> float:
        lab.settle()
        with lab.temporary_path() as path:
            return run("cp", "-a", lab.tree.path, path).seconds

    def worktree() -> float:
        lab.settle()
        return trees.time_worktree(lab.tree.path, lab.new_path())

    ours = _forking(lab, lab.usual.store)
    quick = {
        "`btrfs subvolume snapshot`": lab.on_btrfs(snapshot),
        "mounting a fuse-overlayfs": mount,
    }
    yield compare("`fork`", ours, quick, lab.plan.rounds).aiming(0.4)
    slow = {"`cp -a`": copy, "`git worktree add`": worktree}
    yield compare("`fork`, in turns with copies", ours, slow, lab.plan.slow_rounds)


def fork_scale(lab: Lab) -> Iterator[Comparison]:
    """fork of many files, beside fork of few"""
    yield compare(
        f"`fork` at {lab.many.tree.files:,} files",
        _forking(lab, lab.many.store),
        {f"the same at {lab.few.tree.files:,}": _forking(lab, lab.few.store)},
        lab.plan.rounds,
    ).aiming(1.3)


def generations(lab: Lab) -> Iterator[Comparison]:
    """fork and a first read at the end of a long line of forks, beside the same at its start"""
    with lab.temporary_store() as store:
        store.init(lab.tree.path)
        with Connection(store) as daemon:
            parent = BASE
            for number in range(1, lab.plan.crowd + 1):
                name = f"generation-{number}"
                daemon.request("fork", ref=parent, names=[name])
                daemon.request("put", name.encode(), workspace=name, path="generation")
                parent = name

        def fork_and_read(ref: str) -> float:
            name = store.new_name()
            lab.settle()
            forked, read = store("fork", ref, name), store("cat", name, lab.tree.some_file)
            return forked.seconds + read.seconds

        store.stop()  # so that neither end is still in memory
        store("daemon", "start")
        yield compare(
            f"`fork` and a first read, {lab.plan.crowd:,} generations deep",
            lambda: fork_and_read(parent),
            {"1 deep": lambda: fork_and_read("generation-1")},
            lab.plan.rounds,
        ).aiming(1.2)
