"""Bad input gets one clear line with the cure and the right status, and leaves nothing behind."""

import os
import shlex
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

from harness import manifest, mounts_below, wait_until, write_files
from images import path_with_only_snapfs

# A command, its error code, and words that its line must hold.
MISTAKES = [
    ("", "invalid", "--help"),
    ("frok ws a", "invalid", 'did you mean "fork"'),
    ("fork ws a --cuont 2", "invalid", "did you mean --count"),
    ("fork ws", "invalid", "NAME is missing; usage: snapfs fork"),
    ("fork ws a --count", "invalid", "needs a value"),
    ("fork ws a --count many", "invalid", "whole number"),
    ("fork ws a --count 0", "invalid", "1 or more"),
    ("fork ws a --count 99999999999999999999", "limit", "at most"),
    ("fork ws a a", "invalid", "twice"),
    ("fork ws a fix-1", "exists", "choose another name"),
    ("fork ws fix --count 3", "exists", '"fix-1"'),
    ("fork ws a ../b", "invalid", "use letters"),
    ("fork ws ''", "invalid", "use letters"),
    ("fork ws 'a\nb'", "invalid", "use letters"),
    ("fork ws r17", "invalid", "a run id"),
    (f"fork ws {'n' * 129}", "invalid", "128 bytes"),
    ("fork fix1 a", "not_found", 'no workspace "fix1" (did you mean "fix-1"?)'),
    ("fork ws@nothing a", "not_found", "snapfs log ws"),
    ("fork ws@ a", "invalid", "WS@LABEL"),
    ("fork @xyz a", "invalid", "WS@LABEL"),
    ("fork @0123456789abcdef a", "not_found", "snapfs log"),
    ("fork r9@after a", "not_found", "no run r9"),
    ("fork r9 a", "invalid", "r9@before"),
    ("snapshot ws base", "invalid", "another label"),
    ("snapshot ws@base", "invalid", "fork it"),
    ("snapshot ws a b", "invalid", "too many"),
    ("snapshot .", "not_found", "snapfs init"),
    ("restore ws ws@nothing", "not_found", '"nothing"'),
    ("restore ws ws@base --", "invalid", "no path"),
    ("restore ws ws@base --stop --live", "invalid", "only one"),
    ("rm fix-1 unheard-of", "not_found", "snapfs ls"),
    ("log unheard-of", "not_found", "snapfs ls"),
    ("init missing", "not_found", "name the directory"),
    ("init ws/file", "invalid", "name the directory"),
    ("init ws", "exists", "snapfs rm ws"),
    ("init store", "invalid", "in the store"),
    ("mount ws ws", "exists", "empty directory"),
    ("mount ws missing/place", "not_found", "missing/place"),
    ("mount ws store/place", "invalid", "in the store"),
    ("export ws ws", "exists", "empty directory"),
    ("export ws@nothing copy", "not_found", '"nothing"'),
    ("cat ws missing", "not_found", "no file missing"),
    ("cat ws sub", "invalid", "directory"),
    ("put ws sub", "invalid", "directory"),
    ("put ws file/below", "invalid", "directory"),
    (f"put ws new/{'n' * 256}", "limit", "255 bytes"),
    ("config ws --env A=1 --timeout soon", "invalid", "duration"),
    ("daemon dance", "invalid", "start, stop or status"),
    ("run unheard-of -- true", "not_found", "snapfs ls"),
    ("run ws", "invalid", "CMD is missing"),
    ("run ws --timeout -1s -- true", "invalid", "duration"),
    ("run ws --env =x -- true", "invalid", "NAME=VALUE"),
    ("run ws --cwd missing -- true", "not_found", "working directory"),
    ("run ws --memory lots -- true", "invalid", "512M"),
    ("run ws --memory 512 -- true", "invalid", "at least 4M"),
    ("run ws --cpus 1,5 -- true", "invalid", "0.5"),
    ("run ws --pids -1 -- true", "invalid", "from 3"),
    ("run ws --disk 5X -- true", "invalid", "512M"),
    ("run ws --net bridge -- true", "invalid", "none or host"),
    ("run ws --allow 'a b' -- true", "invalid", "example.org"),
    ("run ws --allow '*' -- true", "invalid", "*.example.net"),
    ("run ws --net host --allow a -- true", "invalid", "leave one out"),
    ("run ws --publish 70000 -- true", "invalid", "HOSTPORT:PORT"),
    ("run ws --ro missing -- true", "not_found", "--ro cannot show"),
    ("config ws --publish http", "invalid", "HOSTPORT:PORT"),
    ("show r9", "not_found", "no run r9"),
    ("logs ws", "invalid", "names a workspace, and not a run"),
    ("logs what", "invalid", "like r17"),
    ("kill r9 --signal LOUD", "invalid", "SIGINT"),
    ("restart r9", "not_found", "no run r9"),
    ("stop unheard-of", "not_found", "snapfs ls"),
]

# Holds the daemon just before it looks at a file called "gate", until a FIFO is opened and closed.
GATE = """
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int fstatat64(int directory, const char *name, struct stat64 *status, int flags)
{
    if (strcmp(name, "gate") == 0) {
        char byte;
        int fifo = open(FIFO, O_RDONLY);
        read(fifo, &byte, 1);
        close(fifo);
    }
    return syscall(SYS_newfstatat, directory, name, status, flags);
}
"""


def complaint(snapfs, *arguments, status=2):
    """Gives the single line that a failing command prints."""
    done = snapfs(*arguments, status=status)
    lines = done.stderr.decode().splitlines()
    assert done.stdout == b"" and len(lines) == 1 and lines[0].startswith("snapfs: "), done
    return lines[0]


def failed_checks(snapfs):
    report = snapfs.json("doctor", status=1)
    return {check["name"]: check["hint"] for check in report["checks"] if not check["ok"]}


def require_user_namespaces():
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode:
        pytest.skip("unshare may not make a user namespace here")


@pytest.fixture
def bound_by_modes(snapfs):
    """A daemon that file modes hold back, even if it is root's."""
    if os.geteuid() == 0:
        snapfs.start_daemon_through("setpriv", "--bounding-set", "-dac_override,-dac_read_search")


@contextmanager
def import_held_halfway(snapfs):
    """Gives the client of an init that is about to read ws/gate, and lets it go on afterwards."""
    fifo, opened = snapfs.top / "fifo", []
    write_files(snapfs.top, {"gate.c": GATE, "ws/a": "x", "ws/gate": "x", "ws/z": "x"})
    snapfs.sh(f"mkfifo fifo; cc -w -shared -fPIC -DFIFO='\"{fifo}\"' gate.c -o gate.so")
    snapfs.start_daemon_through("env", f"LD_PRELOAD={snapfs.top}/gate.so")

    def reached():
        with suppress(OSError):
            opened.append(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK))
        return opened

    client = snapfs.start("init", "ws")
    wait_until(reached, "the import reaches the gate")
    try:
        yield client
    finally:
        os.close(opened[0])


@pytest.mark.parametrize("command, code, words", MISTAKES, ids=[m[0][:40] for m in MISTAKES])
def test_a_mistake_gets_one_line_and_changes_nothing(snapfs, command, code, words):
    def state():
        stored = snapfs.json("ls"), snapfs.json("log"), snapfs.json("config", "ws")
        return stored, snapfs.snapshot(), manifest(origin), sorted(os.listdir(snapfs.top))

    origin = snapfs.init(files={"file": "x", "sub/inner": ""})
    snapfs("fork", "ws", "fix-1")
    snapfs.snapshot()
    before, arguments = state(), shlex.split(command)
    status = 125 if command.startswith("run") else 2
    assert words in complaint(snapfs, *arguments, status=status)
    error = snapfs.error(*arguments, status=status)
    assert error["code"] == code and set(error) - {"detail"} == {"code", "message", "hint"}
    assert state() == before


@pytest.mark.parametrize("secret", ["sub/file", "sub"])
def test_something_unreadable_fails_init_until_it_is_excluded(snapfs, bound_by_modes, secret):
    write_files(snapfs.top / "ws", {"readable": "x", "sub/file": "x"})
    (snapfs.top / "ws" / secret).chmod(0)
    line = complaint(snapfs, "init", "ws")
    assert f"ws/{secret}: " in line and "--exclude" in line
    assert snapfs.names() == []
    assert snapfs.json("init", "ws", "--exclude", secret)["files"] == 1


def test_a_file_that_vanishes_fails_init_until_it_is_tried_again(snapfs):
    with import_held_halfway(snapfs) as client:
        (snapfs.top / "ws/gate").unlink()
    (line,) = client.communicate(timeout=30)[1].decode().splitlines()
    assert client.returncode == 2 and "ws/gate vanished" in line and "try again" in line
    assert snapfs.names() == []
    assert snapfs.json("init", "ws")["files"] == 2


@pytest.mark.parametrize("victim", ["client", "daemon"])
def test_an_interrupted_init_leaves_no_workspace(snapfs, victim):
    with import_held_halfway(snapfs) as client:
        assert snapfs.names() == []
        if victim == "daemon":
            snapfs.kill_daemon()
        else:
            client.kill()
            time.sleep(0.2)  # the daemon looks for its client ten times a second
        client.communicate(timeout=30)
    snapfs("daemon", "stop")
    assert snapfs.names() == []
    assert snapfs.json("init", "ws")["files"] == 3


def test_an_export_that_runs_out_of_space_takes_its_files_back(snapfs):
    require_user_namespaces()
    (snapfs.top / "small").mkdir()
    script = 'mount -t tmpfs -o size=1m none small && exec "$@"'
    snapfs.start_daemon_through("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh")
    snapfs.init(files={"a": "x", "sub/large": os.urandom(2 << 20)})
    assert snapfs.error("export", "ws", "small/copy")["code"] == "no_space"
    assert os.listdir(f"/proc/{snapfs.daemon_pid()}/root{snapfs.top}/small") == []


def test_a_store_that_cannot_be_made_names_snapfs_home(snapfs):
    snapfs.store.touch()
    assert "SNAPFS_HOME" in complaint(snapfs, "ls")
    snapfs.store.unlink()


def test_a_store_of_a_later_format_is_refused_and_left_alone(snapfs):
    snapfs.init()
    snapfs("daemon", "stop")
    with open(snapfs.store / "format", "r+b") as file:
        os.pwrite(file.fileno(), b"\x63", 8)
    before = manifest(snapfs.store)
    assert "upgrade snapfs" in complaint(snapfs, "ls")
    assert manifest(snapfs.store) == before


def test_without_fuse_mount_and_run_name_the_cure_and_the_rest_works(snapfs):
    snapfs.start_daemon_through("bwrap", "--bind", "/", "/", "--dev", "/dev")
    snapfs.init(files={"file": "x"})
    assert "modprobe fuse" in complaint(snapfs, "mount", "ws", "place")
    assert "modprobe fuse" in complaint(snapfs, "run", "ws", "--", "true", status=125)
    assert "modprobe fuse" in failed_checks(snapfs)["fuse"]
    assert not (snapfs.top / "place").exists() and not list(snapfs.store.glob("mnt/*"))
    assert [entry["kind"] for entry in snapfs.json("log")["entries"]] == ["init"]
    snapfs("fork", "ws", "child")
    assert snapfs.text("cat", "child", "file") == "x"


def test_without_user_namespaces_run_names_the_cure_and_records_nothing(snapfs):
    require_user_namespaces()
    # Each user namespace has this limit for itself, so the machine's is not touched.
    script = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
    snapfs.start_daemon_through("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh")
    snapfs.init()
    line = complaint(snapfs, "run", "ws", "--", "true", status=125)
    assert "user namespaces" in line and "sysctl" in line
    assert list(failed_checks(snapfs)) == ["sandbox"]
    assert [entry["kind"] for entry in snapfs.json("log")["entries"]] == ["init"]


def test_without_bubblewrap_run_names_the_package(snapfs):
    programs = snapfs.top / "bin"
    programs.mkdir()
    for name in ("snapfs", "fusermount3"):
        (programs / name).symlink_to(shutil.which(name))
    snapfs.start_daemon_through("env", f"PATH={programs}")
    snapfs.init()
    assert "bubblewrap" in complaint(snapfs, "run", "ws", "--", "true", status=125)
    assert failed_checks(snapfs) == {"sandbox": "install the package bubblewrap"}
    snapfs("rm", "ws")
    assert not mounts_below(snapfs.top)


def test_doctor_names_each_optional_program_and_still_passes(snapfs):
    snapfs("daemon", "start")
    programs = snapfs.json("doctor", env=path_with_only_snapfs(snapfs))["programs"]
    assert {row["name"]: (row["found"], row["hint"]) for row in programs} == {
        name: (False, f"install the package {name}") for name in ("git", "gdb", "skopeo", "buildah")
    }


@pytest.mark.skipif(os.geteuid() == 0, reason="root unmounts without fusermount3")
def test_doctor_fails_if_its_mount_cannot_be_removed(snapfs):
    real = shutil.which("fusermount3")
    helper = f"""#!/bin/sh
        test "$1" = -o && exec {real} "$@"
        echo 'fusermount3: failed to open /etc/mtab: No such file or directory' >&2; exit 1
    """
    write_files(snapfs.top, {"bin/fusermount3": helper})
    (snapfs.top / "bin/fusermount3").chmod(0o755)
    snapfs.start_daemon_through("env", f"PATH={snapfs.top}/bin:{snapfs.env['PATH']}")
    failed = failed_checks(snapfs)
    for path in mounts_below(snapfs.top):
        subprocess.run([real, "-uz", path], check=True)
    assert failed == {"fuse": "as root, run: ln -s ../proc/self/mounts /etc/mtab"}
