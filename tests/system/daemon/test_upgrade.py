"""A client that meets a daemon of another release; and the daemon as a service."""

import configparser
import shlex
import shutil
import socket
import subprocess

import pytest

from daemons import connect, exchange, frame, other_release, release, serving
from harness import TIMEOUT, wait_until
from installation import prefix
from programs import need


@pytest.fixture
def old(snapfs):
    """The programs of an older release, whose daemon is running and has a workspace."""
    directory = other_release(snapfs, "1")
    snapfs.env["PATH"] = f"{other_release(snapfs, '2')}:{snapfs.env['PATH']}"
    snapfs.sh(f"mkdir ws; {directory}/snapfs init ws")
    return directory


def wait_for_replacement(snapfs, *command, **options):
    """The daemon takes a moment to see that the last client has gone, and until then is in use."""
    wanted = release(snapfs)
    wait_until(lambda: snapfs(*command, **options) and serving(snapfs) == wanted, "it is new")


def test_an_idle_older_daemon_is_replaced_and_the_request_is_served_whole(snapfs, old):
    assert "its version is 1.1.1" in snapfs.text("daemon", "status")
    snapfs.sh(f"{old}/snapfs run ws -- touch kept")
    wait_for_replacement(snapfs, "put", "ws", "file", input="all of it")
    assert snapfs.run("ws", "cat kept file")["stdout"] == "all of it"
    assert snapfs.on_terminal("fork", "ws", "a") == "a\r\n"


def test_a_daemon_that_an_upgrade_left_unable_to_run_says_what_to_do(snapfs, old):
    snapfs.sh(f"{old}/snapfs mount ws")
    init = (old / "snapfs-init").resolve()
    (old / "snapfs-init").unlink()
    (old / "snapfs-init").write_text(f'#!/bin/sh\nshift 2\nexec {init} keep earlier "$@"\n')
    (old / "snapfs-init").chmod(0o755)
    error = snapfs.error("run", "ws", "--", "true", status=125)
    assert "upgraded" in error["message"] and "daemon stop" in error["hint"]


@pytest.mark.parametrize("use", ["run ws --detach -- sleep 600", "mount ws"])
def test_an_older_daemon_in_use_goes_on_and_the_client_says_so(snapfs, old, use):
    snapfs.sh(f"{old}/snapfs {use}")
    pid = snapfs.daemon_pid()
    shown = snapfs.on_terminal("fork", "ws", "a")
    assert "(1.1.1) is older" in shown and "daemon stop" in shown and shown.endswith("a\r\n")
    assert snapfs("ls").stderr == b"" and snapfs.daemon_pid() == pid
    snapfs("daemon", "stop")
    assert snapfs.json("daemon", "start")["version"] == release(snapfs)


def test_a_daemon_that_is_too_old_for_the_client_serves_only_to_wind_down(snapfs):
    snapfs.init()
    snapfs.mount()
    snapfs.sh(f"snapfs daemon stop; {other_release(snapfs, '0')}/snapfsd {snapfs.store}")
    for command in ["push", "ws", "remote", "--name", "a"], ["snapshot", "ws"]:
        error = snapfs.error(*command)
        assert error["code"] == "protocol" and "daemon stop" in error["hint"]
    assert not (snapfs.top / "remote").exists() and snapfs.json("ps")["runs"] == []
    snapfs("unmount", "ws")
    wait_for_replacement(snapfs, "ls", status=None)


def test_another_clients_connection_keeps_the_older_daemon(snapfs, old):
    with connect(snapfs):
        assert snapfs.names() == ["ws"] and serving(snapfs) == "1.1.1"
    wait_for_replacement(snapfs, "ls")


@pytest.mark.threads
def test_many_clients_at_once_after_an_upgrade_are_each_served_once(snapfs, old):
    for turn in range(3):
        snapfs.sh(f"snapfs daemon stop; {old}/snapfsd {snapfs.store}")
        clients = [snapfs.start("fork", "ws", f"f{turn}-{n}") for n in range(8)]
        for client in clients:
            assert client.communicate(timeout=TIMEOUT)[1] == b"" and client.returncode == 0
    assert len(snapfs.names()) == 25


def test_a_newer_daemon_stays_and_a_half_upgraded_client_does_not_loop(snapfs):
    newer = other_release(snapfs, "9")
    snapfs.sh(f"{newer}/snapfs daemon start")
    assert snapfs.on_terminal("ls").count("older") == 0 and serving(snapfs) == "9.9.9"
    snapfs("daemon", "stop")
    shutil.copy(shutil.which("snapfsd"), newer)
    snapfs.sh(f"mkdir ws; {newer}/snapfs init ws")
    assert snapfs.names() == ["ws"]


def test_a_daemon_of_another_protocol_names_its_release_and_can_be_stopped(snapfs):
    snapfs("daemon", "start")
    requests = [frame({"protocol": 2, "verb": verb}) for verb in ("ls", "status", "shutdown")]
    refused, status, _ = exchange(snapfs, b"".join(requests), 3)
    assert status["result"]["version"] in refused["error"]["message"]
    wait_until(lambda: not (snapfs.store / "daemon.sock").exists(), "it stops")


def unit_file():
    return prefix() / "share/systemd/user/snapfs.service"


def test_systemd_finds_nothing_wrong_with_the_unit(snapfs):
    need("systemd-analyze")
    snapfs.env["XDG_RUNTIME_DIR"] = str(snapfs.top)
    said = snapfs.sh(f"systemd-analyze --user verify {unit_file()} 2>&1")
    assert "snapfs" not in said


def test_the_units_command_makes_the_store_reports_readiness_and_is_never_replaced(snapfs):
    unit = configparser.ConfigParser()
    unit.read(unit_file())
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(snapfs.top / "notify"))
        manager.settimeout(TIMEOUT)
        env = {**snapfs.env, "NOTIFY_SOCKET": manager.getsockname()}
        command = shlex.split(unit["Service"]["ExecStart"])
        with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as daemon:
            try:
                assert manager.recv(100) == b"READY=1"
                newer = {"protocol": 1, "verb": "ls", "client_version": "999", "may_replace": True}
                notice, listed = exchange(snapfs, frame(newer), 2)
                assert "restart its service" in notice["notice"] and "result" in listed
                second = subprocess.run(command, env=env, capture_output=True, timeout=TIMEOUT)
                assert str(second.returncode) in unit["Service"]["RestartPreventExitStatus"].split()
                assert snapfs.daemon_pid() == daemon.pid
            finally:
                daemon.terminate()
    assert daemon.returncode == 0
