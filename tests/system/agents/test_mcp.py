"""The MCP server: its protocol, its calls side by side, and the bounds that the user sets."""

import json
import shlex
import shutil
import signal
import subprocess
import tomllib

import pytest

from examples import SOURCE, example
from harness import TIMEOUT, manifest, wait_until, write_files
from mcp_client import META, serving

CLIENTS = SOURCE / "tests/mcp"
VERSION = "io.modelcontextprotocol/protocolVersion"


def live_runs(snapfs):
    return [run["run"] for run in snapfs.json("ps")["runs"]]


def initialize(mcp, version):
    client = {"name": "test", "version": "1"}
    return mcp.request("initialize", protocolVersion=version, capabilities={}, clientInfo=client)


@pytest.mark.parametrize("form, flags", [("handshake", ["--allow-apply"]), ("discover", [])])
def test_an_official_client_repairs_a_project(snapfs, form, flags):
    assert (CLIENTS / "node_modules").is_dir(), "first run: npm ci --prefix tests/mcp"
    origin = shutil.copytree(SOURCE / "tools/sample/bookings", snapfs.top / "bookings")
    before = manifest(origin)
    command = ["node", str(CLIENTS / "main_job.mjs"), form, "snapfs", "mcp", ".", *flags]
    tools = json.loads(snapfs.sh(shlex.join(command), origin))["tools"]
    assert ("apply" in tools) == bool(flags)
    if not flags:
        assert manifest(origin) == before
        snapfs("apply", "work")
    snapfs.sh("python3 -B -m unittest", origin)


def documented_commands(origin):
    claude = shlex.split(example("docs/agents.md", "claude mcp add"))
    codex = tomllib.loads(example("docs/agents.md", "[mcp_servers.snapfs]"))["mcp_servers"]
    cursor = example("docs/agents.md", '"mcpServers"').replace("${workspaceFolder}", str(origin))
    yield claude[claude.index("--") + 1:]
    for server in (codex["snapfs"], json.loads(cursor)["mcpServers"]["snapfs"]):
        yield [server["command"], *server["args"]]
    yield shlex.split(example("docs/agents.md", "--allow-apply --"))


def test_the_documented_settings_serve_the_project(snapfs):
    origin = snapfs.top / "my app"
    write_files(origin, {"a": "one"})
    for command in documented_commands(origin):
        assert command[:2] == ["snapfs", "mcp"]
        with serving(snapfs, *command[2:], cwd=origin) as mcp:
            assert mcp("run", workspace="my-app", command="cat a")["stdout"] == "one"
    assert snapfs.names() == ["my-app"]


def test_the_manual_lists_every_tool(snapfs):
    with serving(snapfs, "--allow-apply") as mcp:
        tools = mcp.request("tools/list", _meta=META)["result"]["tools"]
    manual = (SOURCE / "docs/agents.md").read_text()
    assert [tool["name"] for tool in tools if f"`{tool['name']}`" not in manual] == []
    destructive = [tool["name"] for tool in tools if tool["annotations"]["destructiveHint"]]
    assert destructive == ["remove", "down", "kill", "apply"]
    assert not snapfs.store.exists()


@pytest.mark.parametrize(
    "asked, given",
    [(each, each) for each in ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")]
    + [("2026-07-28", "2025-11-25"), ("nonsense", "2025-11-25")],
)
def test_the_handshake_agrees_on_a_version(snapfs, asked, given):
    with serving(snapfs) as mcp:
        assert mcp.request("ping")["result"] == {}
        assert initialize(mcp, asked)["result"]["protocolVersion"] == given
        mcp.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        assert list(mcp.request("tools/list")["result"]) == ["tools"]
        assert list(mcp.request("tools/list", _meta={VERSION: given})["result"]) == ["tools"]
        assert mcp.request("resources/list")["error"]["code"] == -32601


def test_a_request_without_a_handshake_names_its_own_version(snapfs):
    with serving(snapfs) as mcp:
        for method in ("server/discover", "tools/list"):
            result = mcp.request(method, _meta=META)["result"]
            assert (result["resultType"], result["cacheScope"]) == ("complete", "private")
            assert result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] == "snapfs"
            error = mcp.request(method, _meta={**META, VERSION: "2099-01-01"})["error"]
            assert (error["code"], error["data"]["requested"]) == (-32022, "2099-01-01")
            assert "2026-07-28" in error["data"]["supported"]
            assert mcp.request(method)["error"]["code"] == -32602
            assert mcp.request(method, _meta={VERSION: "2026-07-28"})["error"]["code"] == -32602
        assert mcp.request("ping", _meta=META)["error"]["code"] == -32601


def test_a_bad_message_gets_an_error_and_the_server_goes_on(snapfs):
    call = '{"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": %s}'
    cases = [
        ("{", -32700),
        ('"\udcff"', -32700),
        ("[" * 5000, -32700),
        ("[]", -32600),
        ("17", -32600),
        ('{"id": 7, "method": "ping"}', -32600),
        ('{"jsonrpc": "2.0", "id": null, "method": "ping"}', -32600),
        (call % "[]", -32602),
        (call % '{"name": "run", "arguments": "ls"}', -32602),
        (call % '{"name": "apply"}', -32602),
        (" " * (64 << 20) + "{}", -32600),
    ]
    with serving(snapfs) as mcp:
        initialize(mcp, "2025-11-25")
        for line, code in cases:
            mcp.write(line.encode(errors="surrogateescape") + b"\n")
            assert mcp.receive()["error"]["code"] == code, line[:80]
        huge = {"name": "output", "arguments": {"run": "r1", "wait_seconds": 10**20}}
        assert "64 bits" in mcp.request("tools/call", **huge)["error"]["message"]
        mcp.cancel(99)
        mcp.send({"jsonrpc": "2.0", "id": 1, "result": {}})
        mcp.write(b'\n\r\n\xef\xbb\xbf{"jsonrpc": "2.0", "id": "\\ud83d", "method": "ping"}\r\n')
        assert mcp.receive() == {"jsonrpc": "2.0", "id": "\ufffd", "result": {}}


def test_a_batch_is_answered_as_one(snapfs):
    with serving(snapfs) as mcp:
        initialize(mcp, "2025-03-26")
        batch = [
            {"id": "a", "method": "tools/call", "params": {"name": "workspaces"}},
            {"method": "notifications/initialized"},
            {"id": "b", "method": "ping"},
        ]
        mcp.send([{"jsonrpc": "2.0", **message} for message in batch])
        assert sorted(reply["id"] for reply in mcp.receive() if "result" in reply) == ["a", "b"]


def test_requests_that_are_piped_in_are_answered(snapfs):
    snapfs.init()
    params = {"name": "workspaces", "_meta": META}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    result = json.loads(snapfs.text("mcp", input=request))["result"]
    assert result["structuredContent"]["workspaces"][0]["name"] == "ws"


@pytest.mark.threads
def test_long_calls_hold_up_no_other_and_are_cancelled_one_by_one(snapfs):
    snapfs.init(files={"a": "one"})
    with serving(snapfs) as mcp:
        service = mcp("run", workspace="ws", command="sleep 600", background=True)["run"]
        waiting = mcp.start("output", run=service, wait_seconds=600)
        endless = mcp.start("run", workspace="ws", command="sleep 600")
        exploring = mcp.start("explore", ref="ws", test="sleep 600", commands=["true"])
        gated = mcp.start("run", workspace="ws", command="until [ -e go ]; do sleep .02; done")
        wait_until(lambda: len(live_runs(snapfs)) == 4, "all have started")
        assert mcp("read", ref="ws", path="a")["content"] == "one"
        for number in (waiting, endless, exploring):
            mcp.cancel(number)
        wait_until(lambda: snapfs.names() == ["ws"] and len(live_runs(snapfs)) == 2, "they end")
        mcp("write", workspace="ws", path="go", content="")
        assert mcp.finish(gated)["exit"] == 0
        assert (mcp.close(), mcp.replies) == (b"", {})
    assert live_runs(snapfs) == [service]


@pytest.mark.parametrize("ending", ["input", "signal"])
def test_the_server_takes_its_runs_and_forks_with_it(snapfs, ending):
    snapfs.init()
    with serving(snapfs) as mcp:
        mcp.start("run", workspace="ws", command="sleep 600")
        mcp.start("explore", ref="ws", test="sleep 600", commands=["true"])
        wait_until(lambda: len(live_runs(snapfs)) == 2, "both have started")
        if ending == "signal":
            mcp.process.send_signal(signal.SIGTERM)
            mcp.process.wait(TIMEOUT)
    wait_until(lambda: not live_runs(snapfs), "the runs end")
    assert snapfs.names() == ["ws"]


def test_the_server_outlives_the_daemon(snapfs):
    snapfs.init(files={"a": "one"})
    with serving(snapfs) as mcp:
        endless = mcp.start("run", workspace="ws", command="sleep 600")
        wait_until(lambda: live_runs(snapfs), "it has started")
        snapfs.kill_daemon()
        assert mcp.finish(endless, failing=True)["error"]["code"] == "disconnected"
        assert mcp("run", workspace="ws", command="cat a")["stdout"] == "one"


def test_the_model_gets_what_the_flags_give_and_no_more(snapfs):
    snapfs.init()
    write_files(snapfs.top, {"shown/a": "yes", "hidden/a": "no"})
    script = f"cat {snapfs.top}/*/a; echo $GIVEN$KEPT"
    flags = ["--ro", "shown", "--env", "GIVEN", "--timeout", "5m"]
    with serving(snapfs, *flags, env={"GIVEN": "given", "KEPT": "kept"}) as mcp:
        assert mcp("run", workspace="ws", command=script)["stdout"] == "yesgiven\n"
        wider = {"ro": ["/"], "net": "host", "allow": ["localhost"], "env": ["KEPT"], "verb": "x"}
        wider |= {"nested": True, "device": ["/dev/fuse"]}
        for name, value in wider.items():
            error = mcp.error("run", workspace="ws", command="true", **{name: value})
            assert error["message"] == f'run has no argument "{name}"'
        for seconds in (301, 2**62):
            error = mcp.error("run", workspace="ws", command="true", timeout_seconds=seconds)
            assert (error["code"], error["message"]) == ("permission", "a run may take 5m at most")
        ended = mcp("run", workspace="ws", command="sleep 600", timeout_seconds=1)
        assert ended["reason"] == "timeout"
        for path in (f"{snapfs.top}/hidden/a", "../hidden/a"):
            assert "outside" in mcp.error("read", ref="ws", path=path)["message"]
            assert "outside" in mcp.error("write", workspace="ws", path=path, content="")["message"]


@pytest.mark.parametrize(
    "option", [("--ro", "/var"), ("--env", "KEPT"), ("--secret", "KEPT"), ("--net", "host"),
               ("--allow", "127.0.0.1:1,127.0.0.1:2"), ("--nested",), ("--device", "/dev/fuse")]
)
def test_a_run_that_the_user_gave_more_is_replayed_only_where_that_is_granted(snapfs, option):
    snapfs.init()
    env = {"KEPT": "kept-from-the-model"}
    run = snapfs.run("ws", "true", *option, env=env)["run"]
    with serving(snapfs, *option, env=env) as mcp:
        again = mcp("replay", run=run)["run"]
    with serving(snapfs, env=env) as mcp:
        for each in (run, again):
            error = mcp.error("replay", run=each, on="ws")
            assert error["code"] == "permission" and option[0] in error["message"]
        assert env["KEPT"] not in json.dumps(mcp("output", run=run))
        snapfs("config", "ws", *option)
        assert mcp("replay", run=run)["identical"] and mcp("replay", run=again)["identical"]


@pytest.mark.parametrize("limit", [("--timeout", "5m"), ("--disk", "1G")])
def test_a_replay_does_not_get_round_a_workspaces_default_limit(snapfs, limit):
    snapfs.init()
    snapfs("config", "ws", *limit)
    run = snapfs.run("ws", "true", limit[0], "0")["run"]
    with serving(snapfs) as mcp:
        assert limit[0] in mcp.error("replay", run=run, on="ws")["message"]
        assert mcp("replay", run=mcp("run", workspace="ws", command="true")["run"])["identical"]


def test_the_model_restarts_its_own_service_but_none_that_the_user_gave_more(snapfs):
    snapfs.init()
    write_files(snapfs.top, {"shown/a": ""})
    with serving(snapfs, "--ro", "./shown/", "--timeout", "20m") as mcp:
        mcp("run", workspace="ws", command="sleep 600", background=True)
        (own,) = mcp("restore", workspace="ws", ref="ws@base", restart=True)["restarted"]
        options = ["--detach", "--timeout", "20m", "--secret", "KEPT"]
        users = snapfs.run("ws", "sleep 600", *options, env={"KEPT": "kept-from-the-model"})
        mcp("write", workspace="ws", path="a", content="")
        for tool, arguments in (("restore", {"ref": "ws"}), ("undo", {})):
            error = mcp.error(tool, workspace="ws", restart=True, **arguments)
            assert error["code"] == "permission" and "--secret" in error["message"]
    assert sorted(live_runs(snapfs)) == [own["run"], users["run"]]


def test_a_server_for_one_directory_reaches_no_other_project(snapfs):
    snapfs.init("other", {"a": "private"})
    run = snapfs.run("other", "cat a")
    write_files(snapfs.top, {"sub/other/a": "mine"})
    with serving(snapfs, "sub/other/") as mcp:
        calls = [mcp.start("workspaces") for _ in range(4)]
        for number in calls:
            assert [each["name"] for each in mcp.finish(number)["workspaces"]] == ["other-2"]
        refusals = [
            mcp.error("run", workspace="other", command="true"),
            mcp.error("read", ref=run["after"], path="a"),
            mcp.error("fork", ref=f"{run['run']}@before", name="copy"),
            mcp.error("diff", ref="other-2", other="other@base"),
            mcp.error("output", run=run["run"]),
            mcp.error("list", ref="other@labl"),
        ]
        assert {error["code"] for error in refusals} == {"permission"}
        assert mcp.error("list", ref="othre")["message"] == 'no workspace "othre"'
        assert 'mean "other-2"' in mcp.error("list", ref="other2@base")["message"]
        assert "no label" in mcp.error("list", ref="other-2@labl")["message"]
        own = mcp("run", workspace="other-2", command="cat a", discard=True)
        assert mcp("output", run=own["run"])["stdout"] == "mine"
    assert snapfs.names() == ["other", "other-2"]


def test_the_home_is_not_imported_by_accident(snapfs):
    with serving(snapfs, ".", cwd=snapfs.home) as mcp:
        assert "your home directory" in mcp.error("workspaces")["message"]


@pytest.mark.parametrize(
    "arguments, words",
    [(["missing"], "not a directory"), (["--max-output", "1"], "1K"), (["--detach"], "--detach")],
)
def test_bad_flags_are_refused_at_once(snapfs, arguments, words):
    with snapfs.start("mcp", *arguments, stdin=subprocess.PIPE) as process:
        assert process.wait(TIMEOUT) == 2
        assert process.stdout.read() == b"" and words in process.stderr.read().decode()
