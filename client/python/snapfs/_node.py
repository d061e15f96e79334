"""A fleet's work as one node does it, in its own store. This knows nothing of who sent it."""

import fcntl
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from . import errors
from ._explore import Patch
from .results import Candidate
from .rl import Action, Environment, Step, Task
from .store import Store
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


@dataclass(frozen=True)
class Job:
    """Its id starts the name of each thing that it makes, on a node or in the remote."""

    id: str
    remote: str
    base: str
    store: str | None
    push: Iterable[str]
    with_home: bool
    with_secrets: bool

    def _pull_once(self, store: Store) -> Workspace:
        name = f"{self.id}-base"
        with suppress(errors.NotFoundError):
            return store.workspace(name)
        with open(store.path / "fleet.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # the node's other workers wait, and then find it
            with suppress(errors.NotFoundError):
                return store.workspace(name)
            return store.pull(self.remote, self.base, name)[0]

    def _new_name(self, index: int) -> str:
        """Each attempt has its own, since one that was given up for lost may still be at work."""
        return f"{self.id}-{index}-{uuid.uuid4().hex[:8]}"

    def _send_back(self, store: Store, outcome: Outcome, run: str | None, name: str) -> Outcome:
        if run and ("passed" if outcome.passed else "failed") in self.push:
            store.push(
                run, self.remote, name, with_home=self.with_home, with_secrets=self.with_secrets
            )
            outcome.pushed = name
        return outcome

    def explore(self, index: int, candidate: str | Patch, settings: dict[str, Any]) -> Outcome:
        store, name = Store(self.store), self._new_name(index)
        base = self._pull_once(store)
        (tried,) = base.explore([candidate], name=name, keep=True, **settings).candidates
        try:
            outcome = Outcome(index, passed=tried.passed, score=tried.score, candidate=tried)
            return self._send_back(store, outcome, tried.run, name)
        finally:
            store.workspace(tried.workspace).remove()

    def roll_out(self, index: int, task: Task, policy: Policy) -> Outcome:
        store, outcome = Store(self.store), Outcome(index)
        with Environment(self._pull_once(store), task) as environment:
            environment.reset()
            while True:
                action = policy(task, outcome)
                step = environment.step(action)
                outcome.actions.append(action)
                outcome.steps.append(step)
                if step.terminated or step.truncated:
                    break
            test = step.info["test"]
            outcome.passed, outcome.score = test.ok, sum(each.reward for each in outcome.steps)
            return self._send_back(store, outcome, test.id, self._new_name(index))

    def tidy(self) -> None:
        """Removes the base, and the forks of it that a killed worker left."""
        store = Store(self.store)
        if not store.path.exists():
            return
        names = [each.name for each in store.workspaces() if each.name.startswith(f"{self.id}-")]
        if names:
            store.request("rm", targets=names, force=True)
