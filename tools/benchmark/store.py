"""Drives snapfs through its command line, with its default settings."""

import itertools
import json
import os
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

    @contextmanager
    def mounted_fork(self, parent: str = BASE) -> Iterator[tuple[str, Path]]:
        name = self.new_name()
        self("fork", parent, name)
        yield name, Path(json.loads(self("mount", name, "--json").output)["path"])
        self("unmount", name)
        self("rm", name)

    def stop(self) -> None:
        daemon = json.loads(self("daemon", "status", "--json").output)["pid"]
        self("daemon", "stop")
        os.waitpid(daemon, 0)  # process 1 has adopted it
