"""SIGKILL at random moments of writing, snapshotting, restoring, running and collecting."""

import json
import os
import random
import select
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import TIMEOUT, wait_until, write_files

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


class Collector(Worker):
    def step(self):
        self.ask("gc")

    def verify(self):
        assert self.snapfs.json("fsck")["ok"]


def kill_a_daemon_as_it_recovers(snapfs, delay):
    with subprocess.Popen(
        ["snapfsd", "--foreground", snapfs.store], env=snapfs.env, stderr=subprocess.DEVNULL
    ) as daemon:
        time.sleep(delay)
        daemon.kill()


@pytest.mark.threads
def test_nothing_acknowledged_is_lost_to_kills_at_random_moments(snapfs, long):
    generator = random.Random(4)
    workers = [kind(snapfs) for kind in (Writer, Snapshotter, Restorer, Runner, Collector)]
    with ThreadPoolExecutor(len(workers)) as pool:
        for _ in range(1000 if long else 10):
            killing, daemon = threading.Event(), os.pidfd_open(snapfs.daemon_pid())
            for worker in workers:
                worker.begin()
            jobs = [pool.submit(worker.work, killing) for worker in workers]
            time.sleep(generator.uniform(0, generator.choice([0.1, 0.3, 0.8])))
            killing.set()
            signal.pidfd_send_signal(daemon, signal.SIGKILL)
            assert select.select([daemon], [], [], TIMEOUT)[0], "the daemon did not die"
            os.close(daemon)
            for job in jobs:
                job.result(TIMEOUT)
            if generator.random() < 0.2:
                kill_a_daemon_as_it_recovers(snapfs, generator.uniform(0, 0.02))
            snapfs("daemon", "start")
            for worker in workers:
                worker.verify()
    print({type(worker).__name__: worker.acknowledged for worker in workers})
    assert sum(worker.acknowledged for worker in workers)


def test_what_was_never_synced_is_saved_in_the_background(snapfs, mounted):
    def saved():
        return b"head/" in pack.read_bytes().partition(b"unsynced words")[2]

    (pack,) = (snapfs.store / "packs").iterdir()
    (mounted / "file").write_text("unsynced words")
    wait_until(saved, "the log has the file, and a state that holds it")
    snapfs.kill_daemon()
    assert snapfs.text("cat", "ws", "file") == "unsynced words"
