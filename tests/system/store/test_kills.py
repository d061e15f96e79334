"""SIGKILL at random moments, while each kind of work goes on."""

import json
import os
import random
import select
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from directories import Directory
from harness import TIMEOUT, processes_naming, wait_until, write_files
from services import by_name, project

REMEMBERED = 6  # of each worker's promises; older ones are removed, to make garbage


class CutOff(Exception):
    pass


def content(number):
    generator = random.Random(number)
    return generator.randbytes(generator.choice([100, 5_000, 70_000, 400_000]))


class Worker:
    """Repeats step() until it is cut off; verify() then checks all that was acknowledged."""

    def __init__(self, snapfs):
        self.snapfs, self.number, self.promised, self.acknowledged = snapfs, 0, [], 0
        self.prepare()

    def prepare(self):
        pass

    def begin(self):
        pass

    def ask(self, *arguments, **options):
        done = self.snapfs("--json", *arguments, status=None, **options)
        if done.returncode:
            raise CutOff(arguments, done.stdout, done.stderr)
        return json.loads(done.stdout)

    def work(self, killing):
        try:
            while not killing.is_set():
                self.number += 1
                self.step()
                self.acknowledged += 1
        except (CutOff, OSError):
            if not killing.is_set():
                raise

    def promise(self, promise):
        """Gives the promise that is no longer held to, if there is one."""
        self.promised.append(promise)
        return self.promised.pop(0) if len(self.promised) > REMEMBERED else None


class Writer(Worker):
    def prepare(self):
        self.snapfs.init("written")
        self.snapfs("config", "written", "--keep", "2")
        self.mount = self.snapfs.mount("written")

    def begin(self):
        # By path, a write could land beneath the mount while a new daemon is replacing it.
        self.directory = os.open(self.mount, os.O_PATH)

    def work(self, killing):
        try:
            super().work(killing)
        finally:
            os.close(self.directory)

    def write(self, name, sync):
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        with open(os.open(name, flags, dir_fd=self.directory), "wb") as file:
            file.write(content(self.number))
            file.flush()
            if sync:
                os.fsync(file)

    def step(self):
        self.write("staged", sync=False)
        self.write(str(self.number), sync=True)
        if old := self.promise(self.number):
            os.rename(str(old), "staged", src_dir_fd=self.directory, dst_dir_fd=self.directory)

    def verify(self):
        for number in self.promised:
            assert (self.mount / str(number)).read_bytes() == content(number)
        for name in set(os.listdir(self.mount)) - {"staged", *map(str, self.promised)}:
            assert content(int(name)).startswith((self.mount / name).read_bytes())
            (self.mount / name).unlink()


class Snapshotter(Worker):
    def prepare(self):
        self.snapfs.init("taken")
        self.snapfs("config", "taken", "--keep", "2")

    def step(self):
        self.ask("put", "taken", "file", input=content(self.number + 10**6))
        if self.number % 2:
            ref = self.ask("snapshot", "taken")["snapshot"]
        else:
            (ref,) = self.ask("fork", "taken", f"fork{self.number}")["workspaces"]
        if old := self.promise((ref, self.number)):
            self.ask("rm", old[0])

    def verify(self):
        for ref, number in self.promised:
            assert self.snapfs("cat", ref, "file").stdout == content(number + 10**6)


class Restorer(Worker):
    def prepare(self):
        self.snapfs.init("restored")
        self.snapfs("config", "restored", "--keep", "2")
        self.mount = self.snapfs.mount("restored")
        for label in "abc":
            write_files(self.mount, {f"{n % 4}/{n}": label * 100 * n for n in range(1, 30)})
            self.snapfs.snapshot("restored", label)
        self.promised = ["c"]

    def step(self):
        label = "abc"[self.number % 3]
        self.promised.append(label)
        self.ask("restore", "restored", f"restored@{label}")
        self.promised = [label]

    def verify(self):
        (label,) = set("".join(path.read_text() for path in self.mount.glob("*/*")))
        assert label in self.promised
        self.promised = [label]


class Runner(Worker):
    def prepare(self):
        self.snapfs.init("ran")
        self.snapfs("config", "ran", "--keep", "50")

    def step(self):
        result = self.ask("run", "ran", "--", "sh", "-c", f"echo {self.number} > file")
        self.promised = [(result["run"], self.number)]

    def verify(self):
        for run, number in self.promised:
            assert self.snapfs.text("cat", f"{run}@after", "file") == f"{number}\n"
        entries = self.snapfs.json("log", "ran")["entries"]
        assert "running" not in [entry.get("reason") for entry in entries]
        self.promised = []


class ForkRunner(Worker):
    """Runs in forks that give one inode different contents, on a mount that moves between them."""

    def prepare(self):
        self.snapfs.init("forked", {"file": "0\n", **{f"same/{n}": str(n) for n in range(20)}})
        self.snapfs("config", "forked", "--keep", "2")
        self.promised = {name: ["0"] for name in ("left", "middle", "right")}
        self.snapfs("fork", "forked", *self.promised)

    def visit(self, name, script=":"):
        """Checks what a run in the fork starts with, and gives the number of its mount."""
        script = f"stat -c %d .; cat file; ls; {script}"
        result = self.ask("run", name, "--", "sh", "-ec", script)
        device, number, *names = result["stdout"].split()
        assert number in self.promised[name]
        assert set(names) - {"next"} <= {"file", "same", f"only-{name}"}
        self.promised[name] = [number]
        return device

    def step(self):
        name = sorted(self.promised)[self.number % 3]
        try:
            self.visit(name, f"touch only-{name}; echo {self.number} >next; mv next file")
        finally:  # a run that is cut off may have got that far
            self.promised[name].append(str(self.number))
        self.promised[name] = [str(self.number)]

    def verify(self):
        assert len({self.visit(name) for name in self.promised}) == 1, "the mount did not move"


class DirectoryRestorer(Worker):
    """Edits a tracked directory, and restores it over the edit, which its history must keep."""

    def prepare(self):
        self.app = Directory(self.snapfs, "touch note")
        self.app("config", "app", "--keep", "2")
        for label in "abc":
            write_files(self.app.path, self.files(label))
            self.app("snapshot", ".", label)
        self.labels, self.note = {"c"}, b""

    @staticmethod
    def files(label):
        return {f"{n % 4}/{n}": label * 100 * n for n in range(1, 30)}

    def edit(self):
        self.note = content(self.number + 2 * 10**6)
        (self.app / "note").write_bytes(self.note)

    def step(self):
        self.edit()
        if self.number % 2:
            ref = self.ask("snapshot", "app.origin")["snapshot"]
            if old := self.promise((ref, self.note)):
                self.ask("rm", old[0])
            return
        label = "abc"[self.number % 3]
        self.labels.add(label)
        name = "." if self.number % 4 else "app.origin"
        self.ask("restore", name, f"{name}@{label}", cwd=self.app.path)
        self.labels = {label}

    def labels_found(self):
        found = set()
        for name in self.files(""):
            text = (self.app / name).read_text()
            assert text in [self.files(label)[name] for label in self.labels], name
            found.add(text[0])
        return found

    def finish_or_undo(self, hint):
        if self.number % 8 < 4:
            self.app.sh(hint.removeprefix("finish it with "))
        else:
            self.app("undo", "app.origin")
            assert (self.app / "note").read_bytes() == self.note

    def verify(self):
        self.labels_found()
        done = self.app("--json", "update", "app", status=None)
        if done.returncode:
            error = json.loads(done.stdout)["error"]
            assert "stopped part-way" in error["message"]
            self.finish_or_undo(error["hint"])
        self.labels = self.labels_found()
        assert len(self.labels) == 1
        if (self.app / "note").read_bytes() != self.note:
            steps = self.app.json("log", "app.origin")["entries"]
            last = next(step for step in steps if step["kind"] == "restore")
            assert self.app("cat", last["previous"], "note").stdout == self.note
        for ref, note in self.promised:
            assert self.app("cat", ref, "note").stdout == note
        self.number += 1
        self.edit()
        seen = self.app.seen("head -c 1 1/1; wc -c <note")
        assert seen == f"{min(self.labels)}{len(self.note)}\n"
        assert not list(self.app.path.rglob(".snapfs-staged-*"))


# Makes each request durable, and then answers with the file `page`.
LEDGER = """if True:
    import os, socket
    server = socket.create_server(("127.0.0.1", 3000))
    ledger = open(os.path.expanduser("~/ledger"), "ab", 0)
    while True:
        with server.accept()[0] as client:
            if request := client.recv(4096):
                ledger.write(request)
                os.fsync(ledger)
                client.sendall(open("page", "rb").read())
"""


class ServiceClient(Worker):
    """Saves a file in a tracked directory, and asks a service until it has seen that save."""

    def prepare(self):
        self.marker = f"{self.snapfs.top}/service"
        service = f"command: python3 -S server.py {self.marker}, ports: ['0:3000'], ready: 3000"
        files = {"server.py": LEDGER, "page": "0"}
        self.origin = project(self.snapfs, f"services: {{web: {{{service}}}}}", files, "served")
        self.snapfs("config", "served", "--keep", "50")
        self.snapfs("trust", self.origin)

    def up(self):
        service = by_name(self.ask("up", ".", cwd=self.origin))["web"]
        self.run, self.port = service["run"], service["ports"]["3000"]

    def begin(self):
        self.up()
        assert self.request() == (self.origin / "page").read_text()

    def request(self):
        with socket.create_connection(("127.0.0.1", self.port), TIMEOUT) as client:
            client.sendall(b"%d\n" % self.number)
            if not (page := client.recv(4096)):
                raise CutOff()
        self.promised.append(str(self.number))
        return page.decode()

    def step(self):
        (self.snapfs.top / "page").write_text(str(self.number))
        (self.snapfs.top / "page").rename(self.origin / "page")
        wait_until(lambda: self.request() == str(self.number), "the service has the save")
        if self.number % 5 == 0:
            self.ask("down", "served")
            self.up()

    def verify(self):
        self.snapfs("down", "served")  # an `up` may have reached the new daemon
        assert self.snapfs.json("show", self.run)["reason"] in ("lost", "killed")
        wait_until(lambda: not processes_naming(self.marker), "the service has gone")
        assert set(self.promised) <= set(self.snapfs.text("cat", "served", "home:ledger").split())


class Collector(Worker):
    def step(self):
        self.ask("gc")

    def verify(self):
        pass


def kill_a_daemon_as_it_recovers(snapfs, delay):
    with subprocess.Popen(
        ["snapfsd", "--foreground", snapfs.store], env=snapfs.env, stderr=subprocess.DEVNULL
    ) as daemon:
        time.sleep(delay)
        daemon.kill()


def kill_during_work(snapfs, workers, delay):
    for worker in workers:
        worker.begin()
    killing, daemon = threading.Event(), os.pidfd_open(snapfs.daemon_pid())
    with ThreadPoolExecutor(len(workers)) as pool:
        jobs = [pool.submit(worker.work, killing) for worker in workers]
        time.sleep(delay)
        killing.set()
        signal.pidfd_send_signal(daemon, signal.SIGKILL)
        assert select.select([daemon], [], [], TIMEOUT)[0], "the daemon did not die"
        os.close(daemon)
        for job in jobs:
            job.result(TIMEOUT)


@pytest.mark.threads
def test_nothing_acknowledged_is_lost_to_kills_at_random_moments(snapfs, long):
    generator = random.Random(4)
    everyone = [kind(snapfs) for kind in Worker.__subclasses__()]
    for _ in range(500 if long else 3):
        # Half at a time, as gc closes the idle mounts that would otherwise move.
        generator.shuffle(everyone)
        for workers in everyone[::2], everyone[1::2]:
            delay = generator.uniform(0, generator.choice([0.1, 0.3, 0.8]))
            kill_during_work(snapfs, workers, delay)
            if generator.random() < 0.2:
                kill_a_daemon_as_it_recovers(snapfs, generator.uniform(0, 0.02))
            snapfs("daemon", "start")
            for worker in workers:
                worker.verify()
            assert snapfs.json("fsck")["ok"]
    print({type(worker).__name__: worker.acknowledged for worker in everyone})
    assert sum(worker.acknowledged for worker in everyone)


def test_what_was_never_synced_is_saved_in_the_background(snapfs, mounted):
    def saved():
        return b"head/" in pack.read_bytes().partition(b"unsynced words")[2]

    (pack,) = (snapfs.store / "packs").iterdir()
    (mounted / "file").write_text("unsynced words")
    wait_until(saved, "the log has the file, and a state that holds it")
    snapfs.kill_daemon()
    assert snapfs.text("cat", "ws", "file") == "unsynced words"
