"""The daemon's peak memory where it is greatest, and how soon it answers after a kill."""

import subprocess
from collections.abc import Iterator

from ..command import Failure, run
from ..lab import Lab
from ..results import Comparison
from ..store import BASE, Store

BUDGET = 256 << 20
WRITERS = 8


def _peak(store: Store, work: str, earlier: int = 0) -> Comparison:
    """Then stops the daemon, so that the next peak is another's."""
    peak = max(earlier, store.peak_memory())
    store.stop()
    return Comparison(work, [peak], {"its budget": [BUDGET]}, "bytes").aiming(1)


def _write_noise(store: Store, names: list[str], mib: int) -> None:
    command = ["dd", "if=/dev/urandom", "of=file", "bs=1M", f"count={mib}", "iflag=fullblock"]
    places = [store.mount(name) for name in names]
    writers = [subprocess.Popen([*command, "conv=fsync", "status=none"], cwd=at) for at in places]
    if any([writer.wait() for writer in writers]):
        raise Failure("dd failed in a mount")


def _large_files(lab: Lab) -> Iterator[Comparison]:
    mib = lab.plan.large_file_mib
    with lab.temporary_store() as store:
        store.init(lab.empty)
        names = [store.new_name() for _ in range(WRITERS)]
        store("fork", BASE, *names)
        _write_noise(store, names, mib // 2)
        yield _peak(store, f"memory while {WRITERS} workspaces write {mib // 2:,} MiB each")
        _write_noise(store, [BASE], 4 * mib)
        written = store.peak_memory()
        store.kill()
        after_kill = store("ls").seconds
        run("dd", f"if={store.mount(BASE)}/file", "of=/dev/null", "bs=1M")
        yield _peak(store, f"memory to write a file of {4 * mib:,} MiB, and to read it", written)
        peers = {"after a clean stop": [store("ls").seconds]}
        yield Comparison("the first answer after a SIGKILL at the write's end", [after_kill], peers)


def _many_files(lab: Lab) -> Iterator[Comparison]:
    store = lab.many.store
    store.stop()
    with store.mounted_fork() as (_, path):
        run("find", path, "-size", "+1G")
    yield _peak(store, f"memory for `find -size` among {lab.plan.many_files:,} files")
    for verb in ("fsck", "df", "gc"):
        store(verb)
    yield _peak(store, "memory for `fsck`, `df` and `gc` of them")


def memory(lab: Lab) -> Iterator[Comparison]:
    """the daemon's peak resident memory beside its budget, and its recovery from a kill"""
    yield from _large_files(lab)
    yield from _many_files(lab)
