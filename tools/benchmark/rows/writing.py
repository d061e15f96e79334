"""Making and removing many files."""

from collections.abc import Iterator
from pathlib import Path

from .. import overlay
from ..command import run
from ..lab import Lab
from ..results import Comparison
from ..sampling import interleave


def untar(lab: Lab) -> Iterator[Comparison]:
    """untar of the tree and rm -rf of it, beside the disk's filesystem and fuse-overlayfs"""
    archive, empty = lab.new_path(), lab.new_path()
    empty.mkdir()
    run("tar", "-cf", archive, "--exclude=.git", "-C", lab.tree.path, ".")

    def unpack_and_remove(top: Path) -> tuple[float, float]:
        target = top / "unpacked"
        target.mkdir()
        lab.settle()
        unpacked = run("tar", "-xf", archive, "--no-same-owner", "-C", target)
        lab.tree.check_unchanged(target)
        # No sync in between: a disk mounted with discard would then spend seconds on rm.
        return unpacked.seconds, run("rm", "-rf", target).seconds

    def on_snapfs() -> tuple[float, float]:
        with lab.temporary_store() as store:
            store.init(empty)
            with store.mounted_fork() as (_, path):
                return unpack_and_remove(path)

    def on_overlay() -> tuple[float, float]:
        with overlay.mounted(empty, lab.new_path()) as layer:
            return unpack_and_remove(layer.path)

    def on_disk() -> tuple[float, float]:
        with lab.temporary_path() as path:
            path.mkdir()
            return unpack_and_remove(path)

    trials = {"snapfs": on_snapfs, lab.filesystem: on_disk, overlay.PROGRAM: on_overlay}
    samples = interleave(trials, lab.plan.slowest_rounds)
    for step, work in enumerate([f"untar {lab.tree.files:,} files", "`rm -rf` of them"]):
        times = {name: [pair[step] for pair in pairs] for name, pairs in samples.items()}
        yield Comparison(work, times.pop("snapfs"), times)
