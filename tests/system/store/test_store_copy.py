"""A store that is copied, moved, or put back from a backup."""

import os

import pytest

from harness import mounts_below


@pytest.fixture
def place(snapfs):
    """Where the workspace ws is mounted, outside the store."""
    snapfs.init(files={"file": "first"})
    snapfs("mount", "ws", snapfs.top / "place")
    return snapfs.top / "place"


def test_a_copy_leaves_the_originals_mount_alone(snapfs, other, place):
    snapfs("daemon", "stop")
    snapfs.sh(f"rm -rf {other.store}; cp -a store {other.store}")
    assert other.json("ls")["workspaces"][0]["mount"] is None and not os.path.ismount(place)
    other("put", "ws", "file", input="the copy's")
    snapfs("daemon", "start")
    assert (place / "file").read_text() == "first"


def test_a_copy_of_a_store_in_use_is_a_store_of_its_own(snapfs, other, place):
    snapfs("fork", "ws", "busy")
    snapfs.mount("busy")
    service = snapfs.run("busy", "sleep 600", "--detach")["run"]
    snapfs.sh(f"rm -rf {other.store}; cp -a store {other.store}")
    assert other.json("show", service)["reason"] == "lost"
    assert other.daemon_pid() != snapfs.daemon_pid()
    other.run("busy", "printf second > file")
    assert (other.mount("busy") / "file").read_text() == "second"
    other("daemon", "stop")
    assert snapfs.json("show", service)["reason"] == "running"
    assert (place / "file").read_text() == (snapfs.mount("busy") / "file").read_text() == "first"


@pytest.mark.parametrize("change, name", [
    ("mv store moved", "moved"),
    ("cp -a store backup; rm -r store; mv backup store", "store"),
])
def test_a_store_that_is_moved_or_put_back_keeps_its_mounts(snapfs, place, change, name):
    snapfs("daemon", "stop")
    snapfs.sh(change)
    snapfs.env["SNAPFS_HOME"] = str(snapfs.top / name)
    snapfs("daemon", "start")
    assert mounts_below(snapfs.top) == [str(place)]
