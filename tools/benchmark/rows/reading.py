"""Tools that read a whole tree. The host's page cache is warm for every contender."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from .. import overlay
from ..command import Failure, run
from ..lab import Lab
from ..results import Comparison
from ..sampling import Trial, compare

Reader = Callable[[Path], float]

_NO_MATCH = 1


def _git_status(lab: Lab) -> Reader:
    expected = run("git", "-C", lab.tree.path, "status").output

    def read(path: Path) -> float:
        status = run("git", "-C", path, "status")
        if status.output != expected:
            raise Failure(f"git status in {path} is not the original's:\n{status.output[:2000]}")
        return status.seconds

    return read


def _grep(path: Path) -> float:
    # A word that no tree holds makes grep read every byte.
    return run("grep", "-r", os.urandom(12).hex(), path, status=_NO_MATCH).seconds


def _in_new_fork(lab: Lab, parent: str, read: Reader) -> float:
    with lab.usual.store.mounted_fork(parent) as (_, path):
        lab.settle()
        return read(path)


def _in_new_overlay(lab: Lab, read: Reader) -> float:
    with overlay.mounted(lab.tree.path, lab.new_path()) as layer:
        lab.settle()
        return read(layer.path)


def _in_new_copy(lab: Lab, read: Reader) -> float:
    with lab.temporary_path() as path:
        run("cp", "-a", lab.tree.path, path)
        lab.settle()
        return read(path)


def _first_read(lab: Lab, work: str, read: Reader, native: Mapping[str, Trial]) -> Comparison:
    peers = {**native, f"a new {overlay.PROGRAM}": lambda: _in_new_overlay(lab, read)}
    with lab.usual.store.mounted_fork() as (parent, path):
        read(path)
        return compare(work, partial(_in_new_fork, lab, parent, read), peers, lab.plan.slow_rounds)


def _repeated(lab: Lab, work: str, read: Reader) -> Iterator[Comparison]:
    with (
        lab.usual.store.mounted_fork() as (_, path),
        overlay.mounted(lab.tree.path, lab.new_path()) as layer,
    ):
        ours = partial(read, path)
        peers = {
            lab.filesystem: partial(read, lab.tree.path),
            overlay.PROGRAM: partial(read, layer.path),
        }
        for warm_up in [ours, *peers.values()] * 2:  # the first git status rewrites the index
            warm_up()
        lab.settle()
        yield compare(f"repeated {work}", ours, peers, lab.plan.rounds // 2 + 1).aiming(1.15)


def git_status(lab: Lab) -> Iterator[Comparison]:
    """repeated git status, beside the disk's filesystem and fuse-overlayfs"""
    return _repeated(lab, "`git status`", _git_status(lab))


def find(lab: Lab) -> Iterator[Comparison]:
    """repeated find -size, beside the same"""
    return _repeated(lab, "`find`", lambda path: run("find", path, "-size", "+1G").seconds)


def grep(lab: Lab) -> Iterator[Comparison]:
    """repeated grep -r, beside the same"""
    return _repeated(lab, "`grep -r`", _grep)


def first_git_status(lab: Lab) -> Iterator[Comparison]:
    """first git status in a fork of a workspace that has run one, beside a copy and an overlay"""
    read = _git_status(lab)
    copy = {f"a `cp -a` copy on {lab.filesystem}": partial(_in_new_copy, lab, read)}
    yield _first_read(lab, "first `git status` in a fork", read, copy).aiming(0.4)


def first_grep(lab: Lab) -> Iterator[Comparison]:
    """first grep -r in a fork, beside the disk's filesystem and fuse-overlayfs"""
    _grep(lab.tree.path)
    cached = {f"{lab.filesystem}, cached": partial(_grep, lab.tree.path)}
    yield _first_read(lab, "first `grep -r` in a fork", _grep, cached).aiming(3, 1)
