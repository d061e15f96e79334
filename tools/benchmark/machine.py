"""Asks the system about its hardware and programs, and what they use."""

import os
import platform
import re
from pathlib import Path

from . import privilege
from .command import run

_PROGRAMS = ("snapfs", "btrfs", "fuse-overlayfs", "fusermount3", "bwrap", "git")


def _mount_of(directory: Path, column: str) -> str:
    return run("findmnt", "-n", "-o", column, "-T", directory).output.splitlines()[-1]


def filesystem(directory: Path) -> str:
    return _mount_of(directory, "FSTYPE")


def disk_usage(*paths: Path, apparent: bool = False) -> int:
    """The bytes of their blocks, or with `apparent` the sum of their sizes."""
    unit = "--bytes" if apparent else "--block-size=1"
    return int(run("du", "-sc", unit, *paths).output.split()[-2])


def process_memory(pid: int | None, field: str) -> int:
    """The bytes of a field such as VmRSS."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) << 10


def _processor() -> str:
    model = re.search(r"^Model name:\s*(.+)", run("lscpu").output, re.MULTILINE)
    return f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs"


def _version(program: str) -> str:
    output = run(program, "--version").output
    # fuse-overlayfs prints the versions of other things before its own.
    own = output[max(0, output.find(program)):]
    number = re.search(r"\d+(\.\d+)+", own)
    return f"{program} {number[0] if number else '(version unknown)'}"


def describe(scratch: Path) -> dict[str, str]:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    device, options = _mount_of(scratch, "SOURCE"), _mount_of(scratch, "OPTIONS")
    return {
        "processor": _processor(),
        "memory": f"{memory / 2**30:.0f} GiB",
        "disk": f"{filesystem(scratch)} on {device} ({options})",
        "system": f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release()}",
        "user": privilege.describe(),
        "load average at the start": f"{os.getloadavg()[0]:.2f}",
        "versions": ", ".join(_version(program) for program in _PROGRAMS),
    }
