"""The peer btrfs, on a loop device."""

import itertools
import os
from pathlib import Path

from .command import run
from .machine import disk_usage
from .privilege import run_as_root

_MIB = 2**20
_SPARE_MIB = 768  # for metadata and snapshots


class Btrfs:
    """A filesystem that holds a copy of `tree` as the subvolume `base`."""

    def __init__(self, directory: Path, tree: Path, room_mib: int = 0) -> None:
        image, self._top = directory / "image", directory / "top"
        self.base = self._top / "base"
        self._numbers = itertools.count(1)
        self._top.mkdir(parents=True)
        size = disk_usage(tree) // _MIB * 3 // 2 + _SPARE_MIB + room_mib
        # With holes in its image, btrfs would also wait for the host to allocate blocks.
        run("dd", "if=/dev/zero", f"of={image}", f"bs={_MIB}", f"count={size}", "conv=fsync")
        run("mkfs.btrfs", "--quiet", "--nodiscard", image)
        run_as_root("mount", "-t", "btrfs", "-o", "loop,nodiscard,noatime", image, self._top)
        run_as_root("chown", str(os.geteuid()), self._top)
        run("btrfs", "subvolume", "create", self.base)
        run("cp", "-a", f"{tree}/.", self.base)
        run("sync", "-f", self._top)

    def snapshot(self) -> float:
        target = self._top / f"snapshot-{next(self._numbers)}"
        return run("btrfs", "subvolume", "snapshot", self.base, target).seconds

    def forget_snapshots(self) -> None:
        snapshots = self._top.glob("snapshot-*")
        run_as_root("btrfs", "subvolume", "delete", "--commit-after", *snapshots)
        run_as_root("btrfs", "subvolume", "sync", self._top)

    def unmount(self) -> None:
        run_as_root("umount", self._top)
