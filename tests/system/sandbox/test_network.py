"""The proxy and published ports. All traffic goes to the tests' own servers, on loopback."""

import json
import os
import socket
import urllib.request
import zipfile

import pytest

from harness import write_files
from mcp_client import serving
from programs import need
from sandboxes import detach, live_runs, output, python, web_server

pytestmark = pytest.mark.privileges

SERVER = "exec python3 -u -m http.server"


@pytest.fixture(autouse=True)
def origin(snapfs):
    need("curl")
    return snapfs.init(files={"file": "inside\n"})


@pytest.fixture
def site(snapfs):
    write_files(snapfs.top, {"site/page": "outside\n"})
    with web_server(snapfs.top / "site") as (port, requests):
        yield port, requests


def verdicts(result):
    return [(each["host"], each["port"], each["verdict"]) for each in result["network"]]


def fetch(port, path="file"):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/{path}", timeout=60) as answer:
        return answer.read()


@pytest.mark.threads
@pytest.mark.parametrize("manner", ["", "--proxytunnel"], ids=["plain", "CONNECT"])
def test_an_allowed_host_is_reached_and_the_request_is_recorded(snapfs, site, manner):
    port, requests = site
    url = f"http://127.0.0.1:{port}/page"
    script = f"""curl -sS {manner} {url} '{url}?a=b'; head -c 3000000 /dev/urandom > /run/sent
        curl -sS {manner} -H Expect: --data-binary @/run/sent {url} | cmp - /run/sent"""
    result = snapfs.run("ws", script, "--allow", "127.0.0.1")
    assert result["stdout"] == "outside\n" * 2
    assert [path for path, _ in requests] == ["/page", "/page?a=b", "/page"]
    assert not any(name.startswith("Proxy") for _, headers in requests for name in headers)
    assert verdicts(snapfs.json("show", result["run"])) == [("127.0.0.1", port, "allowed")]
    assert result["network"][0]["count"] == 3


def test_runs_of_one_workspace_each_have_a_proxy_with_their_own_rules(snapfs, site):
    detach(snapfs, "echo up; sleep 600", "--allow", "127.0.0.1:1", until="up")
    script = f"curl -s 127.0.0.1:{site[0]}/page"
    assert output(snapfs, script, "--allow", f"127.0.0.1:{site[0]}") == "outside\n"


def test_the_user_is_told_which_host_was_denied(snapfs, site):
    port, requests = site
    script = f"curl -sf http://127.0.0.1:{port}/page || curl -s http://denied.invalid/"
    done = snapfs("run", "ws", "--allow", "127.0.0.1:1", "--", "sh", "-c", script)
    assert b"denied.invalid" in done.stdout and requests == []
    assert b"r1 was denied denied.invalid:80; --allow" in done.stderr
    assert f"denied 127.0.0.1:{port}".encode() in done.stderr


def test_a_name_that_leads_to_loopback_needs_its_address_allowed_too(snapfs, site):
    port, requests = site
    script = f"curl -s http://localhost:{port}/page"
    refused = snapfs.run("ws", script, "--allow", "localhost")
    assert verdicts(refused) == [("localhost", port, "private")] and requests == []
    assert output(snapfs, script, "--allow", f"LocalHost,127.0.0.1:{port}") == "outside\n"


def test_its_own_loopback_stays_direct_beside_an_allowed_port_of_the_hosts(snapfs, site):
    port, _ = site
    detach(snapfs, f"{SERVER} 80", until="Serving")
    script = f"curl -s localhost/file 127.0.0.1/file; curl -s --noproxy '*' 127.0.0.1:{port}/page"
    assert output(snapfs, script, "--allow", f"127.0.0.1:{port}") == "inside\ninside\noutside\n"


def test_what_is_no_proxy_request_gets_an_error_and_harms_nothing(snapfs, site):
    program = r"""
        import os, socket
        port = int(os.environ["http_proxy"].rsplit(":", 1)[1])
        idle = socket.create_connection(("127.0.0.1", port))
        for head in (b"GET / HTTP/1.1", b"CONNECT a HTTP/1.1", b"\xff", b"GET http://a@b/ HTTP/1.1",
                     b"GET ftp://a/ HTTP/1.1", b"CONNECT \x1b[2J:1 HTTP/1.1", b""):
            with socket.create_connection(("127.0.0.1", port)) as proxy:
                proxy.sendall(head + b"\r\n\r\n")
                print(proxy.recv(12).decode())"""
    result = python(snapfs, program, "--allow", "127.0.0.1:1")
    assert result["stdout"] == "HTTP/1.1 400\n" * 7 and result["network"] == []


def test_git_pip_and_npm_fetch_through_the_proxy(snapfs, site):
    need("git", "npm")
    port, _ = site
    top, url = snapfs.top / "site", f"http://127.0.0.1:{port}"
    package = {"name": "answer", "version": "1.0.0"}
    listed = {"1.0.0": {**package, "dist": {"tarball": f"{url}/answer.tgz"}}}
    index = {"name": "answer", "dist-tags": {"latest": "1.0.0"}, "versions": listed}
    write_files(top, {"package/package.json": json.dumps(package), "answer": json.dumps(index)})
    with zipfile.ZipFile(top / "answer-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("answer-1.dist-info/METADATA", "Name: answer\nVersion: 1\n")
        wheel.writestr("answer-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        wheel.writestr("answer-1.dist-info/RECORD", "")
    snapfs.sh("tar czf answer.tgz package; git init -q; git add page; git commit -qm first", top)
    snapfs.sh("git update-server-info", top)
    script = f"""git clone -q {url}/.git clone; echo {{}} > package.json
        PYTHONPATH=$(echo /usr/share/python-wheels/pip-*.whl) python3 -m pip install -q \
            --disable-pip-version-check --target lib --no-index --find-links {url}/ answer
        npm install --registry {url} --no-audit --no-fund --no-update-notifier answer
        ls clone/page lib/answer-1.dist-info/METADATA node_modules/answer/package.json"""
    result = snapfs.run("ws", script, "--allow", "127.0.0.1")
    assert verdicts(result) == [("127.0.0.1", port, "allowed")]


def test_net_host_reaches_the_hosts_loopback_and_lends_it_to_no_other_run(snapfs, site):
    script = f"curl -s 127.0.0.1:{site[0]}/page"
    detach(snapfs, f"{script}; sleep 600", "--net", "host", until="outside")
    assert snapfs.run("ws", script, status=7)["stdout"] == ""


def test_net_none_takes_away_what_config_has_opened(snapfs):
    snapfs("config", "ws", "--allow", "127.0.0.1", "--publish", "0:8000")
    shown = "echo ${http_proxy:+proxy}"
    assert snapfs.run("ws", shown)["stdout"] == "proxy\n"
    assert snapfs.run("ws", shown, "--net", "none")["stdout"] == "\n"
    assert "127.0.0.1" not in snapfs.text("config", "ws", "--net", "none", "--allow", "localhost")


@pytest.mark.threads
def test_two_forks_serve_on_one_port_and_each_is_published(snapfs):
    snapfs("fork", "ws", "other")
    large = os.urandom(3 << 20)
    snapfs("put", "other", "file", input=large)
    for name, address in ("ws", "127.0.0.1"), ("other", "localhost"):
        detach(snapfs, f"{SERVER} -b {address} 3000", "-p", "0:3000", name=name, until="Serving")
    ports = [row["published"][0]["host_port"] for row in snapfs.json("ps")["runs"]]
    assert [fetch(port) for port in ports] == [b"inside\n", large]
    assert f"127.0.0.1:{ports[0]}->3000" in snapfs.text("ps")
    snapfs("stop", "ws")
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", ports[0])) != 0


def test_a_host_port_that_is_taken_is_refused_with_the_cure(snapfs, site):
    error = snapfs.error("run", "ws", "--publish", f"{site[0]}:80", "--", "true", status=125)
    assert error["code"] == "busy" and "--publish 0:80" in error["hint"]
    assert [entry["kind"] for entry in snapfs.json("log")["entries"] if "run" in entry] == []


def test_what_a_server_sent_arrives_though_its_run_has_ended(snapfs):
    program = """import socket
server = socket.create_server(("127.0.0.1", 3000)); print("up", flush=True)
server.accept()[0].sendall(bytes(6000000))"""
    snapfs("put", "ws", "server.py", input=program)
    run = detach(snapfs, "python3 server.py", "-p", "0:3000", until="up")
    port, received = snapfs.json("show", run)["published"][0]["host_port"], 0
    with socket.create_connection(("127.0.0.1", port), 60) as client:
        while live_runs(snapfs):
            received += len(client.recv(1 << 16))
        received += len(client.makefile("rb").read())
    assert received == 6000000


LOOK_UP = "curl -s http://nowhere.invalid/"  # only ever in a private network, which has no route


def test_a_run_that_fails_for_want_of_a_network_is_told_so(snapfs):
    unnamed = ["run", "ws", "--", "curl", "-s", "http://192.0.2.1/"]
    shown = snapfs.on_terminal(*unnamed, status=7)
    assert "off by default; --allow HOST" in shown and "--net host" in shown
    assert snapfs(*unnamed, status=7).stderr == b""
    with serving(snapfs) as mcp:
        result = mcp("run", workspace="ws", command=LOOK_UP)
    assert result["wanted_network"] and "--allow nowhere.invalid" in result["hint"]


def test_no_other_failure_is_blamed_on_the_network(snapfs):
    detach(snapfs, "echo up; sleep 600", until="up")  # so that all have one network
    assert snapfs.run("ws", LOOK_UP, status=6)["wanted_network"]
    assert not snapfs.run("ws", f"{LOOK_UP} || true")["wanted_network"]
    assert not snapfs.run("ws", "curl -s localhost:1", status=7)["wanted_network"]


def test_a_name_is_unknown_for_good_so_that_nothing_waits_to_try_again(snapfs):
    script = "python3 -c 'import socket; socket.getaddrinfo(\"nowhere.invalid\", 80)'"
    assert f"[Errno {socket.EAI_NONAME}]" in snapfs.run("ws", script, status=1)["stderr"]
