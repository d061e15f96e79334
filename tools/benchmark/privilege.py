"""Takes the figures as an ordinary user. Root only sets things up: mounts and a range of ids."""

import ctypes
import os
import pwd
import shutil
import signal
import stat
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import NoReturn

from . import command
from .command import Failure

# Read before a user namespace makes everyone look like root.
PRIVILEGED = os.geteuid() == 0

_PR_SET_PDEATHSIG = 1
_FUSE = Path("/dev/fuse")

_root: Connection | None = None


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def _serve(requests: Connection) -> NoReturn:
    """Lives until process 1 of the namespace ends."""
    while True:
        function, arguments = requests.recv()
        try:
            function(*arguments)
            requests.send(None)
        except (Failure, OSError) as error:
            requests.send(error)


def _leave_root_behind() -> None:
    """In a process of its own: FUSE refuses one that could become root again."""
    global _root
    _root, theirs = Pipe()
    if os.fork() == 0:
        _serve(theirs)
    theirs.close()


def _open_fuse_to_all(place: Path) -> None:
    """Containers often keep the device for root. This changes the private mount namespace alone."""
    place.mkdir()
    command.run("mount", "-t", "tmpfs", "none", place)
    os.mknod(place / "fuse", stat.S_IFCHR, _FUSE.stat().st_rdev)
    (place / "fuse").chmod(0o666)
    command.run("mount", "--bind", place / "fuse", _FUSE)
    command.run("umount", place)


def _give_range(user: str, place: Path) -> None:
    """Images and containers need one. This too changes the private mount namespace alone."""
    place.write_text(f"{user}:1000000000:65536\n")
    place.chmod(0o644)
    for table in ("/etc/subuid", "/etc/subgid"):
        command.run("mount", "--bind", place, table)


def become(user: pwd.struct_passwd, scratch: Path) -> None:
    needed = [path for path in (shutil.which("snapfs"), __file__, str(scratch)) if path]
    _open_fuse_to_all(scratch / "devices")
    _give_range(user.pw_name, scratch / "ranges")
    os.chown(scratch, user.pw_uid, user.pw_gid)
    _leave_root_behind()
    os.setgroups([])
    os.setresgid(user.pw_gid, user.pw_gid, user.pw_gid)
    os.setresuid(user.pw_uid, user.pw_uid, user.pw_uid)
    die_with_parent()  # a change of user resets it
    for path in needed:
        if not os.access(path, os.R_OK):
            raise Failure(f"{user.pw_name} cannot read {path}; move it, or see --user")


def as_root(function: Callable[..., object], *arguments: object) -> None:
    if not _root:
        function(*arguments)
        return
    _root.send((function, arguments))
    if error := _root.recv():
        raise error


def run_as_root(*words: str | Path) -> None:
    as_root(command.run, *words)


def describe() -> str:
    if not PRIVILEGED:
        return "unprivileged, as root of a user namespace"
    return "an ordinary one" if os.geteuid() else "root"
