"""The command `snapfs-task`."""

import argparse
import json
import os
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import errors, tasks
from ._archives import below, write_out
from ._rewards import DIRECTORY
from ._rollouts import Outcome, Policy
from ._wire import Json

_FAILED, _BROKEN, _INTERRUPTED = 1, 2, 130


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not 1 or more")
    return int(text)


def _own_variable(name: str) -> tuple[str, str]:
    if name not in os.environ:
        raise argparse.ArgumentTypeError(f"you have no variable {name}")
    return name, os.environ[name]


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    return (name, value) if equals else _own_variable(name)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="snapfs-task",
        description="Build each task, run its solution or an agent, and grade the result. The exit "
        "status is 0 if every trial scored 1, 2 if a trial could not be run, and 1 otherwise.",
    )
    add, who = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    many: dict[str, Any] = {"action": "append", "default": []}
    add("folders", nargs="+", type=Path, metavar="DIR", help="a task, or a directory of tasks")
    who("--agent", metavar="SHELL",
        help="run this command instead of the solution, with the instruction in $INSTRUCTION")
    who("--nothing", action="store_true", help="grade the task without changing anything")
    who("--check", action="store_true", help="only list the tasks that snapfs cannot run")
    add("-n", "--count", type=_positive, default=1, metavar="N", help="run N trials of each task")
    add("-j", "--jobs", type=_positive, metavar="N",
        help="run N trials at a time (default: one for each CPU)")
    add("--ray", metavar="REMOTE", help="run the trials on a Ray cluster whose nodes share REMOTE")
    add("--isolate", action="store_true",
        help="grade a copy of the working directory on the untouched image")
    add("--rebuild", action="store_true",
        help="import the image again, from the Dockerfile if there is one")
    add("--output", type=Path, metavar="DIR", help="write each trial's logs to DIR/TASK/N")
    add("--json", action="store_true", help="print a JSON object for each trial")
    add("--allow", **many, metavar="HOST", help="allow this host instead of the task's network")
    add("--net", choices=["none", "host"], help="use no network, or the host's, instead")
    add("--memory", metavar="SIZE", help="replace the task's memory limit")
    add("--timeout", metavar="TIME", help="replace the timeouts of the agent and the tests")
    add("--pass", **many, type=_own_variable, dest="passed", metavar="NAME",
        help="give the task this variable of yours, if it asks for it")
    add("-e", "--env", **many, type=_setting, metavar="NAME[=VALUE]",
        help="set a variable for the agent")
    add("--secret", **many, type=_own_variable, metavar="NAME",
        help="give the agent this variable of yours, and never store it")
    add("--ro", **many, metavar="HOSTPATH", help="mount this host path read-only for the agent")
    return parser


def _find(folders: list[Path]) -> list[Path]:
    def tasks_in(folder: Path) -> list[Path]:
        inner = {file.parent for file in folder.glob("*/task.[ty][oa]ml")}
        return [folder] if any(folder.glob("task.[ty][oa]ml")) or not inner else sorted(inner)

    return [task for folder in folders for task in tasks_in(folder)]


def _policy(built: tasks.BuiltTask, given: argparse.Namespace) -> Policy:
    if given.agent is None:
        return built.nothing() if given.nothing else built.oracle()
    return built.agent(given.agent, env=dict(given.env), secret=dict(given.secret), ro=given.ro)


def _describe(built: tasks.BuiltTask, outcome: Outcome) -> Json:
    if outcome.error:
        return {"trial": outcome.index + 1, "reward": None, "error": str(outcome.error)}
    agent, test = outcome.steps[0].info["run"], outcome.steps[-1].info["test"]
    cut_short = agent and agent.reason != "exit" and f"the agent was ended by: {agent.reason}"
    return {
        "trial": outcome.index + 1,
        "reward": outcome.score,
        "note": built.why_unscored(outcome) or cut_short or None,
        "agent_exit": agent and agent.exit_code,
        "agent_ms": agent and agent.wall_ms,
        "test_ms": test.wall_ms,
        "pushed": outcome.pushed,
    }


def _save(outcome: Outcome, directory: Path) -> None:
    test = outcome.steps[-1].info["test"]
    with suppress(FileNotFoundError):  # an earlier trial's reward must not pass for this one's
        shutil.rmtree(directory / "verifier")
    write_out(below(DIRECTORY, test.collected).items(), directory / "verifier")
    (directory / "agent.txt").write_text(outcome.steps[0].observation, encoding="utf-8")
    (directory / "tests.txt").write_text(test.stdout + test.stderr, encoding="utf-8")


def _plain(text: str) -> str:
    """A task's names and output must not control the terminal."""
    return "".join(it if it.isprintable() or it == "\n" else ascii(it)[1:-1] for it in text)


def _show(name: str, row: Json, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"task": name, **row}), flush=True)
    elif "error" in row:
        print(_plain(f"snapfs-task: {name}: {row['error']}"), file=sys.stderr)
    else:
        note = f" ({row['note']})" if row["note"] else ""
        print(_plain(f"{name} #{row['trial']}: reward {row['reward']:g}{note}"), flush=True)


def _try(folder: Path, given: argparse.Namespace) -> list[Json]:
    name, rows = folder.resolve().name, []
    if given.check:
        tasks.check(folder, variables=dict(given.passed))
        return []
    chosen = {key: vars(given)[key] for key in ("allow", "net", "memory", "timeout")}
    options = {key: value for key, value in chosen.items() if value}
    options |= {"rebuild": given.rebuild, "isolate": given.isolate, "variables": dict(given.passed)}
    with tasks.build(folder, **options) as built:
        policy = _policy(built, given)
        for outcome in built.run(policy, given.count, jobs=given.jobs, ray=given.ray):
            rows.append(_describe(built, outcome))
            if given.output and not outcome.error:
                _save(outcome, given.output / name / str(outcome.index + 1))
            _show(name, rows[-1], given.json)
    return rows


def _try_all(given: argparse.Namespace) -> int:
    folders, rows = _find(given.folders), []
    for folder in folders:
        try:
            rows += _try(folder, given)
        except (errors.SnapfsError, OSError, ImportError) as problem:
            rows.append({"trial": None, "reward": None, "error": str(problem)})
            _show(folder.resolve().name, rows[-1], given.json)
    rewards = [row["reward"] for row in rows if row["reward"] is not None]
    passed = sum(reward >= 1 for reward in rewards)
    if given.check and not given.json:
        print(f"{len(folders) - len(rows)} of {len(folders)} tasks need nothing that snapfs lacks")
    elif rewards and not given.json:
        print(f"{passed} of {len(rewards)} passed; mean reward {sum(rewards) / len(rewards):.3g}")
    return _BROKEN if len(rewards) < len(rows) else _FAILED if passed < len(rewards) else 0


def main() -> None:
    given = _parser().parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(_try_all(given))
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
