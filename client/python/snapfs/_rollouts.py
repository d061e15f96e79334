"""Playing episodes with a policy, from their reset to their reward."""

import os
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from . import errors
from .results import Candidate
from .rl import Action, Environment, Step, Task
from .workspace import Workspace


@dataclass
class Outcome:
    """How a candidate or an episode fared."""

    index: int  # its place among those given
    node: str | None = None
    passed: bool = False
    score: float | None = None  # an episode's is the sum of its rewards
    pushed: str | None = None  # the name of its last test's run in the remote
    candidate: Candidate | None = None
    actions: list[Action] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    error: BaseException | None = None  # why there is no verdict


# Is given the task, and its episode's `index`, `actions` and `steps` so far.
Policy = Callable[[Task, Outcome], Action]


def play(
    environment: Environment, policy: Policy, index: int, stop: threading.Event | None = None
) -> Outcome:
    task, outcome = environment.task, Outcome(index)
    environment.reset()
    while not (stop and stop.is_set()):
        outcome.actions.append(policy(task, outcome))
        outcome.steps.append(step := environment.step(outcome.actions[-1]))
        if step.terminated or step.truncated:
            outcome.passed = task.passed(step.info["test"])
            outcome.score = sum(each.reward for each in outcome.steps)
            break
    return outcome


def rollouts(
    source: Workspace, task: Task, policy: Policy, count: int, *, jobs: int | None = None
) -> Iterator[Outcome]:
    """Plays `count` episodes, `jobs` at a time, and gives each as it ends.

    Each thread resets one workspace again and again, so that its caches stay warm.
    """
    waiting, ended, stop = iter(range(count)), queue.SimpleQueue[Outcome](), threading.Event()
    jobs = min(count, jobs or len(os.sched_getaffinity(0)))
    environments = [Environment(source, task) for _ in range(jobs)]

    def work(environment: Environment) -> None:
        while not stop.is_set() and (index := next(waiting, None)) is not None:
            try:
                ended.put(play(environment, policy, index, stop))
            except Exception as problem:
                ended.put(Outcome(index, error=problem))

    threads = [threading.Thread(target=work, args=[each], daemon=True) for each in environments]
    try:
        for thread in threads:
            thread.start()
        yield from (ended.get() for _ in range(count))
    finally:
        stop.set()
        for thread, environment in zip(threads, environments):
            while thread.is_alive():
                with suppress(errors.SnapfsError):
                    environment.workspace.stop()
                thread.join(0.2)
            environment.close()
