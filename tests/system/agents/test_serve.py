"""What `snapfs serve` refuses, and what it keeps. Its clients here are written by hand."""

import base64
import gzip
import http.client
import json
import socket
import ssl
import stat

import pytest

from harness import wait_until
from images import build_rootfs
from programs import need
from serving import envelope, messages, serving, token_of

LIST = "/process.Process/List"
FILES = "/filesystem.Filesystem/"


@pytest.fixture
def server(snapfs):
    with serving(snapfs) as found:
        yield found


def test_only_the_key_or_the_sandboxs_own_token_is_taken(snapfs, server):
    one, two = server.create(secure=False), server.create()
    assert stat.S_IMODE((snapfs.store / "serve/key").stat().st_mode) == 0o600
    for headers in [{}, {"X-API-Key": server.key[:-1]}, {"X-API-Key": one["envdAccessToken"]}]:
        assert server.ask("GET", "/v2/sandboxes", None, headers)[0] == 401
    assert server.ask("POST", LIST, {}, token_of(one)) == (200, {"processes": []})
    for headers in [
        {"E2b-Sandbox-Id": one["sandboxID"]},
        {**token_of(one), "E2b-Sandbox-Id": two["sandboxID"]},
        {**token_of(one), "Host": f"49983-{two['sandboxID']}.localhost"},
        {"Host": f"80-{two['sandboxID']}.{one['domain']}"},
    ]:
        assert server.ask("POST", LIST, {}, headers)[0] == 401
    assert server.ask("GET", f"/sandboxes/{two['sandboxID']}", None, token_of(one))[0] == 404
    assert one["envdAccessToken"] not in json.dumps(server.ask("GET", "/v2/sandboxes"))


def test_the_traffic_token_opens_ports_and_runs_no_code(server):
    sandbox = server.create()
    token = sandbox["trafficAccessToken"]
    for port, method, path, status in [
        (80, "GET", "/", 502),
        (49999, "GET", "/contexts", 200),
        (49999, "POST", "/execute", 401),
        (49983, "POST", LIST, 401),
        (49983, "GET", "/files?path=.profile", 401),
    ]:
        headers = {"E2b-Sandbox-Id": sandbox["sandboxID"], "E2b-Sandbox-Port": str(port)}
        headers |= {"E2B-Traffic-Access-Token": token, "X-Access-Token": token}
        assert server.ask(method, path, None, headers)[0] == status, path


def test_a_web_page_is_refused_even_with_the_key(server):
    for name, value, status in [
        ("Origin", "http://localhost:3000", 403),
        ("Origin", "null", 403),
        ("Host", "page.invalid", 403),
        ("Host", "localhost.page.invalid:80", 403),
        ("Host", "127.0.0.1.page.invalid", 403),
        ("Host", "notlocalhost", 403),
        ("Host", "localhost:1", 200),
        ("Host", "[::1]:1", 200),
    ]:
        headers = {"X-API-Key": server.key, name: value}
        assert server.ask("GET", "/sandboxes", None, headers)[0] == status, value


def test_bad_requests_get_errors_of_the_shape_that_the_sdks_read(snapfs, server):
    sandbox = server.create()
    for method, path, body, status, words in [
        ("POST", "/v3/templates", {}, 404, "not support POST /v3/templates"),
        ("POST", "/sandboxes", "{", 400, "malformed"),
        ("POST", "/sandboxes", [], 400, "malformed"),
        ("POST", "/sandboxes", {"timeout": "soon"}, 400, "malformed"),
        ("POST", "/sandboxes", {"metadata": {"a": 1}}, 400, "strings"),
        ("POST", "/sandboxes", {"envVars": {"A=B": ""}}, 400, "A=B"),
        ("POST", "/sandboxes", {"templateID": "none"}, 404, "none"),
        ("POST", "/sandboxes", {"autoResume": {"enabled": True}}, 400, "not its memory"),
        ("POST", "/sandboxes", {"volumeMounts": [{}]}, 501, "volumeMounts"),
        ("POST", "/sandboxes", " " * (9 << 20), 413, "bytes"),
        ("GET", "/v2/sandboxes?limit=-1", None, 400, "limit"),
        ("GET", "/v2/sandboxes?startedAfter=today", None, 400, "time"),
    ]:
        got, error = server.ask(method, path, body)
        assert (got, error["code"]) == (status, status) and words in error["message"], error
    unary, stream = token_of(sandbox), {"Content-Type": "application/connect+json"}
    assert server.ask("POST", "/process.Process/Fly", {}, unary)[1]["code"] == "unimplemented"
    assert server.ask("POST", LIST, "{", unary)[1]["code"] == "invalid_argument"
    for body in [b"", b"\0\xff\xff\xff\xff{}", envelope({}), envelope({"process": {"cmd": 1}})]:
        status, reply = server.ask("POST", "/process.Process/Start", body, unary | stream)
        assert status == 200 and messages(reply)[0]["error"]["code"] == "invalid_argument"
    form = {"Content-Type": "multipart/form-data; boundary=cut"}
    part = '--cut\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\nhalf'
    assert server.ask("POST", "/files", part, unary | form)[0] == 400
    assert server.ask("POST", "/files?path=a", "x", unary | {"Content-Encoding": "gzip"})[0] == 400
    assert server.ask("GET", "/sandboxes", None, {"X-Long": "x" * 66_000})[0] == 431
    assert sorted(snapfs.names()) == ["e2b-base", sandbox["sandboxID"]]


@pytest.fixture
def probe():
    """A script that says whether it reaches a server of the test's, on the host's loopback."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"bash -c ': </dev/tcp/127.0.0.1/{listener.getsockname()[1]}' && echo reached"


def test_a_request_gets_nothing_that_the_server_was_not_given(snapfs, probe):
    origin = snapfs.init("app", {"file": "of the project\n"})
    (snapfs.top / "private").write_text("private")
    snapfs("config", "app", "--net=host", "--ro", snapfs.top / "private", "--env=HIDDEN")
    with serving(snapfs, "--max-sandboxes=2", "--timeout=1s", env={"HIDDEN": "value"}) as server:
        sandbox = server.create(templateID="app", allow_internet_access=True)
        script = f"{probe}; cat file ../private; echo $HIDDEN $PWD"
        assert server.output(sandbox, script) == f"of the project\n{origin}\n"
        watcher = server.ask("POST", FILES + "CreateWatcher", {}, token_of(sandbox))[1]
        end = server.start(sandbox, "sleep 600", {"Connect-Timeout-Ms": "600000"})[-1]
        assert end["error"]["code"] == "deadline_exceeded"
        assert server.ask("POST", FILES + "GetWatcherEvents", watcher, token_of(sandbox))[0] == 200
        for fields, status in [
            ({"templateID": f"rootfs:{origin}"}, 403),
            ({"templateID": "app.origin"}, 400),
            ({"templateID": "."}, 400),
            ({"network": {"allowOut": ["127.0.0.1"]}}, 403),
            ({}, 201),
            ({}, 429),
        ]:
            assert server.ask("POST", "/sandboxes", fields)[0] == status, fields
        server.output(sandbox, "echo fixed >file")
        snapfs("apply", sandbox["sandboxID"])
        assert (origin / "file").read_text() == "fixed\n"


def test_a_request_can_give_up_the_servers_network(snapfs, probe):
    with serving(snapfs, "--net=host", "--env=GIVEN", env={"GIVEN": "a", "OTHER": "b"}) as server:
        assert server.output(server.create(), f"{probe} $GIVEN $OTHER") == "reached a\n"
        assert server.output(server.create(allow_internet_access=False), probe) == ""
        assert server.output(server.create(network={"denyOut": ["0.0.0.0/0"]}), probe) == ""
        assert server.ask("POST", "/sandboxes", {"network": {"denyOut": ["127.0.0.1"]}})[0] == 501


def test_an_image_is_a_template_with_its_users(snapfs):
    build_rootfs(snapfs.top / "root")
    snapfs.init("app")
    with serving(snapfs, "--template=rootfs:root") as server:
        assert server.ask("POST", "/sandboxes", {"templateID": "app"})[0] == 404
        sandbox = server.create()
        assert server.ask("POST", "/files?path=/etc/new", "text", token_of(sandbox))[0] == 200
        for user, expected in [("root", "root"), ("user", "root"), ("app", "app")]:
            headers = {"Authorization": "Basic " + base64.b64encode(f"{user}:".encode()).decode()}
            script = "cat /etc/new; id -un"
            assert server.output(sandbox, script, headers=headers) == f"text{expected}\n"


def test_a_restart_keeps_files_and_tokens_and_removes_what_has_expired(snapfs):
    with serving(snapfs) as server:
        assert "another snapfs serve" in snapfs.error("serve", "--listen=127.0.0.1:0")["message"]
        kept, gone = server.create(envVars={"V": "kept"}), server.create()
        paused = server.create(autoPause=True, timeout=1)
        server.output(kept, "echo $V >file")
        server.ask("POST", f"/sandboxes/{gone['sandboxID']}/timeout", {"timeout": 1})
        server.process.kill()
    with serving(snapfs) as server:
        assert server.output(kept, "cat file; echo $V; sleep 600 >&- 2>&- &") == "kept\nkept\n"
        wait_until(lambda: gone["sandboxID"] not in snapfs.names(), "it is removed")
        wait_until(lambda: len(server.ask("GET", "/sandboxes")[1]) == 1, "the other is paused")
        states = {one["sandboxID"]: one["state"] for one in server.ask("GET", "/v2/sandboxes")[1]}
        assert states == {kept["sandboxID"]: "running", paused["sandboxID"]: "paused"}
        assert snapfs.json("ps")["runs"]
    assert snapfs.json("ps")["runs"] == []


def test_reading_files_leaves_no_step_and_a_polled_watcher_sees_a_write(snapfs, server):
    sandbox = server.create()

    def call(name, **fields):
        return server.ask("POST", FILES + name, fields, token_of(sandbox))[1]

    assert call("Stat", path="none")["code"] == "not_found"
    assert server.ask("GET", "/files?path=/etc/passwd", None, token_of(sandbox))[0] == 200
    steps = snapfs.json("log", sandbox["sandboxID"])["entries"]
    assert [step["kind"] for step in steps] == ["fork"]
    assert list((snapfs.store / "logs").iterdir()) == []
    watcher = call("CreateWatcher", path=".")
    call("MakeDir", path="new")
    made = {"name": "new", "type": "EVENT_TYPE_CREATE"}
    wait_until(lambda: made in call("GetWatcherEvents", **watcher)["events"], "it is seen")
    assert call("RemoveWatcher", **watcher) == {}
    assert call("GetWatcherEvents", **watcher)["code"] == "not_found"


@pytest.mark.parametrize("size", [100_000, 3 << 20])
def test_an_upload_that_is_cut_off_leaves_the_old_content(snapfs, server, size):
    sandbox = server.create()
    server.output(sandbox, "printf old >file; ln file link")
    headers, body = {"Content-Encoding": "gzip", **token_of(sandbox)}, gzip.compress(b"x" * size)
    for sent, status, content in [(body[:-4], 400, b"old"), (body, 200, b"x" * size)]:
        assert server.ask("POST", "/files?path=file", sent, headers)[0] == status
        wait_until(lambda: not snapfs.json("ps")["runs"], "the upload has ended")
        assert server.ask("GET", "/files?path=link", None, token_of(sandbox)) == (200, content)
    assert server.output(sandbox, "ls -A /tmp") == "workspace\n"


def test_a_sandbox_whose_workspace_is_removed_is_gone(snapfs, server):
    asked, read, run = (server.create() for _ in range(3))
    snapfs("rm", "--force", *(one["sandboxID"] for one in (asked, read, run)))
    assert server.ask("GET", "/health", None, token_of(asked))[0] == 502
    assert server.ask("POST", FILES + "Stat", {}, token_of(read))[1]["code"] == "unavailable"
    assert server.start(run, "true")[-1]["error"]["code"] == "unavailable"
    assert server.ask("GET", "/sandboxes") == (200, [])


def test_commands_that_have_ended_leave_room_for_more(server, long):
    if not long:
        pytest.skip("it starts 260 runs")
    sandbox = server.create()
    for number in range(260):
        assert server.output(sandbox, f"echo {number}") == f"{number}\n"


def test_slow_clients_hold_up_nobody_else(server):
    sandbox = server.create()
    headers = {"Content-Type": "application/connect+json", **token_of(sandbox)}
    silent = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(50)]
    for connection in silent:
        connection.sendall(b"GET /sandboxes HTTP/1.1\r\nHost: local")
    writer, reader = (http.client.HTTPConnection("127.0.0.1", server.port) for _ in range(2))
    writer.request("POST", "/files?path=half", "x", {"Content-Length": "9", **token_of(sandbox)})
    endless = envelope({"process": {"cmd": "yes"}, "tag": "endless"})
    reader.request("POST", "/process.Process/Start", endless, headers)
    assert reader.getresponse().read(100_000)
    assert server.output(sandbox, "echo served") == "served\n"
    brief = {**headers, "Connect-Timeout-Ms": "50"}
    follow = envelope({"process": {"tag": "endless"}})
    stream = server.ask("POST", "/process.Process/Connect", follow, brief)[1]
    assert messages(stream)[-1]["error"]["code"] == "deadline_exceeded"
    signal = {"process": {"tag": "endless"}, "signal": "SIGNAL_SIGTERM"}
    assert server.ask("POST", "/process.Process/SendSignal", signal, token_of(sandbox))[0] == 200
    assert server.ask("DELETE", f"/sandboxes/{sandbox['sandboxID']}")[0] == 204
    for connection in [*silent, writer, reader]:
        connection.close()


def test_another_address_needs_tls(snapfs):
    need("openssl")
    for arguments, words in [
        (["--listen=0.0.0.0:0"], "needs TLS"),
        (["--listen=8080"], "not an address"),
        (["--tls-cert=certificate"], "used together"),
        (["--publish=80"], "cannot be used with serve"),
        (["--listen=127.0.0.1:0", "--memory=lots"], "lots"),
        (["--listen=127.0.0.1:0", "--template=none"], "none"),
    ]:
        assert words in snapfs.error("serve", *arguments)["message"]
    snapfs.sh(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key"
        " -out certificate -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    trust = ssl.create_default_context(cafile=snapfs.top / "certificate")
    with serving(snapfs, "--tls-cert=certificate", "--tls-key=key") as server:
        connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=trust)
        connection.request("GET", "/sandboxes", headers={"X-API-Key": server.key})
        assert server.url.startswith("https:") and connection.getresponse().read() == b"[]"
