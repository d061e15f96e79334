"""Benchmark tasks as they are shipped: a folder with a Dockerfile, an instruction and tests.

`python3 -m snapfs.tasks`, or `snapfs-task`, does the same from the command line.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Self, Unpack

from . import _containers, errors
from ._archives import Tree
from ._container_files import copy_in, enter_directory, make_directories, tree_at
from ._private import Grading
from ._rollouts import Outcome, Policy, rollouts
from ._shell import in_bash
from ._task_files import refuse
from ._task_folder import SOLUTION, TESTS, Folder, read_folder
from ._values import Command, PathLike, host_path, script
from ._waiting import finish
from .options import RunOptions, fields, overlaid
from .rl import SUBMIT, Action, Program, Task
from .store import Store
from .workspace import AsyncWorkspace, Workspace

__all__ = ["BuiltTask", "build", "check"]

_NOT_STARTED = (125, 126, 127)


@dataclass(frozen=True)
class _Scoring:
    """A task's `reward` and `passed`, in a form that can be sent to another machine."""

    read: Callable[[Grading], dict[str, float]]

    def exactly(self, test: Grading) -> float:
        scores = self.read(test)
        if "reward" not in scores and len(scores) > 1:
            raise ValueError(f"none of the scores is called reward: {', '.join(scores)}")
        return scores.get("reward", sum(scores.values()))

    def reward(self, test: Grading) -> float:
        try:
            return self.exactly(test)
        except ValueError:
            return 0.0

    def passed(self, test: Grading) -> bool:
        return self.reward(test) >= 1


def _once(action: Action, task: Task, episode: Outcome) -> Action:
    return SUBMIT if episode.steps else action


class BuiltTask:
    """A task, and the workspace that its episodes start from. A `with` block removes that."""

    def __init__(self, folder: Folder, workspace: Workspace, task: Task) -> None:
        self._folder = folder
        self.workspace = workspace
        self.task = task

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *problem: object) -> None:
        self.workspace.__exit__()

    def _policy(self, command: str, files: Mapping[str, Tree], options: RunOptions) -> Policy:
        fields(options)
        words, too_long = in_bash(command)
        if too_long:
            raise errors.LimitError("an agent's command holds up to 127 KiB", "put it in a file")
        return partial(_once, Program(words, files, options))

    def oracle(self) -> Policy:
        """Runs the task's own solution."""
        folder = self._folder
        if not folder.solution:
            raise errors.NotFoundError(f"{folder.path} has no solution that is a shell script")
        return self._policy(folder.solve, {SOLUTION: folder.solution}, folder.solution_options)

    def agent(self, command: Command, **options: Unpack[RunOptions]) -> Policy:
        """Runs a command in the sandbox, with the instruction in $INSTRUCTION."""
        told = RunOptions(env={"INSTRUCTION": self.task.prompt})
        return self._policy(script(command), {}, overlaid(told, options))

    def nothing(self) -> Policy:
        """Submits the task as it is. A sound task gives that no reward."""
        return partial(_once, SUBMIT)

    def why_unscored(self, outcome: Outcome) -> str | None:
        """Tests that break or give no score count as 0. This tells that from a plain failure."""
        test = outcome.steps[-1].info["test"]
        try:
            _Scoring(self._folder.rewards).exactly(test)
        except ValueError as problem:
            if test.exit_code in _NOT_STARTED and not test.collected:
                last_line = (test.stdout + test.stderr).strip().rpartition("\n")[2]
                return f"{problem}: {last_line[-300:]}"
            return str(problem)
        return None

    def run(
        self,
        policy: Policy,
        count: int = 1,
        *,
        jobs: int | None = None,
        ray: PathLike | None = None,
    ) -> Iterator[Outcome]:
        """Plays `count` episodes, and gives each as it ends: here, `jobs` at a time, or on the Ray
        cluster, whose nodes share the remote that `ray` names."""
        if ray is None:
            yield from rollouts(self.workspace, self.task, policy, count, jobs=jobs)
            return
        from .ray import Fleet

        # An image is run as it was built, with its home and whatever looks like a credential.
        sent = self.workspace.push(ray, self.workspace.name, with_home=True, with_secrets=True)
        with Fleet(sent.name, ray, with_home=True) as fleet:
            yield from fleet.rollouts(self.task, policy, count)


async def _areas_holding(directory: str, workspace: AsyncWorkspace, task: Path) -> list[str]:
    """What an isolated test must take from the episode, besides the project, to see its work."""
    image = await workspace._link.request("image", {"ref": workspace.name})
    if PurePosixPath(directory).is_relative_to(image["project"]):
        return []
    if area := {image["home"]: "home:", "/tmp": "tmp:"}.get(directory):
        return [area]
    reason = f"its working directory {directory} cannot be isolated from the system's files"
    refuse(task, reason, "grade it live, or make a directory of its own the image's WORKDIR")


async def _prepare(
    folder: Folder, workspace: AsyncWorkspace, chosen: RunOptions, isolate: bool
) -> Task:
    startup = await _containers.startup_of(workspace, folder.container)
    whole = overlaid(startup.options, folder.options)
    await make_directories(workspace, folder.logs)
    acting = overlaid(overlaid(whole, folder.agent_options), chosen)
    directory = await enter_directory(workspace, acting)
    if folder.files:
        await copy_in(workspace, folder.files.items(), str(whole["cwd"]))
    scoring = _Scoring(folder.rewards)
    return Task(
        prompt=folder.instruction,
        test=in_bash(folder.test)[0],
        hidden={TESTS: {**await tree_at(workspace, TESTS), **folder.tests}},
        collect=folder.collect,
        reward=scoring.reward,
        passed=scoring.passed,
        test_each_step=False,
        live=not isolate,
        trust=await _areas_holding(directory, workspace, folder.path) if isolate else (),
        git_config=False,
        start=startup.start,
        ready="\n".join(filter(None, [startup.ready, folder.healthcheck])) or None,
        options=overlaid(whole, chosen),
        action_options=overlaid(folder.agent_options, chosen),
        test_options=overlaid(folder.test_options, chosen),
    )


def check(path: PathLike, *, variables: Mapping[str, str] = {}) -> None:
    """Raises UnavailableError, with the reason, if a task needs what snapfs lacks."""
    read_folder(Path(host_path(path)), variables, False)


def build(
    path: PathLike,
    store: Store | None = None,
    *,
    rebuild: bool = False,
    isolate: bool = False,
    variables: Mapping[str, str] = {},
    **options: Unpack[RunOptions],
) -> BuiltTask:
    """Pulls or builds a task's image, unless the store has it. `options` replace the task's own.

    With `rebuild`, it is imported again, and from its Dockerfile even if the task names an image.
    With `isolate`, the tests see a copy of the working directory on the untouched image.
    `variables` are those that the task may ask for.
    """
    options = _containers.in_place_of_network(options)
    folder = read_folder(Path(host_path(path)), variables, rebuild)
    label = folder.path.resolve().name
    made = finish(_containers.create((store or Store())._inner, folder.container, label, rebuild))
    try:
        task = finish(_prepare(folder, made, options, isolate))
        return BuiltTask(folder, Workspace(made), task)
    except BaseException:
        finish(made.remove(discard=True))
        raise


if __name__ == "__main__":
    from ._task_command import main

    main()
