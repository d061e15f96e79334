"""A project's services, recorded with the run that uses them."""

import platform
import shutil

import pytest

from examples import SOURCE
from harness import wait_until
from programs import postgresql_programs
from pythons import store_of
from sandboxes import live_runs
from services import project, states

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="recording needs x86-64")

# It answers before it has stored what it was sent.
STORE = """if True:
    import os, signal, socket, sys, threading
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(open("stopped", "w").close()))
    server, stored = socket.create_server(("127.0.0.1", 3000)), [b"nothing"]
    def serve(client):
        sent = client.recv(99)
        client.sendall(stored[0] + b" " + os.environ["MODE"].encode())
        client.close()
        stored[0] = sent
    while True:
        threading.Thread(target=serve, args=(server.accept()[0],)).start()
"""
CLIENT = """if True:
    import os, socket, time
    def ask(text):
        with socket.create_connection(("127.0.0.1", 3000)) as client:
            client.sendall(text)
            return client.recv(99)
    ask(b"value")
    answer = ask(b"?")
    print(answer, time.time(), os.environ.get("MODE"))
"""
FILES = {"store.py": STORE, "client.py": CLIENT, "sub/file": ""}
PROJECT = """
    setup: echo once >> setup
    services:
      prepare: {command: test -f file && touch ../prepared, working_dir: sub}
      store:
        command: test -f prepared && exec python3 -S store.py
        environment: {MODE: test}
        depends_on: {prepare: {condition: service_completed_successfully}}
        ready: 3000
"""
RACY = 'python3 -S client.py | tee answer; grep -q value answer'


def assert_repeats(snapfs, run):
    replay = snapfs.json("replay", run, status=None)
    assert replay["identical"] and replay["recording"]["exact"], replay


def test_a_race_between_a_test_and_its_service_is_caught_and_repeats_after_a_pull(snapfs, other):
    project(snapfs, PROJECT, FILES)
    caught = snapfs.run("ws", RACY, "--until-fail", "200", status=1)
    assert caught["recording"]["exact"] and not caught["could_not_start"]
    assert caught["stdout"].startswith("b'nothing test'") and caught["stdout"].endswith("None\n")
    assert caught["recorded_services"] == ["prepare", "store"]
    assert_repeats(snapfs, caught["run"])
    snapfs("push", caught["run"], snapfs.top / "remote", "--name", "bug")
    assert_repeats(other, other.json("pull", snapfs.top / "remote", "bug")["run"])


def test_services_that_are_down_are_recorded_in_the_workspace_and_stopped_gently(snapfs):
    project(snapfs, PROJECT, FILES)
    run = snapfs.run("ws", "python3 -S client.py; kill -SEGV $$", "--record", status=139)
    assert (run["workspace"], run["reason"], run["stderr"]) == ("ws", "signal", "")
    assert snapfs.text("cat", "ws", "stopped") == "" and not live_runs(snapfs)
    assert_repeats(snapfs, run["run"])
    alone = snapfs.run("ws", "python3 -S client.py", "--record", "--no-services", status=1)
    assert "ConnectionRefused" in alone["stderr"]


def test_no_two_copies_of_a_service_share_a_workspace(snapfs):
    project(snapfs, PROJECT, FILES)
    with snapfs.running("ws", "echo; sleep 600", "--record"):
        assert "is being recorded" in snapfs.error("up", "ws")["message"]
    wait_until(lambda: not live_runs(snapfs), "the run ends")
    snapfs("up", "ws")
    shown = snapfs("run", "ws", "--record", "--", "true")
    assert b"services are up" in shown.stderr and snapfs.names() == ["ws"]
    passed = snapfs.run("ws", "echo kept > out", "--record")["run"]
    assert snapfs.text("cat", f"{passed}@after", "out") == "kept\n"
    failed = snapfs.run("ws", "python3 -S client.py > out; exit 3", "--record", status=3)
    assert "test" in snapfs.text("cat", failed["workspace"], "out")
    assert snapfs("cat", "ws", "out", status=None).returncode != 0
    assert states(snapfs.json("status", "ws"))["store"] == "running"
    assert_repeats(snapfs, failed["run"])


@pytest.mark.parametrize("service, words", [
    ("{command: echo no; exit 4, ready: 9}", "no\nsnapfs: the service db exited with status 4"),
    ("{command: sleep 600, ready: 9, ready_timeout: 100ms}", "db was not ready after 0.1 s"),
    ("{command: sleep 600, ready: nowhere}", "the ready command of db exited with status 127"),
])  # fmt: skip
def test_an_attempt_whose_service_fails_could_not_start(snapfs, service, words):
    project(snapfs, f"services: {{db: {service}}}")
    attempt = snapfs.run("ws", "echo ran", "--until-fail", "1", status=125)
    assert attempt["could_not_start"] and words in attempt["stderr"] and not attempt["stdout"]
    assert_repeats(snapfs, attempt["run"])


def test_bisect_calls_a_snapshot_bad_whose_recorded_service_fails(snapfs):
    project(snapfs, "services: {db: {command: test ! -e bad && sleep 600, ready: test ! -e bad}}")
    culprit = snapfs.run("ws", "touch bad")["after"]
    assert snapfs.json("bisect", "ws", "--test=true", "--until-fail=1")["first_bad"] == culprit


def test_a_recorded_services_output_is_kept_without_its_secret(snapfs):
    origin = project(
        snapfs, "services: {db: {command: echo $KEY; touch up; sleep 600, secret: [KEY], "
        "ready: test -e up}}"
    )
    snapfs.env["KEY"] = "hunter2-hunter2"
    assert snapfs.error("run", "ws", "--record", "true", status=125)["code"] == "untrusted"
    snapfs("trust", origin)
    run = snapfs.run("ws", "true", "--record")["run"]
    assert snapfs.text("logs", run, "db") == "[secret:KEY]\n"
    assert "no service" in snapfs.error("logs", run, "web")["message"]


def test_a_recorded_services_output_takes_bounded_memory(snapfs):
    project(snapfs, "services: {db: {command: head -c 9M /dev/zero; echo; echo end; touch up; "
                    "sleep 600, ready: test -e up}}")
    shrinks = "until [ $(du -sm /dev/shm | cut -f1) -le 5 ]; do sleep 0.05; done"
    run = snapfs.run("ws", shrinks, "--record", "--timeout", "50s")["run"]
    assert snapfs.text("logs", run, "db") == "end\n"


def test_an_attempt_whose_command_is_missing_could_not_start(snapfs):
    snapfs.init()
    attempt = snapfs.json("run", "ws", "--until-fail", "1", "--", "nowhere", status=127)
    assert attempt["could_not_start"]
    workspace = store_of(snapfs).workspace("ws")
    assert workspace.run(["nowhere"], until_fail=1).could_not_start
    assert not workspace.run(["false"], until_fail=1).could_not_start


def test_a_test_against_postgresql_repeats_while_the_workspace_has_its_own_up(snapfs):
    snapfs.env["PATH"] += ":" + postgresql_programs()
    origin = shutil.copytree(SOURCE / "tools/sample/shop", snapfs.top / "shop")
    snapfs("init", origin)
    snapfs("trust", origin)
    snapfs("up", "shop", "db")
    ask = "psql -Atc 'select name, now(), random(), pg_backend_pid() from customers'; exit 1"
    run = snapfs.run("shop", ask, "--record", status=1)
    assert run["recording"]["exact"] and run["stdout"].startswith("Ada|"), run
    assert "database system is shut down" in snapfs.text("logs", run["run"], "db")
    assert_repeats(snapfs, run["run"])


def test_a_replay_stops_waiting_for_services_when_its_client_goes(snapfs):
    project(snapfs, "services: {db: {command: sleep 600, ready: test ! -e hang, ready_timeout: 0}}")
    run = snapfs.run("ws", "true", "--record")["run"]
    snapfs("put", "ws", "hang")
    with snapfs.start("replay", run, "--on", "ws") as client:
        wait_until(lambda: live_runs(snapfs), "the service starts")
        client.kill()
    wait_until(lambda: not live_runs(snapfs) and snapfs.names() == ["ws"], "all is gone")


def test_a_service_becomes_ready_after_its_sibling_has_failed_up(snapfs):
    project(snapfs, "services: {a: {command: sleep 600, ready: test -e go}, b: {command: exit 1}}")
    assert states(snapfs.json("up", "ws", status=1)) == {"a": "starting", "b": "failed"}
    snapfs("put", "ws", "go")
    wait_until(lambda: states(snapfs.json("status", "ws"))["a"] == "running", "a is ready")
