"""Mounting with the libfuse that snapfs was built with, and with the newest."""

import os
import shutil
from pathlib import Path

import pytest


def check_mounts(snapfs):
    snapfs.init(files={"file": "old"})
    mount = snapfs.mount()
    with open(mount / "written", "wb", buffering=0) as file:
        for _ in range(200):
            file.write(b"x")
    # Unless the kernel was told that snapfs clears setuid bits, it asks before each write.
    requests = {kind.lower(): n for kind, n in snapfs.json("stats")["fuse_requests"].items()}
    assert requests["write"] == 200 and requests.get("getxattr", 0) < 20
    # snapfs takes O_TMPFILE's request before libfuse, which may or may not know it.
    with open(os.open(mount, os.O_TMPFILE | os.O_WRONLY), "wb", buffering=0) as unnamed:
        assert unnamed.write(b"x") == 1 and os.fstat(unnamed.fileno()).st_nlink == 0
    snapshot = snapfs.snapshot()
    assert snapfs.run("ws", "echo new > file; wc -c < written")["stdout"] == "200\n"
    snapfs("restore", "ws", snapshot)
    assert (mount / "file").read_text() == "old"
    snapfs("unmount", "ws")
    assert not os.path.ismount(mount)


def test_mounting_needs_nothing_that_a_build_of_libfuse_may_leave_out(snapfs):
    imported = snapfs.sh(f"nm --dynamic --undefined-only {shutil.which('snapfsd')}")
    assert "fuse_session_mount" in imported and "custom_io" not in imported
    check_mounts(snapfs)


@pytest.mark.conda
def test_it_mounts_with_the_newest_libfuse(snapfs, conda):
    library = (conda / "lib/libfuse3.so").resolve()
    (snapfs.top / "lib").mkdir()
    for soname in ("libfuse3.so.3", "libfuse3.so.4"):  # the second keeps the first's symbols
        (snapfs.top / "lib" / soname).symlink_to(library)
    snapfs.start_daemon_through("env", f"LD_LIBRARY_PATH={snapfs.top}/lib")
    assert str(library) in Path(f"/proc/{snapfs.daemon_pid()}/maps").read_text()
    check_mounts(snapfs)
