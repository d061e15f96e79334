"""Episodes of a task in a Debian image, beside a fresh container for each."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import snapfs
from snapfs.rl import Environment, Task

from ..command import Failure
from ..container import Containers
from ..lab import Lab
from ..results import Comparison
from ..sampling import compare, seconds_of

_EPISODES, _JOBS = 100, 2
_WORK = "echo 42 > /etc/answer; echo notes > /tmp/notes"
_TEST = "grep -cx 42 /etc/answer > /logs/verifier/reward.txt"

# Graded as a benchmark's task is. A container does both commands in its one run.
_TASK = Task(
    test="bash /tests/test.sh",
    live=True,
    hidden={"/tests": {"test.sh": _TEST}},
    collect=["/logs/verifier"],
    reward=lambda test: float(test.files["/logs/verifier/reward.txt"]),
    test_each_step=False,
    max_steps=1,
)


@cache
def _containers(lab: Lab) -> Containers:
    return Containers(lab.new_path())


@contextmanager
def _imported(lab: Lab) -> Iterator[snapfs.Workspace]:
    with lab.temporary_store() as store:
        yield store.client().init(image=_containers(lab).image, name="task")


def _in_parallel(lab: Lab, play: Callable[[], None]) -> float:
    """In processes, since only a main thread can time a command."""
    players = [multiprocessing.get_context("fork").Process(target=play) for _ in range(_JOBS)]
    lab.settle()
    start = time.monotonic()
    for player in players:
        player.start()
    for player in players:
        player.join()
    if any(player.exitcode for player in players):
        raise Failure("an episode failed")
    return time.monotonic() - start


def task_reset(lab: Lab) -> Iterator[Comparison]:
    """a reset and a first command in an episode's shell, beside a fresh container"""
    containers = _containers(lab)
    task = Task(test="true", test_each_step=False)
    with _imported(lab) as base, Environment(base, task) as environment:

        def begin() -> None:
            environment.reset()
            environment.step("true").info["run"].check()

        def after_an_episode() -> float:
            environment.step(_WORK)
            lab.settle()
            return seconds_of(begin)

        begin()
        peers = {containers.name: lambda: containers.run("bash", "-c", "true").seconds}
        work = "a reset and the first command of a task"
        yield compare(work, after_an_episode, peers, min(lab.plan.rounds, 15)).aiming(0.05)


def task_episodes(lab: Lab) -> Iterator[Comparison]:
    """100 graded episodes of a short task, two at a time, beside fresh containers"""
    containers, count = _containers(lab), min(_EPISODES, lab.plan.crowd // 10)

    def in_workspace(base: snapfs.Workspace) -> None:
        with Environment(base, _TASK) as environment:
            for _ in range(count // _JOBS):
                environment.reset()
                if environment.step(_WORK).reward != 1:
                    raise Failure("an episode got no reward")

    def in_containers() -> None:
        for _ in range(count // _JOBS):
            containers.run("bash", "-ec", f"{_WORK}; mkdir -p /logs/verifier; {_TEST}")

    with _imported(lab) as base:
        ours = _in_parallel(lab, lambda: in_workspace(base))
    theirs = _in_parallel(lab, in_containers)
    work = f"{count} episodes of a short task, two at a time"
    yield Comparison(work, [ours], {containers.name: [theirs]}).aiming(0.25)
