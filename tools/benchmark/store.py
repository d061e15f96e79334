"""Drives snapfs through its command line, with its default settings."""

import itertools
import json
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .command import Finished, run

BASE = "base"


class Store:
    """A store and its daemon. Its first workspace is BASE, which nothing changes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._numbers = itertools.count(1)

    def __call__(self, *words: str | Path) -> Finished:
        return run("snapfs", *words, env={"SNAPFS_HOME": str(self.path)})

    def init(self, directory: Path, *options: str) -> Finished:
        return self("init", directory, "--name", BASE, *options)

    def new_name(self) -> str:
        return f"fork-{next(self._numbers)}"

    def mount(self, name: str) -> Path:
        return Path(json.loads(self("mount", name, "--json").output)["path"])

    @contextmanager
    def mounted_fork(self, parent: str = BASE) -> Iterator[tuple[str, Path]]:
        name = self.new_name()
        self("fork", parent, name)
        yield name, self.mount(name)
        self("unmount", name)
        self("rm", name)

    def time_fork_and_run(self) -> float:
        name = self.new_name()
        seconds = self("fork", BASE, name).seconds + self("run", name, "--", "true").seconds
        self("rm", name)
        return seconds

    def disk(self) -> int:
        """Stops the daemon, so that the index is complete."""
        self.stop()
        return int(run("du", "-s", "--block-size=1", self.path).output.split()[0])

    def memory(self, field: str = "VmRSS") -> int:
        status = Path(f"/proc/{self._daemon()}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) << 10

    def peak_memory(self) -> int:
        return self.memory("VmHWM")

    def cpu_time(self) -> float:
        """Of the daemon's threads that are still there, in seconds."""
        threads = Path(f"/proc/{self._daemon()}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def _daemon(self) -> int | None:
        pid: int | None = json.loads(self("daemon", "status", "--json").output)["pid"]
        return pid

    def stop(self) -> None:
        if daemon := self._daemon():
            self("daemon", "stop", "--force")
            os.waitpid(daemon, 0)  # process 1 has adopted it

    def kill(self) -> None:
        if daemon := self._daemon():
            os.kill(daemon, signal.SIGKILL)
            os.waitpid(daemon, 0)
