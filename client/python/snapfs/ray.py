"""Explorations and rollouts on the nodes of a Ray cluster.

Ray schedules. Each candidate and each episode is one of its tasks, which needs nothing but the
remote, and pushes what it has to keep before it returns. So a task can run on any node, and when a
node is lost, only the tasks that it was running are repeated.
"""

import itertools
import os
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self, Unpack

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from . import errors
from ._explore import Patch, listed
from ._node import Job
from ._rollouts import Outcome, Policy
from ._values import PathLike, host_path, words
from ._wire import Json
from .options import RunOptions, fields
from .results import LeftOut
from .rl import Task
from .workspace import Workspace

__all__ = ["Fleet", "Outcome", "Policy", "Search"]

_IN_FLIGHT = 10_000  # tasks that Ray is given at a time
_TIDY_SECONDS = 60
_CANCEL_SECONDS = 3


@dataclass(frozen=True)
class Search:
    winner: Outcome | None
    candidates: list[Outcome]  # in the order given


def _perform(work: Callable[..., Outcome], *arguments: Any) -> Outcome:
    outcome = work(*arguments)
    outcome.node = ray.get_runtime_context().get_node_id()
    return outcome


def _collect(reference: Any, index: int) -> Outcome:
    try:
        outcome: Outcome = ray.get(reference)
        return outcome
    except ray.exceptions.RayError as problem:
        return Outcome(index, error=getattr(problem, "cause", problem))


def _cancel(references: list[Any]) -> None:
    """Ray drops a cancellation that reaches a task just as it starts, so each is repeated."""
    for _ in range(_TIDY_SECONDS // _CANCEL_SECONDS):
        for reference in references:
            ray.cancel(reference)
        _, references = ray.wait(references, num_returns=len(references), timeout=_CANCEL_SECONDS)
        if not references:
            return


def _rank(outcome: Outcome) -> tuple[bool, float, int]:
    return outcome.score is not None, outcome.score or 0, -outcome.index


class Fleet:
    """Work on forks of `base`: a workspace, which is pushed now, or a name in `remote`.

    Every node must reach `remote`. `store` is the path of each node's own store, by default the one
    that its environment gives. `push` says whose last test goes to the remote. `ray_options` are
    those of a Ray task, such as `num_cpus` and `max_retries`.
    """

    def __init__(
        self,
        base: Workspace | str,
        remote: PathLike,
        *,
        store: PathLike | None = None,
        push: Iterable[str] = ("passed", "failed"),
        with_home: bool = False,
        with_secrets: bool = False,
        **ray_options: Any,
    ) -> None:
        self.id = f"fleet-{uuid.uuid4().hex[:12]}"
        self.remote = host_path(remote)
        if ":" not in self.remote.partition("/")[0]:
            self.remote = os.path.abspath(self.remote)
        verdicts = words(push)
        for verdict in set(verdicts) - {"passed", "failed"}:
            raise errors.InvalidError(f"push takes passed and failed, not {verdict!r}")
        retried = [errors.DisconnectedError, errors.UnreachableError]
        self._task = ray.remote(_perform).options(
            **{"max_retries": 3, "retry_exceptions": retried, **ray_options}
        )
        self.left_out: list[LeftOut] = []  # of the base, so the nodes lack it
        if not isinstance(base, str):
            sent = base.push(
                self.remote, f"{self.id}-base", with_home=with_home, with_secrets=with_secrets
            )
            base, self.left_out = sent.name, sent.left_out
        if self.left_out:
            names = ", ".join(repr(each.name) for each in self.left_out)
            warnings.warn(f"left out as secret: {names}; see with_secrets", stacklevel=2)
        path = None if store is None else os.fspath(store)
        self._job = Job(self.id, self.remote, base, path, verdicts, with_home, with_secrets)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *problem: object) -> None:
        self.close()

    def _spread(
        self, work: Callable[..., Outcome], inputs: Iterable[tuple[Any, ...]]
    ) -> Generator[Outcome, None, None]:
        """Takes each result off its node as soon as it is there."""
        waiting = enumerate(inputs)
        running: dict[Any, int] = {}
        try:
            while True:
                for index, arguments in itertools.islice(waiting, _IN_FLIGHT - len(running)):
                    running[self._task.remote(work, index, *arguments)] = index
                if not running:
                    return
                ray.wait(list(running))
                for reference in ray.wait(list(running), num_returns=len(running), timeout=0)[0]:
                    yield _collect(reference, running.pop(reference))
        finally:
            if running and ray.is_initialized():
                _cancel(list(running))

    def explore(
        self,
        candidates: Iterable[str | Patch],
        *,
        test: str,
        protect: Iterable[str] = (),
        score: str | None = None,
        first: bool = False,
        **options: Unpack[RunOptions],
    ) -> Search:
        """As Workspace.explore. With `first`, those that had not ended are left out."""
        fields(options)  # refuses a misspelt one here, not on every node
        settings: Json = {"test": test, "protect": words(protect), "score": score, **options}
        inputs = [(candidate, settings) for candidate in listed(candidates)]
        if not inputs:
            raise errors.InvalidError("there is no candidate")
        found = []
        with closing(self._spread(self._job.explore, inputs)) as outcomes:
            for outcome in outcomes:
                found.append(outcome)
                if first and outcome.passed:
                    break
        found.sort(key=lambda outcome: outcome.index)
        if found[0].error and all(outcome.error for outcome in found):
            raise found[0].error
        passed = [outcome for outcome in found if outcome.passed]
        return Search(max(passed, key=_rank) if passed else None, found)

    def rollouts(self, task: Task, policy: Policy, count: int) -> Iterator[Outcome]:
        """Plays `count` episodes, and gives each as it ends. `policy` is called on the nodes."""
        fields(task.options)
        shared = ray.put(task), ray.put(policy)
        return self._spread(self._job.roll_out, itertools.repeat(shared, count))

    def close(self) -> None:
        """Removes its workspaces from the nodes that still answer. What was pushed stays."""
        tidy = ray.remote(Job.tidy)
        tasks = [
            tidy.options(
                num_cpus=0,
                max_retries=0,
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
            ).remote(self._job)
            for node in ray.nodes()
            if node["Alive"]
        ]
        ray.wait(tasks, num_returns=len(tasks), timeout=_TIDY_SECONDS)
