"""What one node of a fleet pays, through the Python package and with no work in the commands."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import snapfs
from snapfs.rl import SUBMIT, Environment, Task

from ..bubblewrap import bare_bubblewrap
from ..command import run
from ..lab import Lab
from ..machine import disk_usage
from ..results import Comparison
from ..sampling import compare
from ..store import BASE, Store

_STEPS = 20
_TASK = Task(test="true", protect=["*_test.go"], test_each_step=False)


def _size(path: Path) -> int:
    return disk_usage(path, apparent=True)


def _machine_cpu() -> float:
    """Seconds that all CPUs have spent neither idle nor waiting."""
    user, nice, system, _, _, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


def _each(count: int, work: Callable[[int], object]) -> tuple[float, float]:
    """The time and the CPU time of one of so many turns."""
    start, cpu = time.monotonic(), _machine_cpu()
    for number in range(count):
        work(number)
    return (time.monotonic() - start) / count, (_machine_cpu() - cpu) / count


def _play(environment: Environment, number: int) -> snapfs.Run:
    environment.reset()
    for step in range(_STEPS):
        environment.step(f"echo {number} {step} >> notes").info["run"].check()
    test: snapfs.Run = environment.step(SUBMIT).info["test"]
    return test.check()


def _joining(lab: Lab, remote: Path) -> Iterator[Comparison]:
    def fresh(*command: str | Path) -> float:
        with lab.temporary_store() as store:
            lab.settle()
            return store(*command).seconds

    yield compare(
        "a node's `pull` of the base, from a directory",
        lambda: fresh("pull", remote, BASE),
        {"`init` of the tree": lambda: fresh("init", lab.tree.path)},
        lab.plan.slow_rounds,
    )
    peers = {"the tree": [_size(lab.tree.path)]}
    yield Comparison("what it moves", [_size(remote)], peers, "bytes")


def _episodes(lab: Lab, store: Store, remote: Path) -> Iterator[Comparison]:
    client, count, bubblewrap = store.client(), lab.plan.rounds, bare_bubblewrap()
    base, _ = client.pull(remote, BASE, BASE)
    disk, sent = store.disk(), _size(remote)
    with ExitStack() as kept:

        def episode(number: int) -> None:
            environment = kept.enter_context(Environment(base, _TASK))
            client.push(_play(environment, number), remote, f"episode-{number}")

        client.workspaces()  # starts the daemon
        lab.settle()
        ours = _each(count, episode)
        grown = store.disk() - disk
    bare = _each(count, lambda _: [run(*bubblewrap, "--", "true") for _ in range(_STEPS + 1)])
    work = f"an episode: a reset, {_STEPS} steps, a test and a `push`; mean of {count}"
    peer = f"{_STEPS + 1} bare bubblewraps"
    yield Comparison(work, [ours[0]], {peer: [bare[0]]})
    yield Comparison("the whole machine's CPU time for it", [ours[1]], {peer: [bare[1]]})
    yield Comparison("its disk on the node", [grown / count], {"the base's": [disk]}, "bytes")
    pushed = (_size(remote) - sent) / count
    yield Comparison("what it adds to the remote", [pushed], {"the base": [sent]}, "bytes")


def node(lab: Lab) -> Iterator[Comparison]:
    """what a node of a fleet pays to join, and for each episode"""
    with lab.temporary_path() as remote, lab.temporary_store() as store:
        lab.usual.store("push", BASE, remote, "--name", BASE)
        yield from _joining(lab, remote)
        yield from _episodes(lab, store, remote)
