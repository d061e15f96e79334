"""The limits of `snapfs serve` hold for all the commands of a sandbox together."""

import os
from pathlib import Path

import pytest

from harness import wait_until
from images import build_rootfs
from sandboxes import live_runs, need_limit
from serving import serving, token_of

pytestmark = pytest.mark.privileges


def hold(megabytes):
    """Leaves a process behind that has so much memory, as its output is never read."""
    fill = f"dd if=/dev/zero bs={megabytes}M count=1"
    return f"({fill} | {{ head -c 1 >/dev/null; echo; sleep 600; }} &) | head -n 1"


@pytest.mark.parametrize("has_cgroup", [True, False], ids=["cgroup", "no cgroup"])
def test_memory_is_shared_and_the_largest_command_is_killed(snapfs, has_cgroup):
    if has_cgroup:
        need_limit(snapfs, "memory")
    else:
        script = 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"'
        snapfs.start_daemon_through("unshare", "-Urm", "sh", "-c", script, "sh")
    with serving(snapfs, "--memory=64M") as server:
        one, other = server.create(), server.create()
        for sandbox, megabytes in [(one, 45), (other, 45), (one, 25)]:
            server.output(sandbox, hold(megabytes))
        wait_until(lambda: len(live_runs(snapfs, one["sandboxID"])) == 1, "one is killed")
        sizes = "grep -aho 'bs=[0-9][0-9]M' /proc/[0-9]*/cmdline | sort -u"
        assert server.output(one, sizes) == "bs=25M\n"
        assert server.output(other, sizes) == "bs=45M\n"


@pytest.mark.parametrize("template", ["host", "image"])
def test_processes_are_shared(snapfs, template):
    """An ordinary user usually has no cgroup, and root has one."""
    if os.geteuid() == 0 or "SNAPFS_TEST_CGROUP" in os.environ:
        need_limit(snapfs, "pids")
    options = ["--pids=30"]
    if template == "image":
        build_rootfs(snapfs.top / "root")
        options.append("--template=rootfs:root")
    start = "n=0; while [ $n -lt 18 ]; do sleep 600 & n=$((n + 1)); echo; done"
    with serving(snapfs, *options) as server:
        one, other = server.create(), server.create()
        started = [len(server.output(sandbox, start)) for sandbox in (one, other, one)]
    assert started[:2] == [18, 18] and 6 <= started[2] <= 12


def test_cpus_is_the_quota_of_a_cgroup_above_the_commands(snapfs):
    need_limit(snapfs, "cpus")
    with serving(snapfs, "--cpus=0.5") as server:
        sandbox = server.create()
        for _ in range(2):
            server.output(sandbox, "sleep 600 &")
        held = map(os.path.realpath, Path(f"/proc/{snapfs.daemon_pid()}/fd").iterdir())
        runs = live_runs(snapfs)
        cgroups = [path for path in map(Path, held) if path.name in runs]
        names = ("cpu.max", "cpu.cfs_quota_us")
        quotas = [file for path in cgroups for name in names for file in path.parent.glob(name)]
        assert len(quotas) == 2 and quotas[0] == quotas[1]
        assert quotas[0].read_text().split()[0] == "50000"
    wait_until(lambda: not quotas[0].exists(), "it is removed")


def test_disk_is_a_quota_that_outlasts_commands_and_daemons(snapfs):
    write = "head -c 3M /dev/zero 2>&1 >{}".format
    with serving(snapfs, "--disk=4M") as server:
        one, other = server.create(), server.create()
        assert server.output(one, write("first")) == server.output(other, write("first")) == ""
        snapfs("daemon", "stop")
        assert "No space left" in server.output(one, write("second"))
        fill = "while head -c 50K /dev/zero >>more; do :; done; while mkdir $((n += 1)); do :; done"
        server.output(one, fill)
        assert server.output(one, "df --output=size,avail .").split()[2:] == ["4096", "0"]
        assert server.ask("POST", "/files?path=new", "x" * 1000, token_of(one))[0] == 507
        assert server.output(one, "rm first second more; echo old >third") == ""
        assert server.ask("POST", "/files?path=third", "x" * (5 << 19), token_of(one))[0] == 200
        assert snapfs.run(one["sandboxID"], write("by-the-user"))["exit"] == 0
        server.output(other, write("second"))
        snapfs("undo", other["sandboxID"])
        assert 1000 < int(server.output(other, "df --output=avail .").split()[1]) <= 1024
