"""`snapfs serve` on a free port, and two ways to ask it: by hand, and through the official SDKs."""

import base64
import http.client
import json
import select
import struct
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from examples import SOURCE
from harness import TIMEOUT

CLIENTS = SOURCE / "tests/e2b"


def envelope(message):
    text = json.dumps(message).encode()
    return struct.pack(">BI", 0, len(text)) + text


def messages(stream):
    found = []
    while stream:
        end = 5 + struct.unpack(">I", stream[1:5])[0]
        found.append(json.loads(stream[5:end]))
        stream = stream[end:]
    return found


def token_of(sandbox):
    return {"E2b-Sandbox-Id": sandbox["sandboxID"], "X-Access-Token": sandbox["envdAccessToken"]}


class Server:
    def __init__(self, snapfs, process):
        assert select.select([process.stdout], [], [], TIMEOUT)[0], "the server is silent"
        told = json.loads(process.stdout.readline())
        self.snapfs, self.process, self.key = snapfs, process, told["api_key"]
        self.url, self.port = told["api_url"], urlsplit(told["api_url"]).port
        self.env = {f"E2B_{name.upper()}": value for name, value in told.items()}

    def ask(self, method, path, body=None, headers=None):
        """Gives the status and the body. Without `headers`, it sends the key."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        try:
            text = json.dumps(body) if isinstance(body, (dict, list)) else body
            headers = {"X-API-Key": self.key} if headers is None else headers
            connection.request(method, path, text, {"Content-Type": "application/json", **headers})
            reply = connection.getresponse()
            content = reply.read()
            is_json = reply.getheader("Content-Type") == "application/json"
            return reply.status, json.loads(content) if is_json else content
        finally:
            connection.close()

    def create(self, **fields):
        status, sandbox = self.ask("POST", "/sandboxes", fields)
        assert status == 201, sandbox
        return sandbox

    def start(self, sandbox, script, headers=None, **fields):
        """Gives the messages of a command's stream."""
        body = envelope({"process": {"cmd": "sh", "args": ["-c", script], **fields}})
        given = {"Content-Type": "application/connect+json", **token_of(sandbox), **(headers or {})}
        status, stream = self.ask("POST", "/process.Process/Start", body, given)
        assert status == 200, stream
        return messages(stream)

    def output(self, sandbox, script, **options):
        *events, end = self.start(sandbox, script, **options)
        assert end == {}
        pieces = [event["event"].get("data", {}).get("stdout", "") for event in events]
        return b"".join(map(base64.b64decode, pieces)).decode()

    def node(self, *arguments, input=None, env=None):
        """Runs Node with the SDKs, which know of no other address than this server's."""
        assert (CLIENTS / "node_modules").is_dir(), "first run: npm ci --prefix tests/e2b"
        if self.snapfs.sh("node -p process.features.require_module").strip() != "true":
            pytest.skip("E2B's SDKs need Node 20.19 or later; Debian 12 and Ubuntu 24.04 have 18")
        done = subprocess.run(
            ["node", *arguments],
            cwd=CLIENTS,
            env={**self.snapfs.env, **self.env, "E2B_DOMAIN": "localhost", **(env or {})},
            input=input,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
        return done.stdout

    def script(self, text, **options):
        return self.node("--input-type=module", input=text, **options)


@contextmanager
def serving(snapfs, *arguments, **options):
    with snapfs.start("serve", "--json", "--listen=127.0.0.1:0", *arguments, **options) as process:
        try:
            yield Server(snapfs, process)
        finally:
            process.terminate()
            errors = process.communicate(timeout=TIMEOUT)[1].decode()
        assert "Sanitizer" not in errors and "runtime error" not in errors, errors
        assert process.returncode in (0, -9), errors
