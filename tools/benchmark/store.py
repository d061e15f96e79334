"""Drives snapfs through its command line, with its default settings."""

import itertools
import json
import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import snapfs

from .command import Finished, run
from .machine import disk_usage, process_memory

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

    def client(self, toolchains: bool = False) -> snapfs.Store:
        """The same store through the Python package. The build comes first on PATH."""
        path = os.environ["PATH"]
        path = path if toolchains else f"{path.partition(':')[0]}:/usr/bin:/bin"
        return snapfs.Store(self.path, environment={"PATH": path, "HOME": "/home/bench"})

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

    def time_fork_and_run(self, command: Sequence[str] = ("true",)) -> float:
        name = self.new_name()
        seconds = self("fork", BASE, name).seconds + self("run", name, "--", *command).seconds
        self("rm", name)
        return seconds

    def disk(self) -> int:
        """Stops the daemon, so that the index is complete."""
        self.stop()
        return disk_usage(self.path)

    def memory(self, field: str = "VmRSS") -> int:
        return process_memory(self._daemon(), field)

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
