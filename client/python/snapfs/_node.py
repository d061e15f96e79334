"""A fleet's work as one node does it, in its own store. This knows nothing of who sent it."""

import fcntl
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from . import errors
from ._explore import Patch
from ._rollouts import Outcome, Policy, play
from .rl import Environment, Task
from .store import Store
from .workspace import Workspace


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
        store = Store(self.store)
        with Environment(self._pull_once(store), task) as environment:
            outcome = play(environment, policy, index)
            test = outcome.steps[-1].info["test"]
            return self._send_back(store, outcome, test.id, self._new_name(index))

    def tidy(self) -> None:
        """Removes the base, and the forks of it that a killed worker left."""
        store = Store(self.store)
        if not store.path.exists():
            return
        names = [each.name for each in store.workspaces() if each.name.startswith(f"{self.id}-")]
        if names:
            store.request("rm", targets=names, force=True)
