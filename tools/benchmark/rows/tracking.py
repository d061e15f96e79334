"""The user's own directory: saving and restoring it, and what tracking it costs."""

import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

from .. import trees
from ..command import run
from ..lab import Lab
from ..results import Comparison
from ..sampling import Trial, compare, interleave
from ..store import BASE, Store
from .working import build_libiberty, prepare_libiberty
from .writing import npm_installer

_SETTLED = 3  # seconds, after which a checkpoint has begun
_IDLE = 10  # seconds


def _catch_up(store: Store) -> None:
    """Leaves the daemon with nothing to do."""
    store("snapshot", f"{BASE}.origin")
    time.sleep(_SETTLED)
    store("snapshot", f"{BASE}.origin")


def _large_repository(lab: Lab, path: Path) -> trees.Tree:
    tree = trees.generate(path, min(lab.plan.many_files, 100_000))
    run("sh", "-ec", 'cd "$0"; git init -q; git add .; git commit -qm Import; git gc -q', path)
    lab.settle()
    run("git", "-C", path, "status")
    return tree


def directory(lab: Lab) -> Iterator[Comparison]:
    """snapshot, update, restore, diff and run in a large directory, beside git status there"""
    with lab.temporary_path() as path, lab.temporary_store() as store:
        tree = _large_repository(lab, path)
        store.init(path)
        _catch_up(store)
        with chdir(path):
            store("snapshot", ".", "good")

            def after_a_change(work: Callable[[], float]) -> Trial:
                def trial() -> float:
                    tree.change(path)
                    return work()

                return trial

            def beside_git(work: str, *words: str) -> Comparison:
                status = after_a_change(lambda: run("git", "--no-optional-locks", "status").seconds)
                return compare(
                    f"{work} after {trees.CHANGED_FILES} of {tree.files:,} files changed",
                    after_a_change(lambda: store(*words).seconds),
                    {"`git status`": status},
                    lab.plan.rounds,
                )

            yield beside_git("`snapshot .`", "snapshot", ".").aiming(0.15)
            yield beside_git("`update`", "update", BASE).aiming(0.15)
            yield beside_git("`diff`", "diff", BASE)
            yield beside_git("`run . -- true`", "run", ".", "--", "true")
            yield beside_git("`restore .`", "restore", ".", ".@good").aiming(0.5)
            store("restore", ".", ".@good")
            tree.check_unchanged(path)
            yield _reaching(store, path / tree.some_file, lab.plan.rounds)


def _reaching(store: Store, file: Path, rounds: int) -> Comparison:
    mirror = store.mount(BASE) / file.relative_to(Path.cwd())
    store("run", ".", "--detach", "--", "sleep", "1000")

    def save() -> float:
        time.sleep(0.2)
        started = time.monotonic()
        file.write_text(str(started))
        while mirror.read_text() != str(started):
            time.sleep(0.001)
        return time.monotonic() - started

    samples = [save() for _ in range(rounds)]
    return Comparison("a save reaching a live run, worst", samples, {"100 ms": [0.1]},
                      statistic=max).aiming(1)


def agent(lab: Lab) -> Iterator[Comparison]:
    """agent until its command starts, in a large tracked directory, beside git worktree add"""

    def start() -> float:
        tree.change(path)
        name, began = store.new_name(), time.time()
        started = float(store("agent", "--name", name, "--", "date", "+%s.%N").output)
        store("rm", name)
        return started - began

    def worktree() -> float:
        seconds = trees.time_worktree(path, lab.new_path())
        lab.settle()
        return seconds

    with lab.temporary_path() as path, lab.temporary_store() as store:
        tree = _large_repository(lab, path)
        store.init(path)
        _catch_up(store)
        with chdir(path):
            title = f"`agent` until its command starts, at {tree.files:,} files"
            rivals = {"`git worktree add`": worktree}
            yield compare(title, start, rivals, lab.plan.slow_rounds).aiming(0.05)


def _idle(lab: Lab, store: Store, path: Path, *options: str) -> tuple[float, float]:
    """The seconds of CPU that an idle daemon uses, and its memory."""
    store.init(path, *options)
    store.stop()
    store("daemon", "start")
    time.sleep(3 * _SETTLED if lab.plan.slow_rounds > 1 else _SETTLED)
    before = store.cpu_time()
    time.sleep(_IDLE if lab.plan.slow_rounds > 1 else 1)
    return store.cpu_time() - before, store.memory()


def idle(lab: Lab) -> Iterator[Comparison]:
    """the CPU and memory of a daemon with a large tracked directory, beside an untracked one"""
    with lab.temporary_path() as path, lab.temporary_store() as one, lab.temporary_store() as other:
        files = _large_repository(lab, path).files
        cpu, memory = _idle(lab, one, path)
        usual_cpu, usual_memory = _idle(lab, other, path, "--no-track")
    yield Comparison(f"CPU time of an idle daemon that tracks {files:,} files", [cpu],
                     {"untracked": [usual_cpu]})
    yield Comparison("the memory that tracking adds", [memory - usual_memory], {"20 MB": [20e6]},
                     "bytes").aiming(1)


def _beside_untracked(
    lab: Lab, title: str, path: Path, work: Callable[[Path], float]
) -> Comparison:
    """Both work in the same directory, since its place on the disk matters more than tracking."""

    def trial(switch: str) -> float:
        store("config", BASE, switch)
        _catch_up(store)
        lab.settle()
        return work(path)

    with lab.temporary_store() as store:
        store.init(path)
        trials = {switch: partial(trial, switch) for switch in ("--track", "--no-track")}
        tracked, untracked = interleave(trials, lab.plan.slow_rounds * 2 + 1).values()
    return Comparison(f"{title} in a tracked directory", tracked, {"untracked": untracked})


def overhead(lab: Lab) -> Iterator[Comparison]:
    """npm ci and make -j2 in a large tracked directory, beside an untracked one"""
    with lab.temporary_path() as path, npm_installer(lab) as (title, install):
        _large_repository(lab, path)
        yield _beside_untracked(lab, title, path, install).aiming(1.05)
        prepare_libiberty(path / "project")
        yield _beside_untracked(
            lab, "`make -j2` of libiberty", path, lambda top: build_libiberty(top / "project")
        ).aiming(1.05)
