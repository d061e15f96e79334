"""Whole environments: forks of them, tests in them, and the other clients."""

import json
import os
import platform
import re
import shutil

import pytest

from examples import SOURCE, adapted, example
from harness import wait_until, write_files
from mcp_client import META, serving
from programs import postgresql_programs
from pythons import api, store_of
from remotes import free_ports
from sandboxes import live_runs
from services import by_name, fetch, project, states

ASKS = """
    test: python3 -S ask.py
    protect: [ask.py]
    services:
      web:
        command: echo noise > noise; python3 -S server.py 3000
        environment: {MODE: test}
        ports: ["0:3000"]
        ready: 3000
"""
ASK = {"sub/file": "", "ask.py": """if True:
    import socket
    client = socket.create_connection(("127.0.0.1", 3000))
    client.send(b"GET")
    assert client.makefile().read().endswith("right\\n")
"""}


def test_a_web_application_with_postgresql_is_forked_rolled_back_and_explored(snapfs):
    snapfs.env["PATH"] += ":" + postgresql_programs()
    origin = shutil.copytree(SOURCE / "tools/sample/shop", snapfs.top / "shop")
    snapfs("init", origin)
    snapfs("trust", origin)
    first = by_name(snapfs.json("up", "shop"))["web"]["ports"]["8000"]
    snapfs.run("shop", "psql -c 'alter table customers add since int default 1843'")
    customers = [{"id": 1, "name": "Ada", "since": 1843}, {"id": 2, "name": "Grace", "since": 1843}]

    snapfs("fork", "shop", "trial")
    copy = snapfs.json("up", "trial")
    second = by_name(copy)["web"]["ports"]["8000"]
    assert copy["setup"] is None and second != first and json.loads(fetch(second)) == customers

    snapfs.snapshot("trial", "good")
    snapfs.run("trial", "psql -f migration.sql")
    assert "Ada" not in fetch(second) and json.loads(fetch(first)) == customers
    snapfs("restore", "trial", "trial@good", "--restart")
    assert json.loads(fetch(second)) == customers

    fixes = ["customers add full_name text", "customers rename name to full_name", "typo add a int"]
    tries = [f"--try=echo 'alter table {fix}' > migration.sql" for fix in fixes]
    result = snapfs.json("explore", "trial", *tries)
    lost, right, wrong = result["candidates"]
    assert result["winner"] == right["workspace"]
    assert lost["reason"] == "the names are [None, None]" and '"typo" does not' in wrong["reason"]
    assert json.loads(fetch(second)) == customers and len(live_runs(snapfs)) == 4
    snapfs("apply", result["winner"])
    assert "rename" in (origin / "migration.sql").read_text()


def test_the_manuals_project(snapfs):
    snapfs.env["PATH"] += ":" + postgresql_programs()
    (port,) = free_ports(1)
    text = example("docs/services.md", "depends_on: [db]")
    text = adapted(text, {"[3000]": f"['{port}:3000']", "initdb": "initdb -N --locale=C"})
    write_files(snapfs.top / "app", {"snapfs.yaml": text, "requirements.txt": ""})
    script = "git init -q\n" + example("docs/services.md", "snapfs trust")
    said = snapfs.sh(script, snapfs.top / "app")
    assert said.count("->3000") == 2 and "requirements.txt" in fetch(port)


def test_explore_takes_the_files_test_and_gives_each_candidate_its_services(snapfs):
    origin = project(snapfs, ASKS, ASK)
    tries = ["echo right > ../page", ": > ../ask.py",
             r"""echo 'import os; os.write(2, b"caf\xe9"); os._exit(1)' > ../server.py"""]
    result = snapfs.json("explore", ".", *(f"--try={each}" for each in tries), cwd=origin / "sub")
    right, cheat, broken = result["candidates"]
    assert [row["passed"] for row in result["candidates"]] == [True, False, False]
    assert (right["insertions"], right["deletions"], cheat["protected"]) == (1, 1, 1)
    assert broken["reason"] == "web exited with status 1: caf\ufffd"
    assert live_runs(snapfs) == []
    assert [row["path"] for row in snapfs.json("diff", result["winner"])["changes"]] == ["page"]
    assert "-right\n+first" in snapfs.text("diff", right["workspace"], cheat["workspace"])
    table = snapfs.text("explore", "ws", "--no-services", "--test=! ls noise", "--try=seq 3 > a")
    assert " +3 -0 " in table


def test_bisect_starts_each_snapshots_services(snapfs):
    project(snapfs, ASKS, {**ASK, "page": "right\n"})
    snapfs.run("ws", "touch a")
    culprit = snapfs.run("ws", "echo broken > server.py")["after"]
    snapfs.run("ws", "touch b")
    result = snapfs.json("bisect", "ws")
    assert result["first_bad"] == culprit
    named = re.search(r"web exited with status 1 \((r\d+)\)", result["tested"][-1]["reason"])
    assert named and "NameError" in snapfs("logs", named[1]).stderr.decode()
    assert snapfs.names() == ["ws"] and live_runs(snapfs) == []


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is recorded")
def test_each_attempt_of_until_fail_and_its_replay_have_services(snapfs):
    project(snapfs, ASKS, ASK)
    failed = snapfs.run("ws", "python3 -S ask.py", "--until-fail=1", status=1)
    assert "AssertionError" in failed["stderr"] and live_runs(snapfs) == []
    assert snapfs.json("replay", failed["run"])["identical"]
    alone = snapfs.run("ws", "python3 -S ask.py", "--until-fail=1", "--no-services", status=1)
    assert "ConnectionRefusedError" in alone["stderr"]
    result = snapfs.json("explore", "ws", "--until-fail=2", "--try=echo right > page")
    assert result["winner"] and live_runs(snapfs) == []


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="attempts overlap only on two CPUs")
def test_an_attempt_goes_on_while_the_next_one_is_set_up(snapfs):
    gate = snapfs.top / "gates" / "gate"
    gate.parent.mkdir()
    os.mkfifo(gate)
    project(snapfs, f"setup: read word < {gate}")
    words = ["--ro", gate.parent, "--", "sh", "-c", "head -c 2000000 /dev/zero; echo finished"]
    with open(gate, "r+b", 0) as go, snapfs.start("run", "ws", "--until-fail=2", *words) as search:
        go.write(b"\n")
        try:
            wait_until(lambda: b"finished" in snapfs("logs", "r2", status=None).stdout,
                       "the first attempt has printed all")
        finally:
            go.write(b"\n")
        assert search.wait(60) == 0


def test_python_brings_an_environment_up(snapfs):
    origin = project(snapfs, ASKS, ASK)
    store = store_of(snapfs)
    app = store.workspace("ws")
    with pytest.raises(api.UntrustedError):
        app.up()
    assert store.trust(origin) == ["web: --publish 0:3000"]
    web = app.up()["web"]
    assert (web.state, fetch(web.ports[3000])) == ("running", "first")
    assert app.service("web").restart().ports == web.ports
    assert app.explore(["echo right > page"]).winner.insertions == 1
    app.down()
    app.files.write("server.py", "raise SystemExit('no luck')")
    with pytest.raises(api.ServiceError) as caught:
        app.up("web")
    assert caught.value.__notes__ == ["no luck"] and caught.value.result["web"].state == "failed"


def test_a_model_brings_an_environment_up_and_cannot_trust(snapfs):
    origin = project(snapfs, ASKS, ASK)
    with serving(snapfs, origin) as model:
        tools = model.request("tools/list", _meta=META)["result"]["tools"]
        assert "trust" not in [tool["name"] for tool in tools]
        model("fork", ref="ws", name="mine")
        assert "only the user" in model.error("up", workspace="mine")["hint"]
        snapfs("trust", origin)
        assert states(model("up", workspace="mine")) == {"web": "running"}
        assert model("output", run="mine/web")["reason"] == "running"
        (row,) = model("restore", workspace="mine", ref="mine@base", restart=True)["restarted"]
        assert row["run"]
        assert model("explore", ref="mine", commands=["echo right > page"])["winner"]
        assert model("down", workspace="mine")["stopped"] == ["web"]
        snapfs("up", "mine", "--secret", "USER")
        error = model.error("restore", workspace="mine", ref="mine@base", restart=True)
        assert "--secret" in error["message"]
