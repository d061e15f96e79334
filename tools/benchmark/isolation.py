"""Gives the benchmark a throwaway directory, and mount and PID namespaces of its own.

The work runs as process 1 of the PID namespace. However it ends, the kernel then kills every
daemon, which drops the mounts, which frees the loop device. So no other module cleans up after
a failure, and none can hang or hide the first error in trying.
"""

import ctypes
import os
import shutil
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from . import command
from .command import Failure
from .privilege import PRIVILEGED, die_with_parent

_CLONE_NEWNS = 0x00020000
_CLONE_NEWUSER = 0x10000000
_CLONE_NEWPID = 0x20000000
_STOPS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}

_libc = ctypes.CDLL(None, use_errno=True)


def _unshare(flags: int) -> None:
    if _libc.unshare(flags) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _isolate_next_child() -> None:
    uid, gid = os.geteuid(), os.getegid()
    try:
        if not PRIVILEGED:
            _unshare(_CLONE_NEWUSER)
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"0 {uid} 1")
            Path("/proc/self/gid_map").write_text(f"0 {gid} 1")
        _unshare(_CLONE_NEWPID)
    except OSError as error:
        cure = "a container needs CAP_SYS_ADMIN" if PRIVILEGED else "run tools/bench as root"
        raise Failure(f"cannot make private namespaces: {error.strerror}; {cure}") from error


def _be_process_one(work: Callable[[Path], None], scratch: Path) -> NoReturn:
    status = 1
    try:
        die_with_parent()
        os.setsid()  # leaves the terminal's signals to the parent
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        _unshare(_CLONE_NEWNS)
        command.run("mount", "--make-rprivate", "/")
        command.run("mount", "-t", "proc", "proc", "/proc")
        work(scratch)
        sys.stdout.flush()
        status = 0
    except (Failure, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)


def _supervise(child: int) -> int:
    while (number := signal.sigwait(_STOPS | {signal.SIGCHLD})) == signal.SIGCHLD:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return 1 if status else 0
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    return 128 + number


def run(parent: Path, work: Callable[[Path], None]) -> int:
    """Calls `work` with a new directory in `parent`, and gives an exit status."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS | {signal.SIGCHLD})
    _isolate_next_child()
    try:
        scratch = Path(tempfile.mkdtemp(prefix="snapfs-bench-", dir=parent.resolve()))
    except OSError as error:
        raise Failure(f"cannot work in {parent}: {error.strerror}; see --scratch") from error
    try:
        child = os.fork()
        if child == 0:
            _be_process_one(work, scratch)
        return _supervise(child)
    finally:
        shutil.rmtree(scratch)
