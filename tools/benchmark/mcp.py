"""A bare client of `snapfs mcp`."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .command import Failure
from .store import Store

_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


@contextmanager
def serving(store: Store) -> Iterator[Callable[..., None]]:
    """Gives a function that calls a tool."""
    environment = {"PATH": os.environ["PATH"], "HOME": "/home/bench"}
    with subprocess.Popen(
        ["snapfs", "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
        env=environment | {"SNAPFS_HOME": str(store.path)},
    ) as server:

        def call(tool: str, /, **arguments: object) -> None:
            assert server.stdin and server.stdout
            params = {"name": tool, "arguments": arguments, "_meta": _META}
            request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            reply = json.loads(server.stdout.readline() or "{}")
            if reply.get("result", {}).get("isError", True):
                raise Failure(f"the tool {tool} failed: {reply}")

        yield call
