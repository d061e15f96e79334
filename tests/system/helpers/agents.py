"""A project, a home with decoys, and a model on the loopback, for `snapfs agent`."""

import json
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from ssl import SSLContext
from typing import Any

from harness import Snapfs, write_files

KEY = "sk-decoy-Zq81mPx3Lk7Vb2Nw9Rt4Ys6Hd0Jf5Gc"


def write_profiles(snapfs: Snapfs, **changes: dict[str, Any]) -> None:
    """The built-in profiles lose their vendors' hosts, so that no test can ask for one."""
    profiles: dict[str, Any] = {
        name: {"options": {"allow": []}, "api": {"url": "http://127.0.0.1:1"}}
        for name in ("claude", "codex", "gemini")
    }
    for name, change in changes.items():
        profile = profiles.setdefault(name, {})
        for key, value in change.items():
            profile[key] = {**profile.get(key, {}), **value} if isinstance(value, dict) else value
    write_files(snapfs.home, {".config/snapfs/agents.json": json.dumps(profiles)})


def new_project(snapfs: Snapfs) -> Path:
    """A repository that was never imported."""
    write_profiles(snapfs)
    write_files(snapfs.top / "app", {"src/answer": "0\n"})
    snapfs.sh("git init -q; git add .; git commit -qm first", snapfs.top / "app")
    return snapfs.top / "app"


def install_shells(snapfs: Snapfs, *names: str) -> None:
    """Puts agents on PATH that run their last argument as a script."""
    programs = snapfs.top / "bin"
    for name in names:
        write_files(programs, {name: '#!/bin/sh\nfor last; do :; done\nset -e; eval "$last"\n'})
        (programs / name).chmod(0o755)
    snapfs.env["PATH"] = f"{programs}:{snapfs.env['PATH']}"


def assert_stored_nowhere(snapfs: Snapfs, *secrets: str) -> None:
    """Packs are compressed, so the files of every snapshot are also read through snapfs."""
    for name in snapfs.names():
        snapfs("stop", name)
    seen = snapfs.top / "seen"
    seen.mkdir()
    for name in snapfs.names():
        snapfs("report", name, "-o", seen / f"{name}.html")
        for ref in {name, *(row["snapshot"] for row in snapfs.json("log", name)["entries"])}:
            fork = f"seen-{len(list(seen.iterdir()))}"
            snapfs("fork", ref, fork)
            everything = snapfs("run", fork, "--keep-output", "0", "--", "sh", "-c",
                                "find . ~ /tmp -xdev -type f -writable -exec cat {} +")
            (seen / fork).write_bytes(everything.stdout)
    snapfs("daemon", "stop", "--force")
    patterns = [word for secret in secrets for word in ("-e", secret)]
    found = subprocess.run(["grep", "-rlF", "-D", "skip", *patterns, snapfs.store, seen],
                           capture_output=True)
    assert (found.returncode, found.stdout) == (1, b"")


class Request:
    def __init__(self, handler: BaseHTTPRequestHandler) -> None:
        self.path, self.headers = handler.path, handler.headers
        self.body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))


class Model:
    def __init__(self, url: str, requests: list[Request]) -> None:
        self.url, self.requests = url, requests


Answer = tuple[int, str, bytes]


@contextmanager
def model(answer: Callable[[Request], Answer], tls: SSLContext | None = None) -> Iterator[Model]:
    """`answer` gives each request's status, content type and body."""
    requests: list[Request] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def serve(self) -> None:
            requests.append(request := Request(self))
            status, kind, body = answer(request)
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command != "HEAD" else b"")

        do_GET = do_POST = do_HEAD = serve

        def log_message(self, *arguments: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield Model(f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}", requests)
        finally:
            server.shutdown()
