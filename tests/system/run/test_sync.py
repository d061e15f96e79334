"""sync() and syncfs() in a run, which Linux does not pass on to a FUSE filesystem."""

import platform

import pytest

from harness import wait_until

WRITER = """
import mmap, os, subprocess, sys, time
with open("mapped", "w+b") as file:
    file.truncate(6)
    page = mmap.mmap(file.fileno(), 6)
    page[:] = b"mapped"
    for path in ("plain", "/tmp/plain"):
        with open(path, "w") as other:
            other.write("written")
    subprocess.run(sys.argv[1], shell=True, check=True)
    print("synced", flush=True)
    time.sleep(600)
"""


def check_survives_a_kill(snapfs):
    snapfs.kill_daemon()
    kept = [snapfs.text("cat", "ws", path) for path in ("plain", "tmp:plain", "mapped")]
    assert kept == ["written", "written", "mapped"]


@pytest.mark.parametrize("call", ["sync", "sync --file-system ."])
@pytest.mark.parametrize("options", [[], ["--record"]][: 1 + (platform.machine() == "x86_64")])
def test_what_a_run_has_synced_survives_a_crash(snapfs, call, options):
    snapfs.init(files={"writer.py": WRITER})
    with snapfs.start("run", "ws", *options, "--", "python3", "writer.py", call) as run:
        assert run.stdout.readline() == b"synced\n"
        check_survives_a_kill(snapfs)


def test_what_lingers_can_sync_too(snapfs):
    snapfs.init(files={"writer.py": WRITER})
    run = snapfs.run("ws", "python3 writer.py 'sleep 0.2; sync' &", "--linger")["run"]
    wait_until(lambda: "synced" in snapfs.text("logs", run), "it has synced")
    check_survives_a_kill(snapfs)


def test_syncfs_of_no_descriptor_fails(snapfs):
    snapfs.init()
    script = "python3 -c 'import ctypes; print(ctypes.CDLL(None).syncfs(99))'"
    assert snapfs.run("ws", script)["stdout"] == "-1\n"
