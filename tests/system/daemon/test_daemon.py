"""The daemon's life, its socket and its protocol."""

import os
import random
import signal
import stat
import struct
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from daemons import connect, daemons, exchange, frame
from harness import TIMEOUT, manifest, mounts_below, processes_naming, wait_until, write_files

NOBODY = 65534


def test_the_daemon_starts_on_first_use_but_not_to_be_asked_after(snapfs):
    for action in ("status", "stop"):
        assert snapfs.json("daemon", action) == {"running": False, "pid": None}
    assert not snapfs.store.exists()
    snapfs("ls")
    assert daemons(snapfs) == [snapfs.daemon_pid()]
    assert snapfs.json("daemon", "start")["pid"] == snapfs.daemon_pid()


@pytest.mark.parametrize("data, place", [("", "home/.local/share"), ("data", "data")])
def test_the_store_is_in_the_xdg_data_directory_by_default(snapfs, data, place):
    del snapfs.env["SNAPFS_HOME"]
    snapfs.env["XDG_DATA_HOME"] = data and str(snapfs.top / data)
    snapfs.store = snapfs.top / place / "snapfs"
    assert snapfs.json("daemon", "start")["store"] == str(snapfs.store)


def test_a_stores_path_may_be_longer_than_a_socket_address(snapfs):
    snapfs.store = snapfs.top / ("long, with spaces " * 10) / "store"
    snapfs.env["SNAPFS_HOME"] = str(snapfs.store)
    snapfs.init(files={"file": "x"})
    assert snapfs.run("ws", "cat file")["stdout"] == "x"


@pytest.mark.threads
def test_clients_that_arrive_together_start_one_daemon(snapfs):
    with ThreadPoolExecutor(12) as pool:
        pids = set(pool.map(lambda _: snapfs.json("daemon", "start")["pid"], range(12)))
    assert pids == set(daemons(snapfs)) and len(pids) == 1


@pytest.mark.threads
def test_many_clients_work_at_once(snapfs, mounted, long):
    def work(number):
        name = f"fork{number}"
        snapfs("put", "ws", name, input=name)
        snapfs("fork", "ws", name)
        result = snapfs.run(name, f"cat {name}; rm {name}")
        snapfs("restore", name, result["before"])
        assert snapfs.text("cat", name, name) == (mounted / name).read_text() == result["stdout"]
        snapfs("log")
        snapfs("rm", name)
        return result["run"]

    count = 400 if long else 32
    with ThreadPoolExecutor(16) as pool:
        assert len(set(pool.map(work, range(count)))) == count
    assert snapfs.names() == ["ws"] and len(os.listdir(mounted)) == count


@pytest.mark.threads
def test_of_clients_that_race_for_a_name_one_wins(snapfs):
    origin = snapfs.init()
    commands = [["fork", "ws", "prize"], ["init", origin, "--name", "prize"]] * 6
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda command: snapfs.json(*command, status=None), commands))
    assert [answer["error"]["code"] for answer in answers if "error" in answer] == ["exists"] * 11
    assert snapfs.names() == ["prize", "ws"]


@pytest.mark.threads
def test_stalled_clients_hold_up_neither_others_nor_a_stop(snapfs):
    snapfs.init(files={"large": b"line\n" * 1_000_000})
    with connect(snapfs) as stalled, snapfs.start("cat", "ws", "large") as unread:
        stalled.sendall(frame({"verb": "ls"})[:7])
        assert unread.stdout.readline() == b"line\n"
        snapfs("put", "ws", "large", input="small")
        assert snapfs.run("ws", "cat large")["stdout"] == "small"
        assert not snapfs.json("daemon", "stop")["running"]


@pytest.mark.threads
@pytest.mark.parametrize("ending", ["stop", "sigterm", "sigkill"])
def test_everything_is_there_after_a_restart(snapfs, ending):
    def state():
        return snapfs.json("ls"), snapfs.json("log"), snapfs.json("config", "ws"), manifest(mount)

    snapfs.init(files={"file": "base"})
    mount = snapfs.mount()
    snapfs("config", "ws", "--timeout", "5m")
    snapfs.run("ws", "echo run > file")
    snapfs.snapshot("ws", "good")
    snapfs("fork", "ws", "child", "removed")
    snapfs("rm", "removed")
    snapfs("put", "ws", "put", input="not in a snapshot")
    before, pid = state(), snapfs.daemon_pid()
    if ending == "stop":
        snapfs("daemon", "stop")
    elif ending == "sigterm":
        os.kill(pid, signal.SIGTERM)
        wait_until(lambda: pid not in processes_naming(snapfs.store), "the daemon ends")
    else:
        snapfs.kill_daemon()
    assert state() == before
    assert snapfs.daemon_pid() != pid
    assert snapfs.text("cat", "child@good", "file") == "run\n"
    assert snapfs.run("child", "true")["run"] == "r2"


@pytest.mark.threads
def test_a_stop_ends_runs_unmounts_and_loses_no_write(snapfs, mounted):
    write_files(mounted, {"closed": "kept"})
    with snapfs.running("ws", "exec 3> open; printf kept >&3; echo; sleep 600") as run:
        snapfs("daemon", "stop")
        assert run.wait(30) == 137
    assert not mounts_below(snapfs.top) and not processes_naming(snapfs.store)
    assert snapfs.text("cat", "ws", "closed") == snapfs.text("cat", "ws", "open") == "kept"


def test_a_killed_daemon_takes_its_runs_along_and_keeps_what_they_synced(snapfs):
    snapfs.init()
    marker = uuid.uuid4().hex
    with snapfs.running("ws", f"echo {marker} > file; sync file .; echo; sleep 600; :") as run:
        assert set(processes_naming(marker)) - {run.pid}
        snapfs.kill_daemon()
        assert run.wait(30) == 125
        assert b"daemon disconnected" in run.stderr.read()
    wait_until(lambda: not processes_naming(marker), "the sandbox ends")
    assert snapfs.json("log", "ws")["entries"][0]["reason"] == "lost"
    assert snapfs.run("ws", "cat file")["stdout"] == marker + "\n"


def test_a_daemon_whose_store_is_deleted_ends(snapfs):
    snapfs.init()
    snapfs.sh(f"rm -r {snapfs.store}")
    wait_until(lambda: not processes_naming(snapfs.store), "the daemon ends")
    assert snapfs.names() == []


def test_a_second_daemon_is_refused_the_store(snapfs):
    pid = snapfs.json("daemon", "start")["pid"]
    assert "cannot lock" in snapfs.sh(f"! snapfsd --foreground {snapfs.store} 2>&1")
    assert snapfs.daemon_pid() == pid


def test_the_store_and_its_socket_are_private_whatever_the_umask(snapfs):
    snapfs.sh(f"umask 0; mkdir {snapfs.store}; snapfs daemon start")
    for path in (snapfs.store, snapfs.store / "daemon.sock"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


@pytest.mark.root
def test_another_user_gets_no_answer_even_if_the_modes_let_them_in(snapfs):
    snapfs.init()
    snapfs.sh(f"chmod 755 . {snapfs.store}; chmod 777 {snapfs.store}/daemon.sock")
    stranger = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    assert "another user" in snapfs.error("ls", **stranger)["message"]
    program = """if True:
        import socket, sys
        client = socket.socket(socket.AF_UNIX)
        client.connect(sys.argv[1])
        try:
            client.sendall(sys.stdin.buffer.read())
            print(client.recv(100))
        except ConnectionError:
            print(b"")
    """
    heard = subprocess.check_output(
        [sys.executable, "-c", program, snapfs.store / "daemon.sock"],
        input=frame({"protocol": 1, "verb": "rm", "targets": ["ws"]}),
        timeout=TIMEOUT,
        **stranger,
    )
    assert heard == b"b''\n" and snapfs.names() == ["ws"]


def test_one_connection_serves_request_after_request(snapfs):
    pid = snapfs.json("daemon", "start")["pid"]
    requests = [frame({"protocol": 1, "verb": verb}) for verb in ("ls", "fly", "status")]
    listed, refused, status = exchange(snapfs, b"".join(requests), 3)
    assert listed == {"result": {"workspaces": []}}
    assert refused["error"]["code"] == "protocol" and status["result"]["pid"] == pid


@pytest.mark.parametrize("version", [{}, {"protocol": 0}, {"protocol": 2}, {"protocol": "1"}])
def test_another_protocol_version_is_refused_with_the_cure(snapfs, version):
    snapfs.init()
    (answer,) = exchange(snapfs, frame({**version, "verb": "rm", "targets": ["ws"]}))
    assert answer["error"]["code"] == "protocol" and "daemon stop" in answer["error"]["hint"]
    assert snapfs.names() == ["ws"]


def test_a_request_with_a_wrong_field_is_refused_whole(snapfs):
    snapfs.init()
    for fields in (
        {},
        {"targets": "ws"},
        {"targets": ["ws", 1]},
        {"targets": ["ws\0other"]},
        {"targets": ["ws"], "force": "yes"},
        {"targets": ["ws"], "dry_run": True},
    ):
        (answer,) = exchange(snapfs, frame({"protocol": 1, "verb": "rm", **fields}))
        assert answer["error"]["code"] in ("invalid", "protocol"), fields
    assert snapfs.names() == ["ws"]


@pytest.mark.threads
def test_garbage_is_refused_and_the_daemon_goes_on(snapfs):
    pid = snapfs.json("daemon", "start")["pid"]
    payloads = [b"", b"{", b"[]", b"null", b'{"verb": "\xff"}', b"[" * 10_000]
    for data in [b"GET / HTTP/1.1\r\n\r\n", b"\xff" * 5, frame(b"", 9), *map(frame, payloads)]:
        assert exchange(snapfs, data)[0]["error"]["code"] == "protocol", data[:40]
    generator = random.Random(5)
    for _ in range(200):
        data = bytearray(frame({"protocol": 1, "verb": "log", "paths": ["a"], "graph": True}))
        data[generator.randrange(len(data))] = generator.randrange(256)
        with connect(snapfs) as client:
            client.sendall(data[: generator.choice([len(data), generator.randrange(len(data))])])
    assert snapfs.daemon_pid() == pid


def test_an_oversized_request_is_refused_unparsed(snapfs):
    pid = snapfs.json("daemon", "start")["pid"]
    request = {"protocol": 1, "verb": "ls", "environment": ["A=b"] * 1_300_000}
    for data in (frame(request), struct.pack("<IB", 64 * 2**20 + 1, 0)):
        assert exchange(snapfs, data)[0]["error"]["code"] == "protocol"
    assert snapfs.daemon_pid() == pid


@pytest.mark.threads
@pytest.mark.parametrize("manner", ["vanish", "stall"])
def test_clients_that_stop_in_mid_request_affect_no_other(snapfs, manner):
    origin = snapfs.init(files={"large": b"line\n" * 1_000_000, "file": "old"})
    pid = snapfs.daemon_pid()
    requests = [
        {"verb": "cat", "ref": "ws", "path": "large"},
        {"verb": "put", "workspace": "ws", "path": "file"},
        {"verb": "init", "path": str(origin), "name": "late"},
        {"verb": "fork", "ref": "ws", "names": ["many"], "count": 200},
        *({"verb": verb} for verb in ("gc", "fsck", "df", "log")),
    ]
    with ExitStack() as clients:
        for request in requests:
            client = clients.enter_context(connect(snapfs))
            client.sendall(frame({"protocol": 1, **request}) + frame(b"half", 1)[:-1])
            if manner == "vanish":
                client.close()
        snapfs("put", "ws", "large", input="small")
        snapfs("gc", "--older-than", "0s")
        assert snapfs.run("ws", "cat large file")["stdout"] == "smallold"
    assert snapfs.json("fsck")["ok"] and snapfs.daemon_pid() == pid
