"""The one container of a task's directory, from its Dockerfile and its Compose file."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import errors
from ._containers import Container
from ._task_files import read_yaml, refuse
from ._wire import Json
from .options import RunOptions

_FILES = ("docker-compose.yaml", "docker-compose.yml", "compose.yaml", "compose.yml")
_APPLIED = "build image entrypoint command environment working_dir user volumes deploy".split()
_OF_NO_EFFECT = """container_name platform stdin_open tty restart ports expose pull_policy init
    labels stop_grace_period""".split()

# What the harnesses define for a task's Compose file. The paths of the host are only mounted.
_HARNESS = {"T_BENCH_TEST_DIR": "/tests", "TEST_DIR": "/tests", "CONTEXT_DIR": "."}
_LOG_VOLUME = re.compile(r"\$\{(T_BENCH_TASK|HOST)_\w*(LOGS|ARTIFACTS)_PATH\}:")
_VARIABLE = re.compile(r"\$\$|\$\{(\w+)(?::?-([^}]*))?\}")


def _expanded(text: object) -> str:
    """None of the user's own variables is given to a task in this way."""
    return _VARIABLE.sub(lambda it: _HARNESS.get(it[1], it[2] or "") if it[1] else "$", str(text))


def _words(given: Any) -> list[str] | None:
    if isinstance(given, str):
        return shlex.split(_expanded(given))
    return None if given is None else [_expanded(word) for word in given]


def _variables(given: Any) -> dict[str, str]:
    if isinstance(given, list):
        given = dict(each.split("=", 1) for each in given if "=" in each)
    return {name: _expanded(it) for name, it in (given or {}).items() if it is not None}


def _resources(service: Json, kind: str) -> Json:
    return ((service.get("deploy") or {}).get("resources") or {}).get(kind) or {}


def _only_service(file: Path) -> Json:
    services = read_yaml(file).get("services") or {}
    if len(services) > 1 or (services and not {"main", "client"} & set(services)):
        refuse(file, f"it has several containers ({', '.join(services)})")
    service: Json = services.get("main") or services.get("client") or {}
    if unknown := [key for key in service if key not in _APPLIED + _OF_NO_EFFECT]:
        refuse(file, f"it sets {', '.join(unknown)}")
    for volume in service.get("volumes") or ():
        if not _LOG_VOLUME.match(str(volume)):
            refuse(file, f"it mounts the volume {volume}", "COPY those files into the image")
    if _resources(service, "reservations").get("devices"):
        refuse(file, "it needs a GPU or another device")
    return service


def _options(service: Json) -> RunOptions:
    options = RunOptions(env=_variables(service.get("environment")))
    if memory := _expanded(_resources(service, "limits").get("memory", "")):
        options["memory"] = memory.upper().removesuffix("B")
    if "working_dir" in service:
        options["cwd"] = _expanded(service["working_dir"])
    if "user" in service:
        options["user"] = _expanded(service["user"])
    return options


def container_in(directory: Path, image: str | None, prefer_build: bool) -> Container:
    """`image` is one that the task says was built from this directory."""
    files = [directory / name for name in _FILES if (directory / name).exists()]
    service = _only_service(files[0]) if files else {}
    given = service.get("build") or {}
    build: Mapping[str, Any] = {"context": given} if isinstance(given, str) else given
    context = (directory / _expanded(build.get("context", "."))).resolve()
    dockerfile = (context / _expanded(build.get("dockerfile", "Dockerfile"))).resolve()
    if not all(path.is_relative_to(directory.resolve()) for path in (context, dockerfile)):
        refuse(directory, "its build reads files outside that directory")
    if not image and "build" not in service:
        image = _expanded(service.get("image", "")) or None
    if image and prefer_build and dockerfile.exists():
        image = None
    if not image and not dockerfile.exists():
        raise errors.NotFoundError(f"no file {dockerfile}, and the task names no image")
    entrypoint, command = _words(service.get("entrypoint")), _words(service.get("command"))
    arguments, target = _variables(build.get("args")), build.get("target")
    return Container(
        image and f"docker://{image}",
        dockerfile,
        context,
        arguments,
        target,
        entrypoint,
        command,
        _options(service),
    )
