"""The peer fuse-overlayfs, with its default options."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from .command import run

PROGRAM = "fuse-overlayfs"


class Overlay(NamedTuple):
    path: Path
    seconds_to_mount: float


def _daemons() -> set[int]:
    found = set()
    for name in Path("/proc").glob("[0-9]*/comm"):
        with suppress(FileNotFoundError, ProcessLookupError):
            if name.read_text().strip() == PROGRAM:
                found.add(int(name.parent.name))
    return found


@contextmanager
def mounted(lower: Path, directory: Path) -> Iterator[Overlay]:
    """Mounts an empty layer over `lower`, keeping both layer and mount in a new `directory`."""
    upper, work, merged = directory / "upper", directory / "work", directory / "merged"
    for path in upper, work, merged:
        path.mkdir(parents=True)
    others = _daemons()
    mount = run(PROGRAM, "-o", f"lowerdir={lower},upperdir={upper},workdir={work}", merged)
    ours = _daemons() - others
    yield Overlay(merged, mount.seconds)
    run("fusermount3", "-u", merged)
    for daemon in ours:
        os.waitpid(daemon, 0)  # or its exit would overlap the next sample
    run("rm", "-rf", directory)
