"""Reading a task's folder, in Harbor's layout or in the one that Terminal-Bench had before it."""

import codecs
import re
import shlex
import stat
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from . import _rewards, errors
from ._archives import Member, Tree, member_at, tree_of
from ._compose import container_in
from ._containers import Container
from ._private import Grading
from ._task_files import read_text, read_yaml, refuse
from ._wire import Json
from .options import RunOptions

TESTS, SOLUTION = "/tests", "/solution"

_TEMPLATE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")

# As Docker does, it counts no failure of the first moments.
_HEALTH = """
end=$(($(date +%s) + {grace})); failures=0
until timeout {timeout} sh -c {command}; do
    [ "$(date +%s)" -lt $end ] || [ $((failures += 1)) -lt {retries} ] || exit 1
    sleep {interval}
done"""


@dataclass(frozen=True, kw_only=True)
class Folder:
    path: Path
    instruction: str
    container: Container
    tests: Tree
    test: str  # a shell command, as is `solve`
    solution: Tree  # empty if it has none that can be run
    solve: str
    rewards: Callable[[Grading], dict[str, float]]
    logs: list[str]  # the directories that a harness provides
    collect: list[str] = field(default_factory=list)
    files: Tree = field(default_factory=dict)  # for the working directory
    healthcheck: str | None = None
    options: RunOptions
    agent_options: RunOptions
    solution_options: RunOptions = field(default_factory=lambda: RunOptions())
    test_options: RunOptions


def network(task: Path, mode: str, hosts: Iterable[str]) -> RunOptions:
    """A task never gets the host's own network, whose ports its copies would compete for."""
    if mode not in ("public", "allowlist", "no-network"):
        raise errors.InvalidError(f"{task} has the unknown network_mode {mode!r}")
    if mode != "allowlist":
        return RunOptions(allow=["@public"] if mode == "public" else [])
    for host in (allowed := list(hosts)):
        if not re.fullmatch(r"(\*\.)?([\w-]+\.)+[A-Za-z][\w-]*\.?", host):
            refuse(task, f"it allows {host}, which is not a public name", "give your own allow")
    return RunOptions(allow=allowed)


def _script(path: Path) -> Member:
    """Executable, and as it would be had it been saved on Linux."""
    if not path.is_file():
        raise errors.NotFoundError(f"no file {path}")
    text = member_at(path.resolve()).content.removeprefix(codecs.BOM_UTF8)
    from_windows = text.partition(b"\n")[0].endswith(b"\r")
    return Member(stat.S_IFREG | 0o755, text.replace(b"\r\n", b"\n") if from_windows else text)


def _with_script(directory: Path, script: Path) -> Tree:
    runnable = {script.name: _script(script)}
    return tree_of(directory) | runnable if directory.is_dir() else runnable


def _environment(file: Path, given: Mapping[str, str], variables: Mapping[str, str]) -> RunOptions:
    """A task asks for a variable of the user's with ${NAME}, and gets only those in `variables`."""
    plain, secret = {}, {}
    for name, value in given.items():
        if not (asked := _TEMPLATE.fullmatch(str(value))):
            plain[name] = str(value)
        elif asked[1] in variables:
            secret[name] = variables[asked[1]]
        elif asked[2] is not None:
            plain[name] = asked[2]
        else:
            hint = f"give it with --pass {asked[1]}, or in Python's variables"
            raise errors.UntrustedError(f"{file} asks for your variable {asked[1]}", hint)
    return RunOptions(env=plain, secret=secret) if secret else RunOptions(env=plain)


def _phase(file: Path, table: Json, variables: Mapping[str, str], seconds: float) -> RunOptions:
    options = _environment(file, table.get("env", {}), variables)
    options["timeout"] = float(table.get("timeout_sec", seconds))
    if "user" in table:
        options["user"] = str(table["user"])
    if "network_mode" in table:
        options |= network(file, table["network_mode"], table.get("allowed_hosts", ()))
    return options


def _whole(file: Path, table: Json, variables: Mapping[str, str]) -> RunOptions:
    usual = "public" if table.get("allow_internet", True) else "no-network"
    options = network(file, table.get("network_mode", usual), table.get("allowed_hosts", ()))
    if memory := f"{table['memory_mb']}M" if "memory_mb" in table else table.get("memory"):
        options["memory"] = memory
    if disk := f"{table['storage_mb']}M" if "storage_mb" in table else table.get("storage"):
        options["disk"] = disk
    if "workdir" in table:
        options["cwd"] = table["workdir"]
    return options | _environment(file, table.get("env", {}), variables)


def _healthcheck(table: Json) -> str:
    return _HEALTH.format(
        command=shlex.quote(table["command"]),
        grace=int(table.get("start_period_sec", 0)),
        timeout=float(table.get("timeout_sec", 30)),
        retries=int(table.get("retries", 3)),
        interval=float(table.get("interval_sec", 5)),
    )


def _check_needs(path: Path, config: Json) -> None:
    environment, verifier = config.get("environment", {}), config.get("verifier", {})
    mode = verifier.get("environment_mode")
    needs = {
        "it needs a GPU": environment.get("gpus"),
        "it needs a TPU": environment.get("tpu"),
        "it needs Windows": environment.get("os", "linux").lower() != "linux",
        "it has several steps, which only Harbor plays": config.get("steps"),
        "its verifier has a container of its own, which only Harbor starts": (
            "environment" in verifier or mode == "separate"
        ),
    }
    for reason in filter(needs.get, needs):
        refuse(path, reason)


def _harbor(path: Path, variables: Mapping[str, str], prefer_build: bool) -> Folder:
    file, directory = path / "task.toml", path / "environment"
    config = tomllib.loads(read_text(file))
    _check_needs(path, config)
    environment, solve = config.get("environment", {}), path / "solution/solve.sh"
    container = container_in(directory, environment.get("docker_image"), prefer_build)
    is_loose = directory.is_dir() and not any(directory.glob("[Dd]ocker[f-]*"))
    solving = {"DEBIAN_FRONTEND": "noninteractive", **config.get("solution", {}).get("env", {})}
    return Folder(
        path=path,
        instruction=read_text(path / "instruction.md"),
        container=container,
        tests=_with_script(path / "tests", path / "tests/test.sh"),
        test=f"{TESTS}/test.sh",
        solution=_with_script(solve.parent, solve) if solve.exists() else {},
        solve=f"{SOLUTION}/solve.sh",
        rewards=_rewards.from_files,
        logs=["/logs/agent", "/logs/artifacts", _rewards.DIRECTORY],
        collect=[_rewards.DIRECTORY],
        files=tree_of(directory) if is_loose else {},
        healthcheck=environment.get("healthcheck") and _healthcheck(environment["healthcheck"]),
        options=_whole(file, environment, variables),
        agent_options=_phase(file, config.get("agent", {}), variables, 0),
        solution_options=_environment(file, solving, variables),
        test_options=_phase(file, config.get("verifier", {}), variables, 600),
    )


def _terminal_bench(path: Path) -> Folder:
    config, solve = read_yaml(path / "task.yaml"), path / "solution.sh"
    if config.get("parser_name", "pytest") != "pytest":
        refuse(path, f"its results need the parser {config['parser_name']}")
    if config.get("run_tests_in_same_shell"):
        refuse(path, "its tests run in the agent's own shell")
    return Folder(
        path=path,
        instruction=config["instruction"],
        container=container_in(path, None, True),
        tests=_with_script(path / "tests", path / "run-tests.sh"),
        test=f"bash {TESTS}/run-tests.sh 2>&1",
        solution={solve.name: _script(solve)} if solve.exists() else {},
        solve=f"bash {SOLUTION}/solution.sh",
        rewards=_rewards.from_pytest,
        logs=["/logs", "/agent-logs"],
        options=network(path, "public", ()),
        agent_options={"timeout": float(config.get("max_agent_timeout_sec", 360))},
        test_options={"timeout": float(config.get("max_test_timeout_sec", 60)), "user": "0:0"},
    )


def read_folder(path: Path, variables: Mapping[str, str], prefer_build: bool) -> Folder:
    if not ((path / "task.toml").exists() or (path / "task.yaml").exists()):
        raise errors.NotFoundError(f"{path} has no task.toml and no task.yaml")
    try:
        if (path / "task.toml").exists():
            return _harbor(path, variables, prefer_build)
        return _terminal_bench(path)
    except errors.SnapfsError:
        raise
    except KeyError as problem:
        raise errors.InvalidError(f"the settings of {path} lack {problem}") from None
    except (AttributeError, OSError, TypeError, ValueError) as problem:
        raise errors.InvalidError(f"cannot read the task {path}: {problem}") from None
