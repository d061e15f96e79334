"""Trying candidates on a project whose build is warm: libiberty, in the source of GNU binutils."""

import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .. import trees
from ..command import Failure, run
from ..lab import Lab
from ..machine import disk_usage
from ..results import Comparison
from ..sampling import interleave
from ..store import BASE, Store

CANDIDATES = 8

_JOBS = str(len(os.sched_getaffinity(0)))

_CONFIGURE = "mkdir out && cd out && ../libiberty/configure -q && cd .."
_TEST = "make -s -C out && make -s -C out/testsuite check-expandargv"
_CHANGE = "sed -i 's/^#define INITIAL_MAXARGC .*/#define INITIAL_MAXARGC {}/' libiberty/argv.c"


class Cost(NamedTuple):
    seconds: float
    disk: float


def _built_project(path: Path, whole: bool) -> Path:
    trees.unpack_binutils(path, whole)
    commit = "echo /out/ >> .gitignore; git init -q; git add -f .; git commit -qm Import; git gc -q"
    run("sh", "-ec", f'cd "$0"; {commit}; {_CONFIGURE}; make -j{_JOBS} -C out; {_TEST}', path)
    return path


class Contenders:
    """Each tries the same number of one-line changes, as many at a time, and keeps every result."""

    def __init__(self, lab: Lab, project: Path, store: Store) -> None:
        self._lab = lab
        self._project = project
        self._store = store
        self._values = itertools.count(9)  # always new, so that no output is stored already

    def _changes(self) -> list[str]:
        return [_CHANGE.format(next(self._values)) for _ in range(CANDIDATES)]

    def snapfs(self) -> Cost:
        tries = [f"--try={change}" for change in self._changes()]
        self._lab.settle()
        before = disk_usage(self._store.path)
        options = ["--test", _TEST, "-j", _JOBS, "--keep", "--json"]
        done = self._store("explore", BASE, *options, *tries)
        rows = json.loads(done.output)["candidates"]
        if not all(row["passed"] and row["changed"] == 1 for row in rows):
            raise Failure(f"a candidate did not change one file and pass: {done.output}")
        return Cost(done.seconds, disk_usage(self._store.path) - before)

    def _in_directories(self, make: str, prepare: str) -> Cost:
        with self._lab.temporary_path() as top:
            top.mkdir()
            for number, change in enumerate(self._changes()):
                steps = ["project=$1", f'{make} "$PWD/{number}"', f"cd {number}", prepare, change]
                (top / f"{number}.sh").write_text("\n".join([*steps, _TEST]))
            self._lab.settle()
            each = f'cd "$0"; ls *.sh | xargs -P {_JOBS} -I @ sh -e @ "$1"'
            return Cost(run("sh", "-ec", each, top, self._project).seconds, disk_usage(top))

    def copies(self) -> Cost:
        return self._in_directories('cp -a "$project"', ":")

    def worktrees(self) -> Cost:
        add = 'git -C "$project" worktree add --quiet --detach'
        cost = self._in_directories(add, _CONFIGURE)
        run("git", "-C", self._project, "worktree", "prune")
        return cost


def _compare(lab: Lab, whole: bool) -> Iterator[Comparison]:
    with lab.temporary_path() as path, lab.temporary_store() as store:
        store.init(_built_project(path, whole))
        contenders = Contenders(lab, path, store)
        trials = {"snapfs": contenders.snapfs, "`cp -a` copies": contenders.copies}
        costs = interleave(trials, lab.plan.slowest_rounds)
        if not lab.plan.small_tree:  # once, since it takes minutes
            costs["`git worktree` and a build in each"] = [contenders.worktrees()]
        what = f"{'binutils' if whole else 'libiberty alone'} ({disk_usage(path) / 1e6:.0f} MB)"
    ours = costs.pop("snapfs")
    yield Comparison(
        f"`explore` of {CANDIDATES} one-line changes to {what}",
        [cost.seconds for cost in ours],
        {name: [cost.seconds for cost in theirs] for name, theirs in costs.items()},
        goals=() if whole else (0.9,),
    )
    yield Comparison(
        "the disk that those candidates take",
        [cost.disk for cost in ours],
        {name: [cost.disk for cost in theirs] for name, theirs in costs.items()},
        unit="bytes",
    )


def explore(lab: Lab) -> Iterator[Comparison]:
    """explore in a built C project, beside cp -a copies and git worktrees"""
    return _compare(lab, whole=not lab.plan.small_tree)


def explore_small(lab: Lab) -> Iterator[Comparison]:
    """the same in one library of that project, where a copy costs little"""
    return _compare(lab, whole=False)
