"""A store on a small filesystem that really fills up."""

import errno
import mmap
import os
import random
import socket
import subprocess
from pathlib import Path

import pytest

from daemons import frame, other_release, serving
from harness import wait_until

MB = 1 << 20


class SmallDisk:
    """A tmpfs over the store, in a user namespace where the daemon and its mounts live too."""

    def __init__(self, snapfs, keeper):
        self.snapfs, self.pid = snapfs, keeper.pid
        self.top = self.reach(snapfs.store)
        snapfs.env["SNAPFS_HOME"] = str(self.top)

    def reach(self, path):
        return Path(f"/proc/{self.pid}/root{path}")

    def start_daemon(self, program="snapfsd"):
        enter = f"nsenter --target {self.pid} --user --mount --preserve-credentials"
        self.snapfs.sh(f"{enter} {program} {self.snapfs.store}")

    def mount(self, name):
        return self.reach(self.snapfs.mount(name))

    def fill_from_outside(self):
        self.snapfs.sh(f"! cat /dev/zero >> {self.top}/filler 2>/dev/null")


@pytest.fixture
def disk(snapfs):
    snapfs.store.mkdir()
    script = f"mount -t tmpfs -o size=32m,mode=700 none {snapfs.store}; echo; read _"
    with subprocess.Popen(
        ["unshare", "--map-root-user", "--mount", "sh", "-ec", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as keeper:
        assert keeper.stdout.readline()
        small = SmallDisk(snapfs, keeper)
        small.start_daemon()
        yield small
        snapfs("daemon", "stop", "--force")


def noise(seed, size=MB):
    return random.Random(seed).randbytes(size)


def write_synced(path, content):
    with open(path, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file)


def fill(mount, size=MB):
    """Writes files until there is no room, and gives how many were acknowledged."""
    with pytest.raises(OSError) as caught:
        for number in range(100 * MB // size):
            write_synced(mount / str(number), noise(number, size))
    assert caught.value.errno == errno.ENOSPC
    return number


@pytest.mark.parametrize("size", [MB, 20_000])
def test_a_full_disk_refuses_writes_and_keeps_what_was_synced_through_a_kill(snapfs, disk, size):
    snapfs.init()
    count = fill(disk.mount("ws"), size)
    assert count * size > (20 if size == MB else 12) * MB
    assert snapfs.error("put", "ws", "more", input=noise(-1, 3 * MB))["code"] == "no_space"
    snapfs.kill_daemon()
    disk.start_daemon()
    mount = disk.mount("ws")
    assert all((mount / str(n)).read_bytes() == noise(n, size) for n in range(count))
    assert snapfs.json("fsck")["ok"]


def test_a_writer_that_never_syncs_hears_of_a_full_disk(snapfs, disk):
    snapfs.init()
    with pytest.raises(OSError) as caught, open(disk.mount("ws") / "file", "wb", 0) as file:
        for number in range(200):
            file.write(noise(number))
    assert caught.value.errno == errno.ENOSPC


@pytest.mark.threads
def test_rm_and_gc_make_room_on_a_full_disk(snapfs, disk, long):
    snapfs.init(files={"kept": noise(-1)})
    for by_itself in (False, long):  # which takes the daemon ten seconds
        snapfs("fork", "ws", "greedy")
        assert fill(disk.mount("greedy")) > 20
        (removed,) = snapfs.json("rm", "greedy", *["--discard"] * by_itself)["removed"]
        if not by_itself:
            assert removed["unsaved"]
            assert snapfs("cat", removed["snapshot"], "20").stdout == noise(20)
            snapfs("gc")
        wait_until(lambda: snapfs.json("df")["stored"] < 2 * MB, "the space is back")
    assert snapfs("cat", "ws", "kept").stdout == noise(-1)


@pytest.mark.parametrize("every", [1, 2])
def test_deleting_files_and_gc_make_room_on_a_full_disk(snapfs, disk, every):
    snapfs.init()
    mount = disk.mount("ws")
    count = fill(mount, 100_000)
    for number in range(0, count, every):
        (mount / str(number)).unlink()
    assert snapfs.json("gc", "--older-than", "0s")["stored"] < 17 * MB
    write_synced(mount / "new", noise(-1, 8 * MB))
    assert snapfs.json("fsck")["ok"]


def test_a_disk_that_another_program_filled_still_allows_a_start_rm_and_gc(snapfs, disk):
    snapfs.init(files={"kept": noise(-1)})
    snapfs("fork", "ws", "large")
    snapfs("put", "large", "file", input=noise(0, 8 * MB))
    snapfs.kill_daemon()
    disk.fill_from_outside()
    disk.start_daemon()
    assert snapfs("cat", "ws", "kept").stdout == noise(-1)
    snapfs("rm", "large")
    snapfs("gc")
    snapfs("put", "ws", "file", input=noise(1, 4 * MB))
    assert snapfs.json("fsck")["ok"]


def overfill(snapfs, disk):
    """r3 edits a file and fills the disk, beside a service and after an edit in the mount."""
    snapfs.init(files={"mine": "old", "code": "old"})
    snapfs.run("ws", "echo work > work")
    (disk.top / "filler").write_bytes(bytes(20 * MB))
    mount = disk.mount("ws")
    snapfs.run("ws", "sleep 600", "--detach")
    script = "echo ready; read _; printf run > code; head -c 100M /dev/urandom > big"
    with snapfs.running("ws", script, stdin=subprocess.PIPE) as run:
        (mount / "mine").write_text("typed")
        run.communicate(b"\n")
        assert run.returncode == 125
    return mount


@pytest.mark.parametrize("room", ["none", "again"])
def test_undo_takes_back_the_run_that_filled_the_disk(snapfs, disk, room):
    mount = overfill(snapfs, disk)
    if room == "again":
        (disk.top / "filler").unlink()
        snapfs("snapshot", "ws", status=None)
    undone = snapfs.json("undo", "ws", "--restart")
    assert undone["undone"] == "r3" and undone["restarted"][0]["run"]
    snapfs.kill_daemon()
    disk.start_daemon()
    left = {path.name: path.read_text() for path in mount.iterdir()}
    assert left == {"mine": "typed", "code": "old", "work": "work\n"}
    assert snapfs.json("fsck")["ok"]


def test_a_restore_on_a_full_disk_keeps_the_small_files_that_it_replaces(snapfs, disk):
    mount = overfill(snapfs, disk)
    restored = snapfs.json("restore", "ws", "ws@base", "--stop")
    assert restored["unsaved"] and sorted(os.listdir(mount)) == ["code", "mine"]
    assert snapfs.text("cat", restored["previous"], "mine") == "typed"
    assert snapfs.json("fsck")["ok"]


def test_restore_and_undo_work_on_a_disk_that_another_program_filled(snapfs, disk):
    snapfs.init(files={"a": "old", "b": "old"})
    snapfs.run("ws", "printf run > a")
    mount = disk.mount("ws")
    disk.fill_from_outside()
    (mount / "b").write_text("typed")
    assert not snapfs.json("undo", "ws")["unsaved"]
    assert [(mount / name).read_text() for name in "ab"] == ["old", "typed"]
    snapfs("restore", "ws", "ws@base", "--", "b")
    assert (mount / "b").read_text() == "old"
    snapfs("undo", "ws")
    assert (mount / "b").read_text() == "typed"


def leave_writes_waiting(snapfs, disk, client="snapfs"):
    """A run that has ended, and whose file is in memory alone."""
    snapfs.sh(f"mkdir ws; {client} init ws; {client} run ws -- sh -c 'echo kept > kept'")
    (disk.top / "filler").write_bytes(bytes(24 * MB))
    snapfs.sh(f"! {client} run ws -- sh -c 'head -c 10M /dev/urandom > big; cksum big' > sum 2>&-")
    return (snapfs.top / "sum").read_text()


def test_a_daemon_does_not_stop_unasked_while_writes_wait_for_room(snapfs, disk):
    written = leave_writes_waiting(snapfs, disk)
    error = snapfs.error("daemon", "stop")
    assert error["code"] == "no_space" and "--force" in error["hint"]
    (disk.top / "filler").unlink()
    snapfs("daemon", "stop")
    disk.start_daemon()
    assert snapfs.run("ws", "cksum big")["stdout"] == written


def test_a_stop_keeps_what_runs_write_as_they_end(snapfs, disk):
    snapfs.init()
    script = "trap 'head -c 10M /dev/urandom > big; exit' TERM; echo ready; sleep 600 & wait"
    run = snapfs.run("ws", script, "--detach")["run"]
    wait_until(lambda: "ready" in snapfs.text("logs", run), "it has set its trap")
    (disk.top / "filler").write_bytes(bytes(24 * MB))
    assert snapfs.error("daemon", "stop")["code"] == "no_space"
    (disk.top / "filler").unlink()
    assert snapfs.run("ws", "echo served")["stdout"] == "served\n"
    snapfs("daemon", "stop")
    disk.start_daemon()
    assert len(snapfs("cat", "ws", "big").stdout) == 10 * MB


def test_a_stop_keeps_pages_that_were_written_through_a_mapping(snapfs, disk):
    snapfs.init()
    content = noise(1, 10 * MB)
    with open(disk.mount("ws") / "big", "w+b") as file:
        file.truncate(len(content))
        with mmap.mmap(file.fileno(), 0) as pages:
            (disk.top / "filler").write_bytes(bytes(24 * MB))
            pages[:] = content
            with socket.socket(socket.AF_UNIX) as client:  # a child's exec would flush the pages
                client.connect(str(disk.top / "daemon.sock"))
                client.sendall(frame({"protocol": 1, "verb": "shutdown"}))
                assert b"no_space" in client.recv(4096)
            (disk.top / "filler").unlink()
    snapfs("daemon", "stop")
    disk.start_daemon()
    assert snapfs("cat", "ws", "big").stdout == content


def test_an_upgrade_waits_while_writes_wait_for_room(snapfs, disk):
    older = other_release(snapfs, "1")
    snapfs.env["PATH"] = f"{other_release(snapfs, '2')}:{snapfs.env['PATH']}"
    snapfs("daemon", "stop")
    disk.start_daemon(older / "snapfsd")
    leave_writes_waiting(snapfs, disk, older / "snapfs")
    for _ in range(5):
        assert len(snapfs("cat", "ws", "big").stdout) == 10 * MB
    assert serving(snapfs) == "1.1.1"


def test_a_forced_stop_gives_up_only_writes_that_wait_for_room(snapfs, disk):
    leave_writes_waiting(snapfs, disk)
    assert "used with daemon stop" in snapfs.error("daemon", "status", "--force")["message"]
    snapfs("daemon", "stop", "--force")
    (disk.top / "filler").unlink()
    disk.start_daemon()
    assert snapfs.run("ws", "cat kept")["stdout"] == "kept\n"
    assert snapfs.json("fsck")["ok"]


def test_a_checkpoint_that_nobody_asked_for_leaves_some_of_the_disk_free(snapfs, disk):
    origin = snapfs.init(files={"a": "one\n"})
    snapfs("config", "ws", "--track")
    snapfs.sh("head -c 40M /dev/urandom >huge; mv huge ws")
    log = disk.top / "daemon.log"
    wait_until(lambda: b"would fill the disk" in log.read_bytes(), "tracking stops")
    space = os.statvfs(disk.top)
    assert space.f_bavail * space.f_frsize > 1 << 20
    (origin / "huge").unlink()
    snapfs("snapshot", "ws.origin")
