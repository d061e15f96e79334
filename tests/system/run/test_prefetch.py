"""On a new mount, files are read ahead of a program whose next reads can be foreseen."""

import os
import random

import pytest

from harness import wait_until

FILES = {f"d{n // 50}/f{n}": f"file {n}\n" for n in range(600)}


def reads(snapfs):
    return snapfs.json("stats")["fuse_requests"].get("read", 0)


def walk(top):
    """In the order of `grep -r`, as far as it is asked to go."""
    for entry in list(os.scandir(top)):
        yield from walk(entry) if entry.is_dir() else [entry.path]


def read_all(paths):
    for path in paths:
        with open(path) as file:
            assert file.read() == f"file {path.rpartition('/f')[2]}\n"


@pytest.mark.threads
def test_a_walk_is_read_ahead_but_not_far_and_the_mount_can_go_at_once(snapfs):
    snapfs.init(files=FILES)
    files = walk(snapfs.mount())
    read_all(next(files) for _ in range(6))
    wait_until(lambda: reads(snapfs) > 50, "the next directory is read ahead")
    snapfs("unmount", "ws")
    assert reads(snapfs) < 110
    files = walk(snapfs.mount())
    read_all(next(files) for _ in range(300))
    snapfs("unmount", "ws")


@pytest.mark.threads
def test_a_fork_reads_ahead_what_a_busy_relative_has_read_and_sees_its_own_changes(snapfs):
    snapfs.init(files=FILES)
    snapfs("fork", "ws", "fork")
    names = random.Random(1).sample(sorted(FILES), 30)
    snapfs("put", "fork", names[20], input="changed\n")
    with snapfs.running("ws", f"cat {' '.join(names)} >/dev/null; echo; sleep 1000"):
        assert reads(snapfs) == len(names)
        mount = snapfs.mount("fork")
        read_all(f"{mount}/{name}" for name in names[:6])
        wait_until(lambda: reads(snapfs) >= 2 * len(names) - 1, "the rest are read ahead")
        assert (mount / names.pop(20)).read_text() == "changed\n"
        read_all(f"{mount}/{name}" for name in names)
        assert reads(snapfs) == 2 * 30
