"""What a run cannot reach. Each guard is tried on decoys that the test makes."""

import errno
import os
import socket
import subprocess
import tempfile
import uuid

import pytest

from harness import write_files
from programs import need
from sandboxes import await_output, detach, is_alive, output, python

pytestmark = pytest.mark.privileges


@pytest.fixture(autouse=True)
def origin(snapfs):
    return snapfs.init(files={"file": "old\n"})


def test_the_store_and_the_rest_of_the_host_are_out_of_sight(snapfs):
    (snapfs.top / "neighbour").touch()
    hidden = f"{snapfs.store} {snapfs.top}/neighbour /etc/shadow /var/lib /dev/fuse"
    script = f"for path in /usr/bin {hidden}; do test ! -e $path || echo $path; done"
    assert output(snapfs, script) == "/usr/bin\n"


def test_the_system_is_read_only(snapfs):
    paths = "/ /usr /usr/bin /etc /etc/passwd /etc/profile /sys /proc/sys/kernel/core_pattern"
    assert output(snapfs, f"for path in . {paths}; do test ! -w $path || echo $path; done") == ".\n"


def test_a_run_has_no_privileges_and_can_gain_none(snapfs):
    status = dict(line.split(":") for line in output(snapfs, "cat /proc/self/status").splitlines())
    assert int(status["CapEff"], 16) == int(status["CapPrm"], 16) == 0
    assert int(status["NoNewPrivs"]) == 1
    assert "0" not in status["Uid"].split()


def test_a_run_sees_no_process_and_inherits_no_descriptor_of_the_host(snapfs):
    assert len(output(snapfs, "echo /proc/[0-9]*").split()) == 2  # the keeper, and the shell
    assert output(snapfs, "exec ls /proc/self/fd").split() == ["0", "1", "2", "3"]


def test_a_run_has_a_loopback_of_its_own_and_no_other_network(snapfs):
    program = """if True:
        import socket, sys
        address = ("127.0.0.1", int(sys.argv[1]))
        print([name for _, name in socket.if_nameindex() if name == "lo" or name[0] == "e"])
        print(socket.socket().connect_ex(address) == 0)
        own = socket.create_server(address)
        print(socket.socket().connect_ex(address) == 0)
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = str(server.getsockname()[1])
        seen = snapfs.text("run", "ws", "--", "python3", "-c", program, port)
    assert seen.split() == ["['lo']", "False", "True"]


# Prints the errno of each call. None has arguments with which it could do anything.
CALLS = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
#define TRY(name, ...) errno = 0, syscall(__VA_ARGS__), printf("%s %d\n", name, errno)
int main(void)
{
    TRY("TIOCSTI", SYS_ioctl, -1, TIOCSTI, 0);
    TRY("TIOCSTI-wide", SYS_ioctl, -1, 1ULL << 32 | TIOCSTI, 0);
    TRY("TIOCLINUX", SYS_ioctl, -1, TIOCLINUX, 0);
    TRY("keyctl", SYS_keyctl, -1, 0, 0);
    TRY("add_key", SYS_add_key, 0, 0, 0, 0, 0);
    TRY("request_key", SYS_request_key, 0, 0, 0, 0);
    TRY("bpf", SYS_bpf, -1, 0, 0);
    TRY("vsock", SYS_socket, AF_VSOCK, -1, 0);
    TRY("vsock-wide", SYS_socket, 1ULL << 32 | AF_VSOCK, -1, 0);
    TRY("mount", SYS_mount, 0, 0, 0, 0, 0);
    TRY("umount2", SYS_umount2, 0, 0);
    TRY("open_tree", SYS_open_tree, -1, 0, 0);
    TRY("setns", SYS_setns, -1, 0);
    TRY("unshare", SYS_unshare, CLONE_NEWUSER | 1);
    TRY("clone", SYS_clone, CLONE_NEWUSER | CLONE_FS, 0, 0, 0, 0);
    TRY("clone3", SYS_clone3, 0, 0);
    TRY("io_uring_setup", SYS_io_uring_setup, 0, 0);
    TRY("ioctl", SYS_ioctl, -1, TCGETS, 0);
}
"""


def test_the_filter_refuses_each_dangerous_call_and_no_other(snapfs):
    snapfs("put", "ws", "calls.c", input=CALLS)
    lines = output(snapfs, "cc calls.c; ./a.out").splitlines()
    found = {name: errno.errorcode[int(number)] for name, number in map(str.split, lines)}
    otherwise = {"clone3": "ENOSYS", "io_uring_setup": "ENOSYS", "ioctl": "EBADF"}
    assert len(found) == 18 and found == {name: otherwise.get(name, "EPERM") for name in found}


def test_the_keeper_cannot_be_looked_through_or_stopped(snapfs):
    (snapfs.top / "decoy").touch()
    script = f"""
        for path in root{snapfs.top}/decoy cwd/run fd/3 exe; do test ! -e /proc/1/$path; done
        kill -STOP 1; kill -KILL 1; cat /proc/1/environ || echo refused; sleep 600"""
    run = detach(snapfs, script, until="refused\n")
    assert snapfs.json("kill", run)["reason"] == "killed"


def test_host_sockets_are_out_of_reach(snapfs):
    names = [str(snapfs.top / "decoy.sock"), f"\0{uuid.uuid4()}"]
    with socket.socket(socket.AF_UNIX) as named, socket.socket(socket.AF_UNIX) as abstract:
        for server, name in zip((named, abstract), names):
            server.bind(name)
            server.listen()
        program = f"""
            import socket
            for name in {[*names, str(snapfs.store / "daemon.sock")]}:
                print(socket.socket(socket.AF_UNIX).connect_ex(name) == 0)"""
        assert python(snapfs, program)["stdout"].split() == ["False"] * 3


def test_a_process_of_the_host_or_of_another_workspace_cannot_be_signalled(snapfs, sleeper):
    snapfs("fork", "ws", "other")
    neighbour = detach(snapfs, "touch /run/mine /dev/shm/mine; echo up; sleep 600", name="other")
    await_output(snapfs, neighbour, "up")
    with subprocess.Popen(sleeper.split()) as decoy:
        try:
            script = f"kill -0 {decoy.pid} || ls -A /run /dev/shm | grep -c mine || :"
            assert output(snapfs, script) == "0\n"
            assert "sleep" not in output(snapfs, "cat /proc/*/cmdline")
            assert is_alive(sleeper)
        finally:
            decoy.kill()


def test_a_descriptor_that_the_client_or_the_daemon_inherited_goes_no_further(snapfs):
    snapfs("daemon", "stop")
    with open(snapfs.top / "decoy", "w") as decoy:
        listed = output(snapfs, "ls -l /proc/self/fd/", pass_fds=[decoy.fileno()])
    assert "pipe" in listed and "decoy" not in listed


def test_the_hosts_device_nodes_and_proc_keep_their_modes(snapfs):
    script = """
        for path in /dev/null /dev/zero /proc/version; do
            chmod $(stat -c %a $path) $path || echo refused
        done
        echo > /dev/null
        for path in $(find /proc -maxdepth 1 -type f ! -perm -o=r); do test ! -r $path; done"""
    assert output(snapfs, script) == "refused\n" * 3


@pytest.mark.root
@pytest.mark.parametrize("times", ["noatime", "strictatime", "nodiratime"])
def test_a_run_starts_however_the_hosts_proc_treats_access_times(snapfs, times):
    snapfs("daemon", "stop")
    script = f'mount -o remount,bind,{times} /proc && exec "$@"'
    snapfs.start_daemon_through("unshare", "--mount", "sh", "-c", script, "sh")
    assert output(snapfs, "cat /proc/self/comm") == "cat\n"


def test_ro_shows_a_path_read_only_to_that_run_alone(snapfs):
    write_files(snapfs.top, {"data/a": "a\n", "home/notes": "b\n", "data2/c": ""})
    script = f"cat {snapfs.top}/data/a ~/notes; touch {snapfs.top}/data/new || ls {snapfs.top}"
    seen = output(snapfs, script, "--ro", "data/", "--ro", snapfs.home / "notes")
    assert seen.split() == ["a", "b", "data", "home", "ws"]
    assert output(snapfs, f"ls {snapfs.top}/data; cat ~/notes") == ""


def test_ro_of_a_directory_above_them_shows_no_store_and_no_other_workspace(snapfs, origin):
    (snapfs.top / "decoy").touch()
    snapfs("fork", "ws", "other")
    snapfs("mount", "other", "place")
    snapfs("put", "ws", "file", input="new\n")
    script = "cat file; cd ..; test -e decoy; find store place -mindepth 1"
    assert output(snapfs, script, "--ro", snapfs.top) == "new\n"


@pytest.mark.parametrize("path", ["/", "/proc", "/tmp", "home", "ws/file", "store/logs", "link"])
def test_ro_refuses_what_would_undo_the_sandbox(snapfs, path):
    (snapfs.top / "link").symlink_to(snapfs.store)
    error = snapfs.error("run", "ws", "--ro", path, "--", "true", status=125)
    assert error["code"] == "invalid" and "--ro cannot show" in error["message"]


def test_a_symlink_in_place_of_a_mount_point_makes_nothing_on_the_host(snapfs):
    write_files(snapfs.top, {"home/tools/bin/tool": "", "target/decoy": ""})
    snapfs.run("ws", f"ln -s /oldroot{snapfs.top}/target ~/tools")
    error = snapfs.error("run", "ws", "--ro", "home/tools/bin", "--", "true", status=125)
    assert "mount point home:tools/bin" in error["message"]
    assert os.listdir(snapfs.top / "target") == ["decoy"]


def test_a_symlink_in_shared_memory_cannot_lead_a_mount_elsewhere(snapfs, origin):
    """The workspace's runs share /dev/shm and /run, which are no areas that the daemon checks."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as top:
        os.mkdir(project := os.path.realpath(f"{top}/shm"))
        if not project.startswith("/dev/shm/"):
            pytest.skip("/dev/shm is a symlink here")
        snapfs("init", project)
        script = f"mv {top} {top}.old; mkdir {top}; ln -s /dev/pts {project}; echo up; sleep 600"
        detach(snapfs, script, name="shm", until="up")
        error = snapfs.error("run", "shm", "--ro", origin, "--", "true", status=125)
    assert f"cannot set up {project}" in error["message"]


def test_the_store_stays_covered_while_a_run_renames_what_is_above_it(origin, other, long):
    """A mount moves with its mount point, and the cover must go where it went."""
    between = [f"{other.top}-{n}" for n in range(50)]  # mounted after it, and before the cover
    for path in between:
        os.mkdir(path)
    options = [f"--ro={path}" for path in [other.top, *between]]
    renamer = f"""import itertools, os, time
        os.mkdir("/tmp/moved"), print("up", flush=True)
        for n in itertools.count():
            time.sleep(0.001)
            if os.path.exists("{other.top}"):
                os.rename("{other.top}", f"/tmp/moved/{{n}}")"""
    other("init", origin)
    await_output(other, python(other, f"        {renamer}", "--detach")["run"], "up")
    script = "for path in /tmp/moved/*/store/*; do test ! -e $path; done"
    for _ in range(200 if long else 20):
        result = other.run("ws", script, *options, status=None)
        assert "error" in result or result["exit"] == 0
    other("stop", "ws")
    assert output(other, f"ls {other.top}; ls {other.store}", *options) == "home\nstore\n"


def stored_anywhere(snapfs, secret):
    """Packs are compressed, so the catalog is also read through the verbs that show it."""
    runs = [entry["run"] for entry in snapfs.json("log")["entries"] if "run" in entry]
    shown = [snapfs.text("--json", "show", run) for run in runs] + [snapfs.text("config", "ws")]
    snapfs("daemon", "stop")
    files = [path.read_bytes() for path in snapfs.store.rglob("*") if path.is_file()]
    return any(secret in text for text in shown) or any(secret.encode() in file for file in files)


def test_a_secret_reaches_the_command_and_is_masked_in_all_that_is_kept(snapfs):
    secret = uuid.uuid4().hex
    env = {"TOKEN": secret}
    snapfs("config", "ws", "--secret", "TOKEN")
    halves = f"printf %s {secret[:9]}; sleep 0.1; echo ${{TOKEN#?????????}}"
    script = f"test $TOKEN = {secret}; echo a${{TOKEN}}b >&2; {halves}; printf {secret[:4]}"
    result = snapfs.run("ws", script, "--env", f"COPY={secret}", "--env", "TOKEN", env=env)
    assert result["stdout"] == f"[secret:TOKEN]\n{secret[:4]}"
    assert result["stderr"] == "a[secret:TOKEN]b\n"
    assert snapfs.text("run", "ws", "--", "printenv", "TOKEN", env=env) == secret + "\n"
    assert snapfs.text("logs", "r2") == "[secret:TOKEN]\n"
    assert not stored_anywhere(snapfs, secret)


def test_a_secret_is_hidden_from_other_runs_and_from_the_hosts_process_list(snapfs):
    need("ps")
    secret = uuid.uuid4().hex
    detach(snapfs, "echo up; sleep 600", "--secret", "TOKEN", until="up", env={"TOKEN": secret})
    assert secret not in output(snapfs, "cat /proc/*/environ /proc/*/cmdline || :")
    assert secret not in snapfs.sh("ps -eww -o args")


def test_a_secret_that_is_missing_or_spelled_out_is_refused(snapfs):
    def message(option):
        return snapfs.error("run", "ws", "--secret", option, "--", "true", status=125)["message"]

    assert "TOKEN is not in your environment" in message("TOKEN")
    assert "hunter2" not in message("TOKEN=hunter2")
