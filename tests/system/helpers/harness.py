"""Drives the real programs, found on PATH, against a store of the test's own."""

import hashlib
import json
import os
import pty
import select
import shlex
import signal
import stat
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

TIMEOUT = 120


def sh(script, cwd=None, env=None, timeout=TIMEOUT):
    """Runs a shell script that must succeed, and gives its output."""
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=timeout,
    )
    assert done.returncode == 0, (script, done.stdout[-2000:], done.stderr[-2000:])
    return os.fsdecode(done.stdout)


def write_files(top, files):
    for name, content in files.items():
        path = Path(top) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(content))


def manifest(top):
    """By relative path, everything that a faithful copy of a directory keeps."""
    found = {}
    for path in [Path(top), *Path(top).rglob("*")]:
        status = path.lstat()
        entry = {"mode": oct(status.st_mode), "mtime": status.st_mtime_ns}
        if stat.S_ISLNK(status.st_mode):
            entry["target"] = os.readlink(path)
        elif stat.S_ISREG(status.st_mode):
            entry["links"] = status.st_nlink
            entry["content"] = hashlib.sha256(path.read_bytes()).hexdigest()
        found[str(path.relative_to(top))] = entry
    return found


def processes_naming(text):
    """The ids of the processes that have `text` among their arguments."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if os.fsencode(text) in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found


def wait_until(condition, what, timeout=TIMEOUT):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)


def mounts_below(top):
    found = []
    for line in Path("/proc/self/mounts").read_bytes().split(b"\n")[:-1]:
        _, path, kind = line.split(b" ")[:3]  # the kernel escapes no other white space but tabs
        path = os.fsdecode(path.decode("unicode_escape").encode("latin-1"))
        if kind == b"fuse.snapfs" and path.startswith(f"{top}/"):
            found.append(path)
    return found


class Snapfs:
    def __init__(self, top):
        self.top = Path(top)
        self.store = self.top / "store"
        self.home = self.top / "home"
        self.home.mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "USER": "tester",
            "LANG": "C.UTF-8",
            "SNAPFS_HOME": str(self.store),
            "GIT_AUTHOR_NAME": "test",
            "GIT_AUTHOR_EMAIL": "test@localhost",
            "GIT_COMMITTER_NAME": "test",
            "GIT_COMMITTER_EMAIL": "test@localhost",
            **{name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")},
        }

    def start(self, *arguments, env=None, cwd=None, **options):
        """Starts a command without waiting for it. `env` adds to the usual environment."""
        options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("stdout", subprocess.PIPE)
        options.setdefault("stderr", subprocess.PIPE)
        return subprocess.Popen(
            ["snapfs", *arguments], env={**self.env, **(env or {})}, cwd=cwd or self.top, **options
        )

    def __call__(self, *arguments, status=0, input=b"", timeout=TIMEOUT, **options):
        """Runs a command that must exit with `status`; None accepts any."""
        with self.start(*arguments, stdin=subprocess.PIPE, **options) as process:
            try:
                stdout, stderr = process.communicate(os.fsencode(input), timeout)
            except subprocess.TimeoutExpired:
                process.kill()
                raise
        assert status in (None, process.returncode), (arguments, process.returncode, stdout, stderr)
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def text(self, *arguments, **options):
        return os.fsdecode(self(*arguments, **options).stdout)

    def json(self, *arguments, **options):
        return json.loads(self("--json", *arguments, **options).stdout)

    def error(self, *arguments, status=2, **options):
        return self.json(*arguments, status=status, **options)["error"]

    def init(self, name="ws", files=None):
        """Makes a directory of `files`, imports it, and gives its path."""
        origin = self.top / name
        origin.mkdir(exist_ok=True)
        write_files(origin, files or {})
        self("init", origin)
        return origin

    def mount(self, name="ws"):
        return Path(self.json("mount", name)["path"])

    def snapshot(self, name="ws", *arguments):
        return self.json("snapshot", name, *arguments)["snapshot"]

    def run(self, name, script, *arguments, **options):
        """Runs a shell script in a sandbox, and gives the JSON result."""
        return self.json("run", name, *arguments, "--", "sh", "-ec", script, **options)

    def sh(self, script, cwd=None, **options):
        return sh(script, cwd or self.top, self.env, **options)

    def names(self):
        return [workspace["name"] for workspace in self.json("ls")["workspaces"]]

    def on_terminal(self, *arguments, status=0):
        """Runs a command that must exit with `status`, and gives what it showed on a terminal."""
        ours, theirs = pty.openpty()
        shown = b""
        with self.start(*arguments, stdout=theirs, stderr=theirs) as process:
            os.close(theirs)
            try:
                while select.select([ours], [], [], TIMEOUT)[0]:
                    shown += os.read(ours, 4096)
                process.kill()
            except OSError:  # EIO, once the command has closed its side
                pass
            finally:
                os.close(ours)
        assert process.returncode == status, shown
        return os.fsdecode(shown)

    @contextmanager
    def running(self, name, script, *arguments, **options):
        """Gives the client of a live run, once the script has printed a line."""
        with self.start("run", name, *arguments, "--", "sh", "-ec", script, **options) as process:
            try:
                assert select.select([process.stdout], [], [], TIMEOUT)[0], "the run is silent"
                assert process.stdout.readline(), process.stderr.read()
                yield process
            finally:
                process.kill()

    def start_daemon_through(self, *wrapper):
        """Starts the daemon by way of a command that changes what it sees or may do."""
        self.sh(shlex.join([*wrapper, "snapfs", "daemon", "start"]))

    def daemon_pid(self):
        return self.json("daemon", "status")["pid"]

    def kill_daemon(self):
        """Ends the daemon with SIGKILL, and waits until it is gone."""
        process = os.pidfd_open(self.daemon_pid())
        try:
            signal.pidfd_send_signal(process, signal.SIGKILL)
            assert select.select([process], [], [], TIMEOUT)[0], "the daemon did not die"
        finally:
            os.close(process)

    def close(self):
        """Fails if the daemon left a mount behind, or a sanitizer or an assertion objected."""
        if os.access(self.store / "images/buildah", os.F_OK):
            self("gc", status=None)  # rm cannot remove the files of a build's other users
        self("daemon", "stop", "--force", status=None)
        left = mounts_below(self.top)
        for path in left:
            subprocess.run(["fusermount3", "-uz", path], timeout=TIMEOUT)
        log = self.store / "daemon.log"
        logged = log.read_text(errors="replace") if log.exists() else ""
        if any(sign in logged for sign in ("Sanitizer", "runtime error", "assertion failed")):
            raise AssertionError(logged)
        assert not left
