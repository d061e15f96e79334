"""An environment for reinforcement learning, in Gymnasium's manner.

An episode is a fork of the task. The reward comes from another, throwaway fork, which takes the
episode's project and nothing else of it: no home, no /tmp, no process, and no protected path. So a
test run leaves no trace in the episode, and the episode has no hold on the test.
"""

import copy
import enum
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from . import errors
from ._explore import Patch, warn_of_unmatched
from ._observation import observation_of
from ._values import Command, script, words
from ._waiting import blocking, blocking_as, finish
from ._wire import is_argument
from .options import RunOptions, fields
from .results import Run
from .workspace import AsyncWorkspace, Workspace, fork_of

# Forks of an episode see this label too, and it keeps the task's snapshot from expiring.
_START = "task"
_AREAS = ("home:", "tmp:", "root:")
_SEED_BITS = 53
_SHUT_OUT = "cannot enter the run's working directory"


class Submit(enum.Enum):
    SUBMIT = enum.auto()


SUBMIT = Submit.SUBMIT
Action = str | Patch | Submit


def pass_or_fail(test: Run) -> float:
    return float(test.ok)


@dataclass(frozen=True, kw_only=True)
class Task:
    """What is asked of an episode, and how it is judged."""

    test: Command
    protect: Iterable[str] = ()  # as in .gitignore
    prompt: str = ""  # the first observation
    max_steps: int | None = None
    test_each_step: bool = True  # or else only at SUBMIT and at the last step
    reward: Callable[[Run], float] = pass_or_fail
    trust: Iterable[str] = ()  # areas that the test takes from the episode, such as "home:"
    options: RunOptions = field(default_factory=lambda: RunOptions())

    def __post_init__(self) -> None:
        for name in ("protect", "trust"):
            object.__setattr__(self, name, tuple(words(getattr(self, name))))
        object.__setattr__(self, "test", script(self.test))
        if not script(self.test).strip():
            raise errors.InvalidError("the task has no test")
        if self.max_steps is not None and self.max_steps < 1:
            raise errors.InvalidError("max_steps must be 1 or more")
        for area in set(self.trust) - set(_AREAS):
            raise errors.InvalidError(f"{area!r} is not an area", f"write {', '.join(_AREAS)}")


class Step(NamedTuple):
    observation: str
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]  # `run`, the action's, and `test`: each a Run, or None


def _unless_lost(run: Run) -> Run:
    """The daemon's death is no verdict on a policy."""
    if run.reason == "lost":
        raise errors.DisconnectedError(f"{run.id} was lost with its daemon or sandbox", result=run)
    return run


class AsyncEnvironment:
    """Episodes of `task`, each from `source` as it is at the first reset."""

    def __init__(self, source: AsyncWorkspace, task: Task) -> None:
        self.task = task
        self.steps = 0
        self._source = source
        self._episode: AsyncWorkspace | None = None
        self._tested: AsyncWorkspace | None = None
        self._over = False
        self._options = task.options
        self._seed: str | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *problem: object) -> None:
        await self.close()

    @property
    def workspace(self) -> AsyncWorkspace:
        """The episode's, for its files and its diff."""
        if not self._episode:
            raise errors.InvalidError("there is no episode", "call reset()")
        return self._episode

    @property
    def _start(self) -> str:
        return f"{self.workspace}@{_START}"

    async def reset(
        self, *, seed: int | None = None, options: RunOptions | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Starts an episode, and gives the task's prompt. A kept workspace stays as it is.

        `options` replace the task's of the same names, for this episode. `seed` fixes the random
        numbers of recorded runs, in this episode and in those that follow it without a seed.
        """
        chosen = self.task.options | (options or RunOptions())
        fields(chosen)  # refuses an unknown one before the last episode is gone
        if not self._episode:
            self._episode = await self._first_episode()
        elif self._episode._temporary:
            await self._episode.restore(self._start, runs="stop")
        else:
            self._episode = await self._episode_from(self._start)
        self.steps, self._over, self._options = 0, False, chosen
        if seed is not None:
            self._seed = str(seed)
        elif self._seed is not None:
            self._seed = str(self._draw("next episode"))
        return self.task.prompt, {}

    def _draw(self, purpose: str) -> int:
        """It keeps no state, so forks draw alike, and an extra test shifts no later number."""
        return random.Random(f"{self._seed} {purpose}").getrandbits(_SEED_BITS)

    def _run_options(self) -> RunOptions:
        options = self._options.copy()
        if self._seed is not None and options.get("record"):
            options["seed"] = self._draw(f"step {self.steps}")
        return options

    async def _first_episode(self) -> AsyncWorkspace:
        if globs := list(self.task.protect):
            request = {"ref": self._source.name, "globs": globs}
            warn_of_unmatched((await self._source._link.request("match", request))["unmatched"])
        return await self._episode_from(self._source.name)

    async def _episode_from(self, ref: str) -> AsyncWorkspace:
        episode = await fork_of(self._source._link, ref, None)
        try:
            await episode.snapshot(_START)
        except BaseException:
            await episode.remove(discard=True)
            raise
        return episode

    async def _run(self, workspace: AsyncWorkspace, command: Command, **more: Any) -> Run:
        """A policy can lock or remove the working directory. That fails a run, not the loop."""
        try:
            run = await workspace.run(command, **more, **self._run_options())
        except errors.SnapfsError as problem:
            if not problem.message.startswith(_SHUT_OUT):
                raise
            complain = ["sh", "-c", 'printf "%s\\n" "$1" >&2; exit 126', "sh", problem.message]
            run = await workspace.run(complain, **more, cwd="/")
        return _unless_lost(run)

    async def _act(self, action: Action) -> tuple[str, Run | None]:
        """An action that is refused is the policy's mistake, and so an observation."""
        if isinstance(action, Submit):
            return "", None
        if not isinstance(action, (str, Patch)):
            raise TypeError(f"an action is a command, a Patch or SUBMIT, not {action!r}")
        if isinstance(action, str) and not is_argument(action):
            return "the command holds a NUL, or is not Unicode", None
        if isinstance(action, str):
            run = await self._run(self.workspace, action, merge_errors=True, discard=False)
            return observation_of(run), run
        try:
            await self.workspace.patch(action.text)
        except UnicodeError:
            return "the patch is not Unicode", None
        except (errors.InvalidError, errors.ConflictError, errors.NotFoundError) as problem:
            await self.workspace.configure()  # raises if it is the workspace that is missing
            return problem.message, None
        return "", None

    async def step(self, action: Action) -> Step:
        """Runs a shell command, applies a Patch, or with SUBMIT ends the episode."""
        if self._over:
            raise errors.InvalidError("the episode is over", "call reset()")
        observation, run = await self._act(action)
        self.steps += 1
        last = self.steps == self.task.max_steps
        due = self.task.test_each_step or last or action is SUBMIT
        test = await self.test() if due else None
        terminated = action is SUBMIT or bool(test and test.ok)
        self._over = terminated or last
        reward = self.task.reward(test) if test else 0.0
        info = {"run": run, "test": test}
        return Step(observation, reward, terminated, last and not terminated, info)

    async def judge(self) -> AsyncWorkspace:
        """A new workspace with the episode's work, as the test sees it."""
        link = self.workspace._link
        judge = await fork_of(link, self._start, None)
        try:
            # All of it first, since a restore of paths would lose the times that make goes by.
            await judge.restore(self.workspace)
            if distrusted := [area for area in _AREAS if area not in self.task.trust]:
                await judge.restore(self._start, distrusted)
            if globs := list(self.task.protect):
                await link.request("protect", {"workspace": judge.name, "globs": globs})
        except BaseException:
            await judge.remove(discard=True)
            raise
        return judge

    async def test(self) -> Run:
        """Runs the task's test on the work so far. The run can be replayed until the next one."""
        await self._drop_tested()
        self._tested = await self.judge()
        return await self._run(self._tested, self.task.test)

    async def _drop_tested(self) -> None:
        tested, self._tested = self._tested, None
        if tested:
            await tested.__aexit__()

    async def fork(self) -> "AsyncEnvironment":
        """An independent copy of the episode, for tree search. Its processes are not copied."""
        branch = copy.copy(self)
        branch._episode, branch._tested = await self.workspace.fork(), None
        return branch

    async def close(self) -> None:
        """Removes the episode's workspace, unless `workspace.keep()` was called."""
        await self._drop_tested()
        episode, self._episode = self._episode, None
        if episode:
            await episode.__aexit__()


def _blocking_environment(inner: AsyncEnvironment) -> "Environment":
    made = Environment(Workspace(inner._source), inner.task)
    made._inner = inner
    return made


class Environment:
    """Episodes of `task`, each from `source` as it is at the first reset."""

    def __init__(self, source: Workspace, task: Task) -> None:
        self._inner = AsyncEnvironment(source._inner, task)
        self.task = task

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *problem: object) -> None:
        finish(self._inner.close())

    @property
    def workspace(self) -> Workspace:
        """The episode's, for its files and its diff."""
        return Workspace(self._inner.workspace)

    @property
    def steps(self) -> int:
        return self._inner.steps

    reset = blocking(AsyncEnvironment.reset)
    step = blocking(AsyncEnvironment.step)
    judge = blocking_as(AsyncEnvironment.judge, Workspace)
    test = blocking(AsyncEnvironment.test)
    fork = blocking_as(AsyncEnvironment.fork, _blocking_environment)
    close = blocking(AsyncEnvironment.close)
