"""What the tests of runs share."""

import http.server
import os
import tempfile
import threading
import uuid
from contextlib import contextmanager

import pytest

from harness import processes_naming, wait_until


def new_sleeper():
    """A command that sleeps for long, and that no other process on the machine is named like."""
    return f"sleep 600.{uuid.uuid4().int}"


def is_alive(sleeper):
    return bool(processes_naming(sleeper.replace(" ", "\0")))


def output(snapfs, script, *arguments, name="ws", **options):
    return snapfs.run(name, script, *arguments, **options)["stdout"]


def python(snapfs, program, *arguments, name="ws", **options):
    """Runs an indented Python program in a sandbox, and gives the JSON result."""
    command = ["python3", "-c", f"if True:\n{program}"]
    return snapfs.json("run", name, *arguments, "--", *command, **options)


def detach(snapfs, script, *arguments, name="ws", until="", **options):
    """Starts a detached run, waits until it has printed `until`, and gives its id."""
    run = snapfs.run(name, script, "--detach", *arguments, **options)["run"]
    await_output(snapfs, run, until)
    return run


def await_output(snapfs, run, text):
    def has_printed():
        kept = snapfs.json("logs", run)
        found = text in kept["stdout"] + kept["stderr"]
        assert found or kept["live"], kept
        return found

    wait_until(has_printed, f"{run} prints {text!r}", 120)


def live_runs(snapfs, *workspace):
    return [row["run"] for row in snapfs.json("ps", *workspace)["runs"]]


def need_limit(snapfs, name):
    """With cgroup v2 the daemon needs one to itself, as systemd-run would give it."""
    if delegated := os.environ.get("SNAPFS_TEST_CGROUP"):
        scope = tempfile.mkdtemp(dir=delegated)
        snapfs("daemon", "stop")
        snapfs.start_daemon_through("sh", "-ec", 'echo $$ > "$0/cgroup.procs"; exec "$@"', scope)
    limits = snapfs.json("doctor")["limits"]
    if not limits[name] or limits.get(f"{name}_by") == "watching":
        pytest.skip(f"this user has no cgroup to enforce --{name}")


@contextmanager
def web_server(directory):
    """Serves a directory on the host's loopback. Gives the port, and the requests as they come."""
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=directory)

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

        def log_request(self, *_):
            requests.append((self.path, dict(self.headers)))

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_port, requests
        finally:
            server.shutdown()
