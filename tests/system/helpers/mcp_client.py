"""A bare MCP client, for the messages that the official ones would not send."""

import itertools
import json
import os
import select
import subprocess
from contextlib import contextmanager

from harness import TIMEOUT

META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


class Client:
    def __init__(self, process):
        self.process = process
        self.ids = itertools.count(1)
        self.unread = b""
        self.replies = {}

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, message):
        self.write(json.dumps(message).encode() + b"\n")

    def receive(self):
        while b"\n" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "the server is silent"
            data = os.read(self.process.stdout.fileno(), 1 << 20)
            assert data, self.process.stderr.read()
            self.unread += data
        line, self.unread = self.unread.split(b"\n", 1)
        return json.loads(line)

    def post(self, method, params):
        number = next(self.ids)
        self.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        return number

    def reply_to(self, number):
        while number not in self.replies:
            reply = self.receive()
            self.replies[reply["id"]] = reply
        return self.replies.pop(number)

    def request(self, method, **params):
        return self.reply_to(self.post(method, params))

    def start(self, tool, /, **arguments):
        return self.post("tools/call", {"name": tool, "arguments": arguments, "_meta": META})

    def finish(self, number, failing=False):
        result = self.reply_to(number)["result"]
        assert result["isError"] == failing, result
        return result["structuredContent"]

    def __call__(self, tool, /, **arguments):
        return self.finish(self.start(tool, **arguments))

    def error(self, tool, /, **arguments):
        return self.finish(self.start(tool, **arguments), failing=True)["error"]

    def cancel(self, number):
        params = {"requestId": number}
        self.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})

    def close(self):
        """Ends the input, and gives what the server still had to say."""
        if self.process.stdin.closed:
            return b""
        rest, errors = self.process.communicate(timeout=TIMEOUT)
        assert (self.process.returncode, errors) == (0, b"")
        return self.unread + rest


@contextmanager
def serving(snapfs, *arguments, **options):
    with snapfs.start("mcp", *arguments, stdin=subprocess.PIPE, **options) as process:
        try:
            client = Client(process)
            yield client
            client.close()
        finally:
            process.kill()
