"""--nested lets a run make sandboxes of its own, and takes away no other guard."""

import platform
import subprocess

import pytest

from examples import example
from harness import wait_until, write_files
from sandboxes import detach, is_alive, live_runs, output, python

pytestmark = pytest.mark.privileges

INNER = "unshare --map-root-user --mount"


@pytest.fixture(autouse=True)
def origin(snapfs):
    return snapfs.init(files={"file": "old\n"})


@pytest.mark.parametrize("namespaces", ["--unshare-user", "--unshare-all"])
def test_bubblewrap_works_with_it_and_without_it_the_failure_names_it(snapfs, namespaces):
    script = f"bwrap {namespaces} --ro-bind / / --dev /dev --tmpfs /run cat file"
    assert output(snapfs, script, "--nested") == "old\n"
    refused = snapfs("run", "ws", "--", "sh", "-c", script, status=1)
    assert b"--nested" in refused.stderr
    assert snapfs.json("show", "r2")["wanted_options"] == ["--nested"]
    assert snapfs.run("ws", f"{script} || true")["wanted_options"] == []


def test_the_manuals_refusal(snapfs):
    command, *_, shown = example("docs/system.md", "$ snapfs run").splitlines()
    said = snapfs(*command.replace(" app ", " ws ").split()[2:], status=1).stderr.decode()
    assert said.splitlines()[-1] == shown.replace("r7", "r1")


def test_what_is_covered_or_read_only_stays_so(snapfs):
    write_files(snapfs.top, {"data/a": "decoy\n"})
    script = f"""
        mount -t tmpfs none /run && echo mounted
        umount {snapfs.store} || umount -l {snapfs.store} || :
        mkdir /run/top; mount --bind {snapfs.top} /run/top || :
        find {snapfs.store} /run/top -name 'daemon.*'
        mount -o remount,bind,rw {snapfs.top} || :
        echo changed > {snapfs.top}/data/a || :
        for path in /usr /etc /sys /proc/sys/kernel/core_pattern /proc/1/root/; do
            mount -o remount,bind,rw $path || :
            test ! -w $path || echo $path
        done
        for path in /dev/null /proc/version; do
            ! chmod $(stat -c %a $path) $path || echo $path
        done
        test ! -e /proc/1/root{snapfs.top}"""
    snapfs("put", "ws", "script", input=script)
    assert output(snapfs, f"{INNER} sh -e script", "--nested", "--ro", snapfs.top) == "mounted\n"
    assert (snapfs.top / "data/a").read_text() == "decoy\n"


def test_it_gets_no_cgroup_namespace_in_which_to_mount_its_limits(snapfs):
    show = "readlink /proc/self/ns/cgroup"
    mount = "mount -t cgroup2 none /run || mount -t cgroup -o memory none /run || echo refused"
    script = f"{show}; {INNER} --cgroup sh -c '{show}; {mount}'"
    outer, inner, verdict = output(snapfs, script, "--nested").split()
    assert (inner, verdict) == (outer, "refused")


def test_the_other_calls_stay_refused_and_no_listener_can_answer_them(snapfs):
    program = """
        import ctypes, errno, os, platform
        libc = ctypes.CDLL(None, use_errno=True)
        keyctl, bpf, seccomp = {"x86_64": (250, 321, 317), "aarch64": (219, 280, 277)}[
            platform.machine()]
        assert libc.unshare(0x10000000) == 0
        for call in (keyctl, -1), (bpf, -1), (seccomp, 1, 8, 0):
            libc.syscall(*call)
            print(errno.errorcode[ctypes.get_errno()])"""
    assert python(snapfs, program, "--nested")["stdout"].split() == ["EPERM", "EPERM", "EBUSY"]


# Starts the daemon as a container's manager might, which holds the one listener there can be.
MANAGER = """
import ctypes, platform, struct, subprocess, sys
libc = ctypes.CDLL(None)
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
seccomp = {"x86_64": 317, "aarch64": 277}[platform.machine()]
assert libc.syscall(seccomp, 1, 8, struct.pack("HP", 1, ctypes.addressof(allow))) >= 0
subprocess.run(["snapfs", "daemon", "start"], check=True, stdout=subprocess.DEVNULL)
print(flush=True), sys.stdin.read()
"""


def test_where_no_call_can_wait_for_the_daemon_the_same_namespaces_are_refused(snapfs):
    snapfs("daemon", "stop")
    command = [*INNER.split(), "python3", "-c", MANAGER]
    script = "for more in '' --cgroup; do unshare --user $more true && echo yes || echo no; done"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=snapfs.env, **pipes) as manager:
        assert manager.stdout.readline()
        assert output(snapfs, script).split() == ["no", "no"]
        assert output(snapfs, script, "--nested").split() == ["yes", "no"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it makes x86's 32-bit calls")
def test_a_32_bit_call_gets_no_further(snapfs):
    program = """
        #include <stdio.h>
        int main(void)
        {
            int flags[] = {0x10000000, 0x02000000}, result; /* a user, then a cgroup namespace */
            for (int i = 0; i < 2; i++) {
                __asm__ volatile("int $0x80" : "=a"(result) : "a"(310), "b"(flags[i]) : "memory");
                printf("%d ", result);
            }
        }"""
    snapfs("put", "ws", "unshare.c", input=program)
    plain = snapfs.run("ws", "cc unshare.c; exec ./a.out", status=None)
    if plain["reason"] == "signal":
        pytest.skip("this kernel takes no 32-bit calls")
    assert (plain["stdout"], output(snapfs, "./a.out", "--nested")) == ("-1 -1 ", "0 -1 ")


def test_processes_in_inner_namespaces_end_with_their_run_and_spare_another(snapfs, sleeper):
    other = detach(snapfs, "echo up; sleep 600", until="up")
    script = f"setsid {INNER} {INNER} sh -c 'echo up; exec {sleeper}' & sleep 600"
    run = detach(snapfs, script, "--nested", until="up")
    wait_until(lambda: is_alive(sleeper), "it runs")
    snapfs("kill", run)
    assert not is_alive(sleeper) and live_runs(snapfs) == [other]


def test_what_an_inner_sandbox_writes_is_its_runs_work_and_no_others(snapfs):
    script = "echo up; until test -e made; do sleep 0.02; done; echo kept > theirs; echo done"
    other = detach(snapfs, f"{script}; sleep 600", until="up")
    script = f"{INNER} sh -c 'echo new > file; touch made'; until test -e theirs; do :; done"
    run = snapfs.run("ws", script, "--nested")["run"]
    assert {each["path"] for each in snapfs.json("show", run)["changes"]} == {"file", "made"}
    assert live_runs(snapfs) == [other]
