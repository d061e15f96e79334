"""Starting a sandbox."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from ..bubblewrap import PAUSE, bare_bubblewrap, beside_bubblewrap
from ..command import Failure
from ..lab import Lab
from ..results import Comparison
from ..store import BASE

_SANDBOXES = 200
_COUNTED = {"AnonPages:", "Shmem:", "Slab:", "KernelStack:", "PageTables:", "Percpu:"}


def run_true(lab: Lab) -> Iterator[Comparison]:
    """run -- true in a workspace in use, beside bare bubblewrap"""
    store = lab.usual.store
    with store.mounted_fork() as (name, _):

        def trial() -> float:
            return store("run", name, "--", "true").seconds

        def in_a_row() -> float:
            time.sleep(PAUSE)
            trial()
            return trial()

        for _ in range(3):
            trial()
        yield beside_bubblewrap(lab, "`run -- true`, in a workspace in use", trial).aiming(1.5)
        yield beside_bubblewrap(lab, "the same, the instant that another has ended", in_a_row)


def fork_and_run(lab: Lab) -> Iterator[Comparison]:
    """fork and then run -- true, beside bare bubblewrap"""
    trial = lab.usual.store.time_fork_and_run
    yield beside_bubblewrap(lab, "`fork`, then `run -- true`", trial).aiming(3)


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
    bare = [subprocess.Popen([*bare_bubblewrap(), "--die-with-parent", *sleep]) for _ in names]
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
