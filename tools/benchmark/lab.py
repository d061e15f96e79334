"""What the rows share. Each costly thing is made when a row first asks for it."""

import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from . import machine, privilege, trees
from .btrfs import Btrfs
from .command import run
from .results import NotMeasured
from .sampling import Trial
from .store import Store
from .trees import Tree


class Plan(NamedTuple):
    rounds: int  # for work that takes milliseconds
    slow_rounds: int  # for work that takes seconds
    slowest_rounds: int  # for work that takes tens of seconds a round
    few_files: int
    many_files: int
    small_tree: bool
    crowd: int  # of idle forks, and of generations
    large_file_mib: int


FULL = Plan(41, 5, 3, few_files=1_000, many_files=1_000_000, small_tree=False, crowd=10_000,
            large_file_mib=1024)
QUICK = Plan(5, 1, 1, few_files=1_000, many_files=5_000, small_tree=True, crowd=100,
             large_file_mib=32)


class Imported(NamedTuple):
    tree: Tree
    store: Store


class Lab:
    def __init__(self, scratch: Path, plan: Plan, repository: Path | None) -> None:
        self.plan = plan
        self.filesystem = machine.filesystem(scratch)
        self._scratch = scratch
        self._numbers = itertools.count(1)
        if repository:
            self.tree = trees.copy_repository(repository, self.new_path())
        else:
            self.tree = trees.commit_go_source(self.new_path(), plan.small_tree)

    def new_path(self) -> Path:
        return self._scratch / str(next(self._numbers))

    def settle(self) -> None:
        """Flushes the disk, so that a timed command does not pay for earlier writes."""
        run("sync", "-f", self._scratch)

    @contextmanager
    def temporary_path(self) -> Iterator[Path]:
        path = self.new_path()
        yield path
        run("rm", "-rf", path)

    @contextmanager
    def temporary_store(self) -> Iterator[Store]:
        """For work that a store could skip if it held the data already."""
        with self.temporary_path() as path:
            store = Store(path)
            yield store
            store.stop()

    @contextmanager
    def in_memory(self) -> Iterator[Path]:
        """An empty tmpfs."""
        path = self.new_path()
        path.mkdir()
        options = f"nr_inodes=0,uid={os.geteuid()},gid={os.getegid()}"
        privilege.run_as_root("mount", "-t", "tmpfs", "-o", options, "none", path)
        yield path
        privilege.run_as_root("umount", path)

    @contextmanager
    def mounted_import(self, directory: Path) -> Iterator[tuple[Store, str, Path]]:
        """A mounted fork of `directory`, in a store that has seen nothing else."""
        with self.temporary_store() as store:
            store.init(directory)
            with store.mounted_fork() as (name, path):
                yield store, name, path

    def _import(self, tree: Tree, *options: str) -> Imported:
        store = Store(self.new_path())
        store.init(tree.path, *options)
        return Imported(tree, store)

    def _import_generated(self, files: int) -> Imported:
        """The files outlive this call only in the store. On a disk they would cost a minute."""
        with self.in_memory() as path:
            return self._import(trees.generate(path, files), "--no-track")

    @cached_property
    def empty(self) -> Path:
        path = self.new_path()
        path.mkdir()
        return path

    @cached_property
    def usual(self) -> Imported:
        return self._import(self.tree)

    @cached_property
    def few(self) -> Imported:
        return self._import_generated(self.plan.few_files)

    @cached_property
    def many(self) -> Imported:
        return self._import_generated(self.plan.many_files)

    @cached_property
    def _btrfs(self) -> Btrfs:
        return Btrfs(self.new_path(), self.tree.path)

    def on_btrfs(self, trial: Callable[[Btrfs], float]) -> Trial | NotMeasured:
        if not privilege.PRIVILEGED:
            return NotMeasured("needs root")
        btrfs = self._btrfs
        return lambda: trial(btrfs)
