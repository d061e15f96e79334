"""Without a cgroup, the limit on memory holds by watching what a run uses."""

import os

import pytest

from harness import wait_until
from sandboxes import detach, live_runs, python

pytestmark = pytest.mark.privileges

LIMIT = ("--memory", "48M")
FILL = "b'x' * (24 << 20)"


@pytest.fixture(autouse=True)
def origin(snapfs):
    script = 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"'
    snapfs.start_daemon_through("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh")
    return snapfs.init()


def test_the_default_applies_and_doctor_says_how(snapfs):
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert snapfs.run("ws", "true")["limits"]["memory"] == machine // 4 * 3
    limits = snapfs.json("doctor")["limits"]
    assert limits["memory"] and limits["memory_by"] == "watching"


HOGS = {
    "one process": "kept = b'x' * (80 << 20)",
    "several together": f"os.fork(); os.fork(); kept = {FILL}",
    "a shared mapping": f"m = mmap.mmap(-1, 72 << 20); [m.write({FILL}) for _ in range(3)]",
    "a file in memory": "f = os.memfd_create(''); [os.write(f, bytes(1 << 20)) for _ in range(80)]",
    "closed files": "[open(f'/dev/shm/{n}', 'wb').write(bytes(1 << 20)) for n in range(80)]",
    "an inner namespace": "assert ctypes.CDLL(None).unshare(1 << 28) == 0; k = b'x' * (80 << 20)",
    "a thread that outlives the first": """
        fill = lambda: (time.sleep(0.05), b'x' * (80 << 20), time.sleep(60))
        threading.Thread(target=fill).start()
        ctypes.CDLL(None).pthread_exit(0)""",
}


@pytest.mark.parametrize("hog", HOGS)
def test_a_run_that_uses_more_is_ended(snapfs, hog):
    program = f"""
        import ctypes, mmap, os, threading, time
        {HOGS[hog]}
        time.sleep(20)"""
    result = python(snapfs, program, *LIMIT, "--nested", status=137)
    assert result["reason"] == "memory" and result["peak_memory"] > 48 << 20


def test_address_space_files_and_pages_that_forks_share_do_not_count(snapfs):
    program = f"""
        import mmap, os, time
        reserved, kept = mmap.mmap(-1, 8 << 30, mmap.MAP_PRIVATE, prot=0), {FILL}
        with open("large", "w+b") as file:
            file.truncate(64 << 20)
            mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        mapped.find(b"absent")
        os.fork(), os.fork(), time.sleep(0.3)"""
    assert python(snapfs, program, *LIMIT)["reason"] == "exit"


def test_a_neighbours_use_does_not_count_and_what_lingers_is_watched(snapfs):
    small = detach(snapfs, "echo up; sleep 600", "--memory", "8M", until="up")
    script = "head -c 30M /dev/zero > /dev/shm/a; (until test -e go; do sleep 0.02; done"
    hog = snapfs.run("ws", f"{script}; tail /dev/zero) &", *LIMIT, "--linger")["run"]
    snapfs("put", "ws", "go")
    wait_until(lambda: hog not in live_runs(snapfs), "it is ended")
    assert snapfs.json("show", hog)["linger_limit"] == "memory" and live_runs(snapfs) == [small]
