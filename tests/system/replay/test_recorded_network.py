"""What a recorded run gets from outside, and its replay from the log."""

import http.server
import os
import platform
import ssl
import threading
from contextlib import contextmanager

import pytest

from programs import need
from small_internet import small_internet

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="recording needs x86-64")


class Counter(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        body = f"reply {self.server.requests} {self.path} {os.urandom(200_000).hex()}".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def counting(certificate=None):
    """A server on the loopback, which never gives the same reply twice."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Counter) as server:
        server.requests = 0
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def record(snapfs, server, script, *arguments, **options):
    port = server.server_port
    script = script.replace("PORT", str(port))
    run = snapfs.run("ws", script, "--record", f"--allow=localhost:{port}", *arguments, **options)
    assert run["recording"]["exact"] and run["stdout"].startswith("reply 1"), run
    return run["run"]


def assert_repeats(snapfs, run, **options):
    replay = snapfs.json("replay", run, status=None, **options)
    assert replay["identical"] and replay["network_replayed"], replay
    assert replay["recording"]["exact"], replay


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_replay_repeats_no_request_and_needs_no_server(snapfs, scheme):
    need("curl", "openssl")
    snapfs.sh(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key "
        "-subj /CN=localhost -out certificate 2>/dev/null; cat certificate >> key"
    )
    snapfs.init(files={"certificate": (snapfs.top / "certificate").read_text()})
    script = f"""
        curl -sS --cacert certificate {scheme}://localhost:PORT/direct
        curl -sS --cacert certificate --noproxy '' {scheme}://localhost:PORT/proxied
        python3 -c "if True:
            import ssl, urllib.request as r
            context = ssl.create_default_context(cafile='certificate')
            print(r.urlopen('{scheme}://localhost:PORT/python', context=context).read())"
    """
    with counting(snapfs.top / "key" if scheme == "https" else None) as server:
        run = record(snapfs, server, script)
        assert_repeats(snapfs, run)
        assert server.requests == 3
    assert_repeats(snapfs, run)


def test_replies_travel_only_with_secrets(snapfs, other):
    need("curl")
    snapfs.init()
    script = "curl -sS localhost:PORT | head -c 20; getent hosts x.invalid || echo $http_proxy"
    with counting() as server:
        run = record(snapfs, server, script)
        remote = snapfs.top / "remote"
        [left_out] = snapfs.json("push", run, remote, "--name=bare")["left_out"]
        assert left_out["kind"] == "replies"
        shown = other("replay", other.json("pull", remote, "bare")["run"], status=1)
        assert b"--with-secrets" in shown.stderr and not list(other.store.glob("logs/*.replies"))
        snapfs("push", run, remote, "--name=whole", "--with-secrets")
        assert_repeats(other, other.json("pull", remote, "whole")["run"])
        assert server.requests == 1


def test_a_replay_looks_up_no_name_and_reaches_no_host(snapfs):
    need("ip", "nsenter")
    script = """python3 -Sc "if True:
        import socket
        link = socket.create_connection(('db.site.test', 22))
        link.sendfile(open('file', 'rb'))
        link.shutdown(socket.SHUT_WR)
        print(link.getpeername(), link.makefile().read())"
    """
    with small_internet(snapfs) as log:
        snapfs.init(files={"file": "sent"})
        run = snapfs.run("ws", script, "--record", "--allow=*.site.test")
        asked = log.read_text()
        assert run["stdout"].endswith("sent\n") and "dns db.site.test" in asked
        assert_repeats(snapfs, run["run"])
        assert log.read_text() == asked


def test_a_secret_that_a_server_sends_back_is_not_kept(snapfs):
    need("curl")
    snapfs.init()
    env = {"TOKEN": "hunter2-hunter2"}
    with counting() as server:
        run = record(snapfs, server, "curl -sS localhost:PORT/$TOKEN", "--secret", "TOKEN", env=env)
    assert b"hunter2" not in (snapfs.store / f"logs/{run}.replies").read_bytes()
    assert_repeats(snapfs, run, env=env)


def test_the_runs_own_server_is_not_logged(snapfs):
    snapfs.init()
    script = """python3 -Sc "if True:
        import socket
        server = socket.create_server(('127.0.0.1', 0))
        socket.create_connection(server.getsockname()).send(b'own')
        print(server.accept()[0].recv(3))"
    """
    run = snapfs.run("ws", script, "--record", "--allow", "example.invalid")
    assert run["recording"]["exact"] and not list(snapfs.store.glob("logs/*.replies"))
    assert_repeats(snapfs, run["run"])


@pytest.mark.parametrize("option", [["--net", "host"], ["--publish", "0:3000"]])
def test_what_is_not_logged_is_said_at_once_and_is_not_exact(snapfs, option):
    snapfs.init()
    shown = snapfs.on_terminal("run", "ws", "--record", *option, "--", "echo", "first")
    assert shown.index("will not be exact") < shown.index("first")
    recording = snapfs.json("show", "r1")["recording"]
    assert not recording["exact"] and "network" in recording["uncontrolled"]


def test_files_on_which_the_replay_fails_are_not_called_fixed(snapfs):
    need("curl")
    snapfs.init(files={"check": "false"})
    with counting() as server:
        run = record(snapfs, server, "curl -s localhost:PORT | tee reply; sh check", status=1)
        snapfs("put", "ws", "check", input="! grep -q '^reply 2 ' reply")
        result = snapfs.json("replay", run, "--on", "ws", "--attempts", "7", status=1)
    assert (result["exit"], result["failures"], result["baseline_failures"]) == (1, 0, 7)
    assert result["verdict"] == "unsure" and "failed too" in result["doubt"]
