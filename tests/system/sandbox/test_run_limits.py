"""Each limit ends or holds back its own run, and no other."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import wait_until
from sandboxes import detach, is_alive, live_runs, need_limit, output, python

pytestmark = pytest.mark.privileges


@pytest.fixture(autouse=True)
def origin(snapfs):
    return snapfs.init()


@contextmanager
def neighbours(snapfs):
    """One in the same workspace and one in another, which must still work afterwards."""
    snapfs("fork", "ws", "other")
    script = "echo up; until test -e go; do sleep 0.05 || :; done; seq 9999 > out; wc -l < out"
    runs = {name: detach(snapfs, script, name=name, until="up") for name in ("ws", "other")}
    yield
    for name, run in runs.items():
        snapfs("put", name, "go")
        assert snapfs.json("wait", run)["stdout"] == "up\n9999\n"


def test_the_defaults_are_as_stated(snapfs):
    can = snapfs.json("doctor")["limits"]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") // 4 * 3
    limits = snapfs.run("ws", "true")["limits"]
    assert 1 << 30 <= limits.pop("disk") <= 64 << 30
    assert limits == {
        "timeout_ms": 30 * 60 * 1000,
        "memory": memory,
        "pids": 8192 if can["pids"] else None,
        "cpus": None,
        "output": 4 << 20,
    }
    assert snapfs.run("ws", "true", "--detach")["limits"]["timeout_ms"] is None


@pytest.mark.parametrize("spelling", ["2G", "2GiB", "2048m", "2 gb", "2147483648", "2.0G"])
def test_sizes_take_the_usual_spellings(snapfs, spelling):
    assert snapfs.run("ws", "true", "--disk", spelling)["limits"]["disk"] == 2 << 30


@pytest.mark.parametrize("wrapper", ["exec", "sleep 600 &"], ids=["itself", "a child"])
def test_a_memory_hog_is_ended_while_its_neighbours_carry_on(snapfs, wrapper):
    need_limit(snapfs, "memory")
    with neighbours(snapfs):
        script = f"{wrapper} tail /dev/zero || sleep 600"
        result = snapfs.run("ws", script, "--memory", "48M", status=137)
    assert (result["reason"], result["exit"]) == ("memory", None)
    assert 40 << 20 < result["peak_memory"] < 52 << 20
    assert b"--memory" in snapfs("wait", result["run"], status=137).stderr


def test_the_memory_limit_counts_neither_address_space_nor_cached_files(snapfs):
    need_limit(snapfs, "memory")
    program = """
        import mmap
        reserved = mmap.mmap(-1, 8 << 30, mmap.MAP_PRIVATE, prot=0)
        with open("large", "wb") as file:
            for _ in range(100):
                file.write(bytes(1 << 20))
        with open("large", "rb") as file:
            while file.read(1 << 20):
                pass"""
    assert python(snapfs, program, "--memory", "48M")["reason"] == "exit"


def test_a_fork_loop_gets_no_more_processes_than_its_limit(snapfs):
    need_limit(snapfs, "pids")
    program = """
        import os, time
        count = 1
        try:
            while count < 200:
                os.fork() or time.sleep(600)
                count += 1
        except BlockingIOError:
            print(count)"""
    with neighbours(snapfs):
        assert 18 <= int(python(snapfs, program, "--pids", "20")["stdout"]) <= 20


def test_a_fork_bomb_is_gone_at_its_timeout_while_its_neighbours_carry_on(snapfs, sleeper):
    need_limit(snapfs, "pids")
    bomb = f"grow() {{ while :; do grow & {sleeper} & done; }}; grow & exec {sleeper}"
    with neighbours(snapfs):
        command = ["--pids", "40", "--timeout", "1s", "--", "bash", "-c", bomb]
        assert snapfs.json("run", "ws", *command, status=124)["reason"] == "timeout"
        assert not is_alive(sleeper)


def test_a_process_that_keeps_changing_its_id_ends_with_its_run(snapfs):
    program = """
        import os, time
        if os.fork():
            time.sleep(0.2)
        else:
            for _ in range(100000):
                os.fork() and os._exit(0)
                os.setsid()"""
    with neighbours(snapfs):
        python(snapfs, program)
        assert "python" not in output(snapfs, "cat /proc/*/comm || :")


def test_cpus_sets_the_cgroups_quota(snapfs):
    need_limit(snapfs, "cpus")
    run = detach(snapfs, "while :; do :; done", "--cpus", "0.05")

    def own(name):
        return [path for path in Path("/sys/fs/cgroup").glob(f"**/snapfs-*/{run}/{name}")
                if str(path.parent.parent) in held_open()]

    def held_open():
        return {os.path.realpath(fd) for fd in Path(f"/proc/{snapfs.daemon_pid()}/fd").iterdir()}

    [quota] = own("cpu.max") + own("cpu.cfs_quota_us")
    assert quota.read_text().split()[0] == "5000"
    statistics = quota.with_name("cpu.stat")
    wait_until(lambda: "nr_throttled 0\n" not in statistics.read_text(), "it is held back")
    snapfs("daemon", "stop")
    assert not quota.parent.exists()


def test_a_runs_cgroups_lie_beneath_the_daemons(snapfs, sleeper):
    need_limit(snapfs, "memory")
    run = detach(snapfs, f"exec {sleeper}")
    wait_until(lambda: is_alive(sleeper), "it runs")
    pid = snapfs.sh(f"pgrep -xf '{sleeper}'").strip()
    tables = [Path(f"/proc/{each}/cgroup").read_text() for each in (snapfs.daemon_pid(), pid)]
    assert f"/{run}\n" in tables[1]
    for daemons, runs in zip(*map(str.splitlines, tables)):
        assert runs.startswith(daemons.removesuffix("/daemon"))


@pytest.mark.parametrize("option, value", [("--cpus", "1"), ("--pids", "100")])
def test_a_limit_that_cannot_be_enforced_gives_125_and_the_cure(snapfs, option, value):
    snapfs("daemon", "stop")
    script = 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"'
    snapfs.start_daemon_through("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh")
    error = snapfs.error("run", "ws", option, value, "--", "touch", "ran", status=125)
    assert option in error["message"] and "cgroup" in error["hint"]
    assert output(snapfs, "ls", option, "0") == ""
    assert option in snapfs.text("doctor")


@pytest.mark.parametrize(
    "filler, limit",
    [
        ("cat /dev/zero > big", "20M"),
        ("cat /dev/zero > /tmp/big", "20M"),
        ("exec 3> big; rm big; cat /dev/zero >&3", "20M"),
        ("n=0; while :; do : > $((n += 1)); done", "200K"),
        ("head -c 2000 /dev/zero > quick", "1K"),
    ],
)
def test_a_disk_filler_is_ended_while_its_neighbours_carry_on(snapfs, filler, limit):
    with neighbours(snapfs):
        assert snapfs.run("ws", filler, "--disk", limit, status=137)["reason"] == "disk"
    assert snapfs.json("df")["logical"] < 200 << 20


def test_the_disk_limit_counts_growth_and_not_writes_or_holes(snapfs):
    script = """
        truncate -s 1T sparse
        for i in $(seq 20); do
            dd if=/dev/urandom of=same bs=1M count=2 conv=notrunc; cp same copy; rm copy
        done"""
    assert snapfs.run("ws", script, "--disk", "16M")["reason"] == "exit"


def test_kept_output_has_its_head_and_its_tail_and_takes_no_more_room(snapfs):
    done = snapfs("run", "ws", "--keep-output", "64K", "--", "seq", "2000000")
    kept = snapfs("logs", "r1")
    assert done.stdout.count(b"\n") == 2000000
    assert kept.stdout == done.stdout[:32768] + done.stdout[-32768:]
    assert f"{len(done.stdout) - 65536} bytes were not kept".encode() in kept.stderr
    assert snapfs.json("show", "r1")["truncated"]
    assert sum(path.stat().st_blocks for path in (snapfs.store / "logs").iterdir()) < 1024


def test_limits_hold_while_the_client_reads_nothing(snapfs):
    command = ["--disk", "1M", "--", "sh", "-c", "yes & sleep 0.3; cat /dev/zero > big"]
    with snapfs.start("run", "ws", *command) as client:
        wait_until(lambda: "r1" in snapfs.text("log", "ws"), "the run has ended")
        assert snapfs.json("show", "r1")["reason"] == "disk" and live_runs(snapfs) == []
        client.communicate(timeout=30)
        assert client.returncode == 137
