"""up and down: the setup, services, their names and their ports."""

import shutil
import signal
import socket

import pytest

from harness import wait_until, write_files
from images import build_rootfs
from remotes import free_ports
from sandboxes import live_runs
from services import SERVER, by_name, fetch, project, states

CHAIN = """
    services:
      web:
        command: test -e /run/db && trap 'echo web >> ~/stops; exit' TERM && echo serving &&
          touch /run/web && while :; do sleep 9 & wait; done
        depends_on: [db]
        ready: rm /run/web
      db:
        command: trap 'rm /run/db; echo db >> ~/stops; exit' TERM; sleep 0.05; touch /run/db;
          while :; do sleep 9 & wait; done
        ready: test -e /run/db
"""
WEB = "services: {web: {command: python3 -S server.py 3000, ports: ['%s'], ready: 3000}}"
IDLE = "{command: sleep 600, ready: 'true'}"


@pytest.mark.threads
def test_services_start_in_order_stay_when_up_is_repeated_and_stop_in_reverse(snapfs):
    project(snapfs, CHAIN)
    assert states(snapfs.json("status", "ws")) == {"web": "stopped", "db": "stopped"}
    with snapfs.start("up", "ws") as rival:
        first = snapfs.json("up", "ws")
        assert rival.wait(60) == 0
    assert states(first) == {"web": "running", "db": "running"} and len(live_runs(snapfs)) == 2
    again = snapfs.json("up", "ws")
    assert again["started"] == [] and again["services"] == first["services"]
    assert snapfs.json("down", "ws")["stopped"] == ["web", "db"]
    assert snapfs.text("cat", "ws", "home:stops") == "web\ndb\n"
    assert snapfs.json("down", "ws")["stopped"] == [] and live_runs(snapfs) == []
    assert snapfs.json("up", "ws", "db")["started"] == ["db"]
    assert snapfs.json("down", cwd=snapfs.top / "ws")["stopped"] == ["db"]
    assert snapfs.json("up", cwd=snapfs.top / "ws")["started"] == ["db", "web"]


def test_commands_take_a_services_name(snapfs):
    origin = project(snapfs, CHAIN)
    first = by_name(snapfs.json("up", "ws"))
    for words in (["ws", "web"], ["ws/web"], ["web"]):
        assert snapfs.text("logs", *words) == "serving\n"
    assert snapfs.text("status", "db", cwd=origin).split() == ["db", "running", first["db"]["run"]]
    assert 'did you mean "web"' in snapfs.error("logs", "wbe", cwd=origin)["message"]
    assert 'did you mean "db"' in snapfs.error("up", "ws", "bd")["message"]
    assert snapfs.text("__complete", "logs", "ws", "w") == "web\n"
    restarted = snapfs.json("restart", "ws", "db")
    assert (restarted["previous"], restarted["service"]) == (first["db"]["run"], "db")
    # db is now the younger, and must still be ready before web starts.
    rows = snapfs.json("restore", "ws", "ws@base", "--restart")["restarted"]
    assert [(row["service"], row["error"]) for row in rows] == [("db", None), ("web", None)]
    assert snapfs.error("restart", first["web"]["run"])["code"] == "busy"
    snapfs("kill", "web", cwd=origin)
    assert states(snapfs.json("status", "ws")) == {"web": "stopped", "db": "running"}
    assert snapfs.text("logs", "ws", "web") == "serving\n"
    snapfs("fork", "ws", "other")
    snapfs("up", "other", "db")
    assert "2 workspaces" in snapfs.error("kill", "db")["message"]


def test_up_replaces_only_what_changed_in_the_file(snapfs):
    origin = project(snapfs, f"services: {{a: {IDLE}, b: {IDLE}, c: {IDLE}}}")
    first = by_name(snapfs.json("up", ".", cwd=origin))
    changed = IDLE.replace("600", "601")
    write_files(origin, {"snapfs.yaml": f"services: {{a: {IDLE}, b: {changed}}}"})
    second = snapfs.json("up", ".", cwd=origin)
    assert second["started"] == ["b"] and by_name(second)["a"] == first["a"]
    assert len(live_runs(snapfs)) == 2


def test_the_set_up_runs_again_only_when_an_input_changes(snapfs):
    text = "setup: |\n  test ! -e broken\n  echo once >> ~/setups\ninputs: [lock, 'src/**/*.in']\n"
    project(snapfs, text, {"lock": "1", "src/a/b.in": "1"})

    def ran(workspace="ws", *options):
        return snapfs.json("up", workspace, *options)["setup"] is not None

    assert [ran(), ran(), ran("ws", "--setup")] == [True, False, True]
    assert "sh -c 'set -e" in snapfs.text("log", "ws") and "/tmp/." not in snapfs.text("log", "ws")
    snapfs("fork", "ws", "fork")
    snapfs.run("ws", "touch lock other src/a/c; cd src; mkdir node_modules; >node_modules/x.in")
    assert [ran(), ran("fork")] == [False, False]
    for path in ("lock", "src/a/b.in", "src/new.in"):
        snapfs("put", "ws", path, input="2")
        assert ran()
    snapfs("undo", "ws")
    snapfs("put", "ws", "broken")
    failure = snapfs.json("up", "ws", status=1)["failure"]
    assert failure["message"] == "the setup exited with status 1"
    snapfs.run("ws", "rm broken")
    assert [ran(), ran()] == [True, False]
    snapfs("restore", "ws", "ws@base")
    assert ran()


@pytest.mark.parametrize(
    "service, said",
    [
        ("command: seq 100; echo no disk >&2; exit 3, ready: 80", "bad exited with status 3"),
        ("command: echo no disk", "stay in the foreground"),
        ("command: echo no disk; sleep 600, ready: 80, ready_timeout: 200ms", "listens on port 80"),
        ("command: echo no disk; touch /run/a; sleep 600, ready: test -e /run/a && nope", "127"),
    ],
)
def test_a_service_that_fails_to_start_shows_the_end_of_its_log(snapfs, service, said):
    project(snapfs, f"services: {{bad: {{{service}}}, late: {{command: a, depends_on: bad}}}}")
    done = snapfs("up", "ws", status=1)
    errors = done.stderr.decode()
    assert "no disk\n" in errors and said in errors and "\n50\n" not in errors
    assert [line.split()[1] for line in done.stdout.splitlines()] == [b"failed", b"stopped"]
    assert live_runs(snapfs) == []


def test_restart_and_restore_say_when_a_service_does_not_come_back(snapfs):
    project(snapfs, "services: {a: {command: cat need && touch /run/a && sleep 600, "
                    "ready: rm /run/a}}")
    snapfs("put", "ws", "need")
    snapfs("up", "ws")
    for words in (["restore", "ws", "ws@base", "--restart"], ["restart", "ws", "a"]):
        errors = snapfs(*words, status=1).stderr.decode()
        assert "need: No such file" in errors and "a exited with status 1" in errors
    assert states(snapfs.json("status", "ws")) == {"a": "failed"}


@pytest.mark.parametrize(
    "line", ["up ws", "run ws --until-fail 2 true", "bisect ws", "explore ws --try true"]
)
def test_an_interruption_ends_the_set_up(snapfs, line):
    project(snapfs, "{setup: sleep 600, test: 'true'}")
    with snapfs.start(*line.split()) as process:
        wait_until(lambda: any("sleep 600" in run["command"] for run in snapfs.json("ps")["runs"]),
                   "the setup runs")
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) != 0
    wait_until(lambda: not live_runs(snapfs) and snapfs.names() == ["ws"], "all has ended")


def test_a_fork_gets_ports_of_its_own_and_keeps_them(snapfs):
    (port,) = free_ports(1)
    snapfs("trust", project(snapfs, WEB % f"{port}:3000"))
    with socket.create_server(("127.0.0.1", port)):
        error = snapfs.error("up", "ws")
    assert error["message"] == f"snapfs.yaml:1: port {port} of the host is taken"
    assert f"127.0.0.1:{port}->3000" in snapfs.text("up", "ws")
    snapfs("fork", "ws", "fork")
    snapfs("put", "fork", "page", input="second")

    def address():
        return by_name(snapfs.json("up", "fork"))["web"]["ports"]["3000"]

    own = address()
    assert (fetch(port), fetch(own)) == ("first", "second")
    snapfs("restore", "fork", "fork@base", "--restart")
    assert fetch(own) == "first"
    snapfs("daemon", "stop", "--force")
    assert address() == own
    snapfs("down", "fork")
    with socket.create_server(("127.0.0.1", own)):
        assert fetch(address()) == "first"


def test_up_imports_a_new_repository_and_its_services_get_each_save(snapfs):
    origin = snapfs.top / "app"
    write_files(origin, {"snapfs.yaml": WEB % "0:3000", "server.py": SERVER, "sub/page": ""})
    write_files(origin, {"page": ""})
    snapfs.sh("git init -q", origin)
    snapfs("trust", cwd=origin / "sub")
    port = by_name(snapfs.json("up", ".", cwd=origin / "sub"))["web"]["ports"]["3000"]
    write_files(origin, {"page": "saved"})
    wait_until(lambda: fetch(port) == "saved", "the service has the save")
    shutil.rmtree(origin)
    assert snapfs.json("down", "app")["stopped"] == ["web"]


def test_a_procfile_gives_the_services(snapfs):
    lines = ["\ufeff# ours", "release : echo $PORT > ~/released", "", "web:python3 server.py $PORT"]
    origin = snapfs.init(files={"Procfile": "\r\n".join(lines), "server.py": SERVER, "page": "hi"})
    untrusted = snapfs.json("up", "ws")
    assert states(untrusted) == {"release": "exited", "web": "running"}
    assert by_name(untrusted)["web"]["ports"] == {} and "snapfs trust" in untrusted["notices"][0]
    assert snapfs.text("cat", "ws", "home:released") == "5000\n"
    snapfs("trust", origin)
    assert fetch(by_name(snapfs.json("up", "ws"))["web"]["ports"]["5100"]) == "hi"


def test_the_set_up_and_the_services_run_in_an_image(snapfs):
    rootfs = build_rootfs(snapfs.top / "rootfs", "sleep")
    text = f"setup: echo done > /installed\nservices: {{a: {IDLE}}}"
    write_files(snapfs.top / "ws", {"snapfs.yaml": text})
    snapfs("init", "ws", "--image", f"rootfs:{rootfs}")
    assert states(snapfs.json("up", "ws")) == {"a": "running"}
    assert snapfs.text("cat", "ws", "root:installed") == "done\n"
    assert snapfs.json("up", "ws")["setup"] is None


def test_no_path_is_granted_that_the_repository_could_point_elsewhere(snapfs):
    origin = snapfs.init()
    (snapfs.home / "alias").symlink_to(origin)
    (snapfs.home / "inner").symlink_to("alias/data")
    for grant in ("ro: [data]", "ro: [~/alias/a/b]", "ro: [~/inner]", "device: [gpu]"):
        write_files(origin, {"snapfs.yaml": grant})
        assert "is in the project" in snapfs.error("trust", origin)["message"]
