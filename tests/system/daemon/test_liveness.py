"""A daemon that was killed, is stopped or is only slow, as each way in meets it."""

import asyncio
import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from daemons import connect, daemons, exchange, frame
from harness import TIMEOUT, wait_until, write_files
from installation import prefix
from mcp_client import serving
from pythons import api, store_of
from remotes import another_store

LONGER_THAN_PATIENCE = 11.5  # seconds

# While the file "hold" exists, a sync waits: at work if that file is not empty, and else asleep.
SLOW_DISK = """
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int hold(long call, int fd)
{
    for (struct stat status; stat(TOP "/hold", &status) == 0; usleep(10000)) {
        if (status.st_size && access(STORE "/daemon.sock", F_OK) < 0)
            break; /* until it listens, a daemon has no way to show that it is at work */
        close(creat(TOP "/held", 0600));
        if (status.st_size == 0)
            sleep(600);
    }
    return syscall(call, fd);
}

int fsync(int fd) { return hold(SYS_fsync, fd); }
int fdatasync(int fd) { return hold(SYS_fdatasync, fd); }
"""


def slow_disk(snapfs):
    """The variable that gives a daemon that disk."""
    write_files(snapfs.top, {"disk.c": SLOW_DISK})
    paths = f"""-DTOP='"{snapfs.top}"' -DSTORE='"{snapfs.store}"'"""
    snapfs.sh(f"cc -shared -fPIC {paths} -o disk.so disk.c")
    return {"LD_PRELOAD": f"{snapfs.top}/disk.so"}


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def forks_through_each_interface(snapfs, mcp):
    """By interface, a function that makes a fork of that name, or gives the error as text."""

    def python(call):
        def fork(name):
            try:
                call(name)
            except api.DisconnectedError as error:
                return str(error)

        return fork

    def text(answer):
        if error := answer.get("error"):
            assert error["code"] == "disconnected", error
            return f"{error['message']}; {error['hint']}"

    def tool(name):
        reply = mcp.reply_to(mcp.start("fork", ref="ws", name=name))
        return text(reply["result"]["structuredContent"])

    blocking, waiting = store_of(snapfs), store_of(snapfs, api.AsyncStore)
    return {
        "cli": lambda name: text(snapfs.json("fork", "ws", name, status=None)),
        "python": python(lambda name: blocking.fork("ws", name)),
        "asyncio": python(lambda name: asyncio.run(waiting.fork("ws", name))),
        "mcp": tool,
    }


def test_right_after_a_kill_each_interface_starts_a_daemon_and_is_served_once(snapfs, long):
    snapfs.init()
    made = ["ws"]
    with serving(snapfs) as mcp:
        for turn in range(40 if long else 2):
            for interface, fork in forks_through_each_interface(snapfs, mcp).items():
                snapfs.run("ws", "head -c 2M /dev/urandom > load")  # it then takes longer to die
                made.append(f"{interface}-{turn}")
                os.kill(snapfs.daemon_pid(), signal.SIGKILL)
                assert fork(made[-1]) is None
    assert sorted(snapfs.names()) == sorted(made)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_requests_that_a_daemon_never_began_go_to_the_next(snapfs, ending):
    def unread(name):
        client = connect(snapfs)
        client.sendall(frame({"protocol": 1, "verb": "fork", "ref": "ws", "names": [name]}))
        return client

    snapfs.init()
    pid = snapfs.daemon_pid()
    with serving(snapfs) as mcp, ThreadPoolExecutor(16) as pool:
        forks = forks_through_each_interface(snapfs, mcp)
        forks |= {f"cli{n}": forks["cli"] for n in range(6)}
        with stopped(pid):
            unread("abandoned").close()
            results = [pool.submit(fork, name) for name, fork in forks.items()]
            time.sleep(0.3)
            os.kill(pid, ending)
        assert [result.result() for result in results] == [None] * len(forks)
    assert sorted(snapfs.names()) == sorted(["ws", *forks])
    wait_until(lambda: daemons(snapfs) == [snapfs.daemon_pid()] != [pid], "one new daemon is left")


def test_a_request_that_the_daemon_had_read_is_not_sent_again(snapfs):
    snapfs.init()
    script = "echo once >> count; sync count; echo; sleep 600"

    def kill(_):
        os.kill(snapfs.daemon_pid(), signal.SIGKILL)

    with pytest.raises(api.DisconnectedError, match="daemon disconnected"):
        store_of(snapfs).workspace("ws").run(script, on_stdout=kill)
    with snapfs.running("ws", script, stdin=subprocess.PIPE) as run:
        kill(None)
        assert run.wait(TIMEOUT) == 125
    assert snapfs.text("cat", "ws", "count") == "once\n" * 2


def test_a_request_that_was_read_and_got_no_word_back_is_not_sent_again(snapfs):
    snapfs.store.mkdir()
    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
        listener.bind(str(snapfs.store / "daemon.sock"))
        listener.listen()
        with serving(snapfs) as mcp:
            for fork in forks_through_each_interface(snapfs, mcp).values():
                result = pool.submit(fork, "name")
                with listener.accept()[0] as daemon, daemon.makefile("rb") as reader:
                    reader.read(struct.unpack("<IB", reader.read(5))[0])
                assert "daemon disconnected" in result.result(TIMEOUT)


def test_status_and_stop_right_after_a_kill_find_no_daemon(snapfs):
    for action in ("status", "stop"):
        pid = snapfs.json("daemon", "start")["pid"]
        os.kill(pid, signal.SIGSTOP)
        with snapfs.start("--json", "daemon", action) as command:
            time.sleep(0.1)
            os.kill(pid, signal.SIGKILL)
            assert json.loads(command.communicate(timeout=TIMEOUT)[0])["running"] is False


def test_a_client_that_does_not_read_cannot_hold_up_a_stop(snapfs):
    snapfs.init()
    with snapfs.running("ws", "echo; cat /dev/zero") as run, stopped(run.pid):
        assert snapfs.json("daemon", "stop")["running"] is False


KEEPS_ITS_CONNECTION = r"""
#include <snapfs.h>
#include <stdio.h>

int main(void)
{
    snapfs *client;
    char request[200], *answer;
    if (snapfs_connect(NULL, 0, &client, NULL) < 0)
        return 1;
    while (fgets(request, sizeof(request), stdin)) {
        int r = snapfs_request(client, request, NULL, &answer);
        printf("%d %s\n", r, answer);
        fflush(stdout);
    }
    return 0;
}
"""


def test_a_connection_of_the_library_outlasts_its_daemon(snapfs):
    [library] = prefix().glob("lib*/**/libsnapfs.so")
    write_files(snapfs.top, {"program.c": KEEPS_ITS_CONNECTION})
    snapfs.sh(f"cc program.c -I{prefix()}/include {library} -Wl,-rpath,{library.parent}")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([snapfs.top / "a.out"], env=snapfs.env, **pipes) as program:
        pids = set()
        for ending in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
            print('{"verb": "status"}', file=program.stdin, flush=True)
            result, answer = program.stdout.readline().split(" ", 1)
            assert result == "0" and json.loads(answer)["pid"] not in pids
            pids.add(json.loads(answer)["pid"])
            os.kill(json.loads(answer)["pid"], ending)
            if ending == signal.SIGTERM:
                wait_until(lambda: not daemons(snapfs), "it has stopped")


def test_a_daemon_without_a_descriptor_to_spare_shows_its_life_and_loses_no_request(snapfs):
    snapfs.start_daemon_through("prlimit", "--nofile=48")
    snapfs.init()
    with ExitStack() as crowd:
        for _ in range(48):
            crowd.enter_context(connect(snapfs))
        with connect(snapfs) as ping:
            assert ping.recv(1) == b""
        command = snapfs.start("fork", "ws", "late")
        time.sleep(0.1)
    assert command.communicate(timeout=TIMEOUT) == (b"late\n", b"")
    assert exchange(snapfs, frame({"ping": True})) == [{"pong": True}]


# Each scene takes as long as a client waits, so they are all played at once.


def stopped_daemon(snapfs, pool):
    def is_blocked(run):
        return struct.unpack("i", fcntl.ioctl(run.stdout, termios.FIONREAD, bytes(4)))[0] > 30_000

    def large_request():
        with pytest.raises(api.DisconnectedError) as raised:
            workspace.run("true", env={f"V{n}": "x" * 100_000 for n in range(10)})
        return str(raised.value)

    def complaint(command, status):
        said = command.communicate(timeout=TIMEOUT)[1].decode()
        assert command.returncode == status, said
        return said

    snapfs.init()
    pid, workspace = snapfs.daemon_pid(), store_of(snapfs).workspace("ws")
    flood = snapfs.start("run", "ws", "--", "cat", "/dev/zero")  # it stops in the middle of a frame
    explore = snapfs.start("explore", "ws", "--try", "sleep 600", "--test", "true")
    wait_until(lambda: is_blocked(flood) and len(snapfs.json("ps")["runs"]) == 2, "both run")
    before, large = snapfs.names(), {f"V{n}": "x" * 100_000 for n in range(10)}
    with serving(snapfs) as mcp, stopped(pid):
        started = time.monotonic()
        forks = forks_through_each_interface(snapfs, mcp)
        results = [
            *(pool.submit(fork, name) for name, fork in forks.items()),
            pool.submit(large_request),
            pool.submit(complaint, snapfs.start("run", "ws", "--", "true", env=large), 125),
            pool.submit(complaint, snapfs.start("daemon", "stop"), 2),
            pool.submit(complaint, flood, 125),
            pool.submit(complaint, explore, 2),
        ]
        for result in results:
            assert "does not answer" in result.result() and f"kill -CONT {pid}" in result.result()
        waited = time.monotonic() - started
    wait_until(lambda: not snapfs.json("ps")["runs"], "the runs have ended with their clients")
    assert snapfs.daemon_pid() == pid and snapfs.names() == before
    return waited


def daemon_stuck_in_starting(snapfs, pool):
    variables = slow_disk(snapfs)
    (snapfs.top / "hold").touch()
    first = pool.submit(snapfs.error, "ls", env=variables)
    wait_until((snapfs.top / "held").exists, "the daemon is stuck")
    started = time.monotonic()
    try:
        for error in (snapfs.error("ls"), first.result()):
            assert error["code"] == "disconnected" and "does not answer" in error["message"]
        return time.monotonic() - started
    finally:
        for pid in daemons(snapfs):
            os.kill(pid, signal.SIGKILL)


def daemon_slow_in_starting(snapfs, pool):
    variables = slow_disk(snapfs)
    write_files(snapfs.top, {"hold": "at work"})
    first = pool.submit(snapfs.json, "ls", env=variables)
    wait_until((snapfs.top / "held").exists, "the daemon is at work")
    second, third = pool.submit(snapfs.names), pool.submit(store_of(snapfs).workspaces)
    time.sleep(LONGER_THAN_PATIENCE)
    (snapfs.top / "hold").unlink()
    assert first.result()["workspaces"] == second.result() == third.result() == []


def silent_runs(snapfs, pool):
    async def waiting():
        return await (await store_of(snapfs, api.AsyncStore).workspace("ws")).run(script)

    snapfs.init()
    script = f"sleep {LONGER_THAN_PATIENCE}; echo done"
    with serving(snapfs) as mcp:
        results = [
            pool.submit(lambda: snapfs.run("ws", script)["stdout"]),
            pool.submit(lambda: store_of(snapfs).workspace("ws").run(script).stdout),
            pool.submit(lambda: asyncio.run(waiting()).stdout),
            pool.submit(lambda: json.dumps(mcp("run", workspace="ws", command=script))),
        ]
        assert all("done" in result.result() for result in results)


def stopped_client(snapfs, pool):
    snapfs.init()
    with snapfs.running("ws", "echo; read line", stdin=subprocess.PIPE) as run:
        with stopped(run.pid):
            time.sleep(LONGER_THAN_PATIENCE)
        assert run.communicate(b"\n", TIMEOUT) == (b"", b"") and run.returncode == 0


def test_a_silent_daemon_is_an_error_and_a_slow_one_is_waited_for(snapfs, long):
    def play(scene):
        with another_store(snapfs, scene.__name__) as driver:
            return scene(driver, pool)

    silent = [stopped_daemon, daemon_stuck_in_starting]
    slow = [daemon_slow_in_starting, silent_runs, stopped_client]
    with ThreadPoolExecutor(32) as pool:
        waited = list(pool.map(play, silent + slow))
    if long:
        assert max(waited[: len(silent)]) < 15
