"""Access control lists, birth times and O_TMPFILE."""

import os
import platform
import re
import subprocess
import time

import pytest

ACL_STEPS = """umask 077; me=$(id -u); mkdir dir; touch plain file
    setfacl -m u:$me:rw,g::r file; getfacl -cnE file; stat -c %a file
    chmod 751 file; getfacl -cnE file; cp -p file copy; getfacl -cnE copy
    setfacl -b copy; stat -c %a copy; getfattr -m - copy; setfacl -k dir; cp -p plain other
    setfacl -d -m u:$me:rwx,g::rx,o::r dir; mkdir dir/sub; touch dir/sub/new; mkfifo dir/fifo
    ln -s new dir/link; getfacl -cnE dir/sub dir/sub/new dir/fifo
    setfacl -k dir; touch dir/late; setfacl -d -m o::rw dir; touch dir/simple
    ls -ld plain file dir dir/* | cut -d ' ' -f 1"""


def needs_linux(*version):
    running = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    return pytest.mark.skipif(running < version, reason=f"FUSE has this from Linux {version} on")


def test_access_lists_behave_as_on_the_host_and_last(snapfs):
    snapfs.init()
    (snapfs.top / "plain").mkdir()
    expected = snapfs.sh(ACL_STEPS, snapfs.top / "plain")
    inside = snapfs.run("ws", "id -u")["stdout"].strip()
    expected = expected.replace(f"user:{os.geteuid()}:", f"user:{inside}:")
    assert snapfs.run("ws", ACL_STEPS)["stdout"] == expected
    look = "getfacl -cnE file dir/sub/new"
    listed, before = snapfs.run("ws", look)["stdout"], snapfs.snapshot()
    snapfs.run("ws", "setfacl -b file dir/sub/new")
    snapfs("undo", "ws")
    assert snapfs.run("ws", look + "; setfacl -b file")["stdout"] == listed
    snapfs("restore", "ws", before)
    snapfs("fork", "ws", "fork")
    assert [snapfs.run(name, look)["stdout"] for name in ("ws", "fork")] == [listed] * 2
    snapfs("fsck")


@pytest.mark.root
def test_an_access_list_admits_and_refuses_another_user(snapfs):
    snapfs.init(files={"file": "text"})
    snapfs.top.chmod(0o755)
    mount = snapfs.top / "mount"
    snapfs("mount", "ws", mount, "--allow-other")

    def may_read():
        done = subprocess.run(["cat", mount / "file"], user=1234, group=1234, capture_output=True)
        return done.returncode == 0

    snapfs.sh("chmod 755 .; chmod 600 file; setfacl -m u:1234:r file", mount)
    admitted = snapfs.snapshot()
    assert may_read()
    snapfs.sh("chmod 644 file; setfacl -m u:1234:-,g::r file", mount)
    assert not may_read()
    snapfs("restore", "ws", admitted)
    assert may_read()
    snapfs.sh("chmod g= file", mount)
    assert not may_read()


@needs_linux(6, 6)
def test_a_file_keeps_its_birth_time(snapfs):
    snapfs.init()
    started = time.time()
    born = snapfs.run("ws", "touch -d 2001-01-01 /tmp/new; stat -c %.9W /tmp/new")["stdout"]
    assert started <= float(born) <= time.time()
    snapfs.run("ws", "echo text > /tmp/new; mv /tmp/new new")
    snapfs("fork", "ws", "fork")
    script = "exec 3< new; stat -c %.9W new; rm new; stat -L -c %.9W /dev/fd/3"
    assert snapfs.run("fork", script)["stdout"] == born * 2


def test_all_the_times_of_a_new_file_are_equal(snapfs):
    snapfs.init()
    times = snapfs.run("ws", ": > new; stat -c '%.9W %.9X %.9Y %.9Z' new")["stdout"].split()
    assert len(times) == 4 and len(set(times)) == 1


UNNAMED = """
import os
def unnamed(directory, flags=0):
    fd = os.open(directory, os.O_TMPFILE | os.O_RDWR | flags, 0o666)
    os.write(fd, b"one")
    return fd
def link(fd, name):
    os.link(f"/proc/self/fd/{fd}", name, dst_dir_fd=os.open(".", os.O_PATH), follow_symlinks=True)
for directory, name in (".", "here"), ("/tmp", "far"):
    fd = unnamed(directory)
    before = os.fstat(fd)
    assert before.st_nlink == 0 and before.st_mode == 0o100644 and name not in os.listdir()
    link(fd, name)
    os.write(fd, b"two")
    assert os.path.samestat(before, os.stat(name)) and os.fstat(fd).st_nlink == 1
    print(before.st_ino)
try:
    link(unnamed(".", os.O_EXCL), "never")
except FileNotFoundError:
    unnamed(".")
"""


@needs_linux(6, 1)
def test_a_file_made_with_o_tmpfile_can_be_given_a_name(snapfs):
    snapfs.init(files={"save.py": UNNAMED})
    numbers = snapfs.run("ws", "python3 save.py")["stdout"]
    snapfs("fork", "ws", "fork")
    look = snapfs.run("fork", "stat -c %i here far; cat here far; ls")["stdout"]
    assert look == numbers + "onetwoonetwofar\nhere\nsave.py\n"
    snapfs("undo", "ws")
    assert snapfs.run("ws", "ls")["stdout"] == "save.py\n"
    snapfs("fsck")
