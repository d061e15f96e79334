"""An environment for reinforcement learning, in Gymnasium's manner.

An episode is a fork of the task. The reward comes from another, throwaway fork, which takes the
episode's project and nothing else of it: no home, no /tmp, no process, and no protected path. So a
test run leaves no trace in the episode, and the episode has no hold on the test.

A `live` task is tested in the episode's own workspace instead, beside what it left running. There,
only the directories of `hidden` and `collect` are out of the episode's reach.
"""

import copy
import enum
import posixpath
import random
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from . import errors
from ._archives import Source, Tree, tree_of
from ._containers import start_and_await, without_git
from ._explore import Patch, warn_of_unmatched
from ._observation import observation_of
from ._private import Grading as Grading, run_privately
from ._shell import in_shell
from ._values import Command, script, words
from ._waiting import blocking, blocking_as, finish
from ._wire import NOT_AN_ARGUMENT, is_argument
from .options import RunOptions, fields, overlaid
from .results import Run
from .workspace import AsyncWorkspace, Workspace, fork_of

# Forks of an episode see this label too, and it keeps the task's snapshot from expiring.
_START = "task"
_AREAS = ("home:", "tmp:", "root:")
_SEED_BITS = 53


class Submit(enum.Enum):
    SUBMIT = enum.auto()


def _trees(sources: Mapping[str, Source]) -> dict[str, Tree]:
    """Read at once, so that a task is whole wherever it is sent."""
    return {posixpath.normpath(path): tree_of(source) for path, source in sources.items()}


@dataclass(frozen=True)
class Program:
    """An action outside the episode's shell, such as a whole agent, or a known solution."""

    command: Command
    files: Mapping[str, Source] = field(default_factory=dict, repr=False)  # as a task's `hidden`
    options: RunOptions = field(default_factory=lambda: RunOptions(), repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "files", _trees(self.files))


SUBMIT = Submit.SUBMIT
Action = str | Patch | Program | Submit


def exited_with_0(test: Run) -> bool:
    return test.ok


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
    reward: Callable[[Grading], float] = pass_or_fail
    passed: Callable[[Grading], bool] = exited_with_0  # which ends the episode
    trust: Iterable[str] = ()  # areas that the test takes from the episode, such as "home:"
    options: RunOptions = field(default_factory=lambda: RunOptions())
    action_options: RunOptions = field(default_factory=lambda: RunOptions())  # over `options`
    test_options: RunOptions = field(default_factory=lambda: RunOptions())  # the same
    shell: bool = True  # or else each command gets a new `sh`
    live: bool = False  # test in the episode's own workspace
    hidden: Mapping[str, Source] = field(default_factory=dict, repr=False)  # by where they go
    collect: Iterable[str] = ()  # directories whose files the test hands to `reward`
    services: bool = False  # those of snapfs.yaml
    start: Command | None = None  # stays in the background from an episode's beginning
    ready: Command | None = None  # ends once the episode may begin
    git_config: bool = True  # whether runs get yours

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", _trees(self.hidden))
        for name in ("protect", "trust", "collect"):
            object.__setattr__(self, name, tuple(words(getattr(self, name))))
        object.__setattr__(self, "test", script(self.test))
        if not script(self.test).strip():
            raise errors.InvalidError("the task has no test")
        fields(self.action_options | self.test_options)
        if self.max_steps is not None and self.max_steps < 1:
            raise errors.InvalidError("max_steps must be 1 or more")
        for area in set(self.trust) - set(_AREAS):
            raise errors.InvalidError(f"{area!r} is not an area", f"write {', '.join(_AREAS)}")


class Step(NamedTuple):
    observation: str
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]  # `run`, the action's, and `test`: a Run and a Grading, or None


async def _complaint(workspace: AsyncWorkspace, message: str, user: str | None = None) -> Grading:
    """A failed run, in place of one that the episode kept from starting."""
    complain = ["sh", "-c", 'printf "%s\\n" "$1"; exit 126', "sh", message]
    return await run_privately(workspace, complain, {}, discard=False, cwd="/", user=user)


async def _outcome(workspace: AsyncWorkspace, running: Awaitable[Grading]) -> Grading:
    """A policy can lock the working directory, remove a user, or put a file where the test has a
    directory. That fails a run, not the loop. The daemon's death is no verdict on a policy."""
    try:
        run = await running
    except errors.SnapfsError as problem:
        if problem.detail not in ("user", "cwd", "mount_point"):
            raise
        user = "0:0" if problem.detail == "user" else None
        return await _complaint(workspace, problem.message, user)
    if run.reason == "lost":
        raise errors.DisconnectedError(f"{run.id} was lost with its daemon or sandbox", result=run)
    return run


class AsyncEnvironment:
    """Episodes of `task`, each from `source` as it is at the first reset."""

    def __init__(self, source: AsyncWorkspace, task: Task) -> None:
        self.task = task
        self.steps = 0
        link = source._link if task.git_config else without_git(source._link)
        self._source = AsyncWorkspace(link, source.name)
        self._episode: AsyncWorkspace | None = None
        self._tested: AsyncWorkspace | None = None
        self._over = False
        self._chosen = RunOptions()  # for this episode
        self._seed: str | None = None
        self._directory: str | None = None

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
        chosen = options or RunOptions()
        fields(self.task.options | chosen)  # refuses an unknown one before the last episode is gone
        if not self._episode:
            self._episode = await self._first_episode()
        elif self._episode._temporary:
            await self._episode.restore(self._start, runs="stop")
        else:
            self._episode = await self._episode_from(self._start)
        self.steps, self._over, self._chosen = 0, False, chosen
        if seed is not None:
            self._seed = str(seed)
        elif self._seed is not None:
            self._seed = str(self._draw("next episode"))
        await self._bring_up(self._episode)
        return self.task.prompt, {}

    async def _bring_up(self, workspace: AsyncWorkspace) -> None:
        if self.task.services:
            await workspace._up_quietly(for_test=True)
        await start_and_await(workspace, self.task.start, self.task.ready, self._options)

    def _draw(self, purpose: str) -> int:
        """It keeps no state, so forks draw alike, and an extra test shifts no later number."""
        return random.Random(f"{self._seed} {purpose}").getrandbits(_SEED_BITS)

    @property
    def _options(self) -> RunOptions:
        return self.task.options | self._chosen

    def _run_options(self, phase: RunOptions) -> RunOptions:
        options = overlaid(overlaid(self._options, phase), self._chosen)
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

    async def _absolute(self, path: str) -> str:
        """A relative one starts where the task's runs do."""
        if not path.startswith("/") and not self._directory:
            cwd = self._options.get("cwd")
            self._directory = (await self._source.run("true", discard=True, cwd=cwd)).raw["cwd"]
        return posixpath.normpath(posixpath.join(self._directory or "/", path))

    async def _run(
        self,
        workspace: AsyncWorkspace,
        command: Command,
        files: Mapping[str, Source] = {},
        collect: Iterable[str] = (),
        **keywords: Any,
    ) -> Grading:
        given = {await self._absolute(path): tree_of(tree) for path, tree in files.items()}
        collect = [await self._absolute(path) for path in collect]
        running = run_privately(workspace, command, given, collect, discard=False, **keywords)
        return await _outcome(workspace, running)

    async def _perform(self, action: str | Program) -> Run:
        options = self._run_options(self.task.action_options)
        keywords: dict[str, Any] = dict(options)
        command: Command
        if isinstance(action, Program):
            keywords = dict(overlaid(overlaid({"linger": True}, options), action.options))
            command, keywords["files"] = action.command, action.files
        elif self.task.shell:
            command, keywords = in_shell(action, options)
        else:
            command = action
        return await self._run(self.workspace, command, merge_errors=True, **keywords)

    async def _act(self, action: Action) -> tuple[str, Run | None]:
        """An action that is refused is the policy's mistake, and so an observation."""
        if isinstance(action, Submit):
            return "", None
        if not isinstance(action, (str, Patch, Program)):
            raise TypeError(f"an action is a command, a Patch, a Program or SUBMIT, not {action!r}")
        if isinstance(action, str) and not is_argument(action):
            return NOT_AN_ARGUMENT, None
        if not isinstance(action, Patch):
            run = await self._perform(action)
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
        terminated = action is SUBMIT or bool(test and self.task.passed(test))
        self._over = terminated or last
        reward = self.task.reward(test) if test else 0.0
        info = {"run": run, "test": test}
        return Step(observation, reward, terminated, last and not terminated, info)

    async def judge(self) -> AsyncWorkspace:
        """A new workspace with the episode's work, as the test sees it."""
        judge = await fork_of(self.workspace._link, self._start, None)
        try:
            # All of it first, since a restore of paths would lose the times that make goes by.
            await judge.restore(self.workspace)
            if distrusted := [area for area in _AREAS if area not in self.task.trust]:
                await judge.restore(self._start, distrusted)
            await self._protect(judge)
        except BaseException:
            await judge.remove(discard=True)
            raise
        return judge

    async def _protect(self, workspace: AsyncWorkspace) -> None:
        if globs := list(self.task.protect):
            await workspace._ask("protect", globs=globs)

    async def test(self) -> Grading:
        """Runs the task's test on the work so far. The run can be replayed until the next one."""
        await self._drop_tested()
        if self.task.live:
            await self._protect(workspace := self.workspace)
        else:
            self._tested = workspace = await self.judge()
            try:
                await self._bring_up(workspace)
            except (errors.ServiceError, errors.CommandError) as problem:
                return await _complaint(workspace, problem.message)
        task, options = self.task, self._run_options(self.task.test_options)
        return await self._run(workspace, task.test, task.hidden, task.collect, **options)

    async def _drop_tested(self) -> None:
        tested, self._tested = self._tested, None
        if tested:
            await tested.__aexit__()

    async def fork(self) -> "AsyncEnvironment":
        """An independent copy of the episode, for tree search, with its shell's state.

        Processes are not copied: the task's services start again, and no other jobs.
        """
        branch = copy.copy(self)
        branch._episode, branch._tested = await self.workspace.fork(), None
        try:
            await branch._bring_up(branch._episode)
        except BaseException:
            await branch.close()
            raise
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
