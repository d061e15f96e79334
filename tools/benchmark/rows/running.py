"""Starting a sandbox."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from ..command import Failure, run
from ..lab import Lab
from ..results import Comparison
from ..sampling import compare
from ..store import BASE

_SANDBOXES = 200
_COUNTED = {"AnonPages:", "Shmem:", "Slab:", "KernelStack:", "PageTables:", "Percpu:"}


def _bare_bubblewrap() -> list[str]:
    """Every namespace, and just enough of the host to start a program."""
    words = ["bwrap", "--unshare-all", "--unshare-user", "--proc", "/proc", "--dev", "/dev"]
    for path in map(Path, ("/usr", "/bin", "/lib", "/lib64")):
        if path.is_symlink():
            words += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists():
            words += ["--ro-bind", str(path), str(path)]
    return words


def run_true(lab: Lab) -> Iterator[Comparison]:
    """run -- true in a mounted workspace, beside bare bubblewrap"""
    store, bubblewrap = lab.usual.store, _bare_bubblewrap()
    with store.mounted_fork() as (name, _):
        lab.settle()
        yield compare(
            "`run -- true`",
            lambda: store("run", name, "--", "true").seconds,
            {"bare bubblewrap": lambda: run(*bubblewrap, "--", "true").seconds},
            lab.plan.rounds,
        )


def _memory_in_use() -> int:
    """The whole machine's, with the kernel's share and without cached files."""
    time.sleep(2)  # the kernel frees namespaces late
    lines = map(str.split, Path("/proc/meminfo").read_text().splitlines())
    return sum(int(words[1]) << 10 for words in lines if words[0] in _COUNTED)


def sandboxes(lab: Lab) -> Iterator[Comparison]:
    """the memory of each of 200 live sandboxes, beside bare bubblewrap"""
    store, sleep = lab.usual.store, ["sleep", "600"]
    names = store("fork", BASE, store.new_name(), "--count", str(_SANDBOXES)).output.split()
    before = _memory_in_use()
    for name in names:
        store("run", name, "--detach", "--", *sleep)
    ours = _memory_in_use() - before
    if len(store("ps").output.splitlines()) != _SANDBOXES:
        raise Failure("not all of the sandboxes stayed alive")
    store("rm", "--force", *names)

    before = _memory_in_use()
    bare = [subprocess.Popen([*_bare_bubblewrap(), "--die-with-parent", *sleep]) for _ in names]
    theirs = _memory_in_use() - before
    for process in bare:
        process.kill()
        process.wait()
    yield Comparison(
        f"memory for each of {_SANDBOXES} sandboxes, with its mount and its `sleep`",
        [ours / _SANDBOXES],
        {"bare bubblewrap": [theirs / _SANDBOXES]},
        unit="bytes",
    )
