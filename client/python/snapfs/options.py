"""The options of a run, and how Python's values are written in a request."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypedDict

from ._wire import Json
from .errors import InvalidError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
Command = str | Sequence[PathLike]  # a string is given to `sh -c`
Duration = float | timedelta | str  # a number is seconds
Size = int | str  # a number is bytes


class RunOptions(TypedDict, total=False):
    """Those of `snapfs run`. What is left out, or None, is as the workspace is configured."""

    timeout: Duration | None
    memory: Size | None
    cpus: float | None
    pids: int | None
    disk: Size | None
    keep_output: Size | None
    env: Mapping[str, str] | None
    secret: Mapping[str, str] | Iterable[str] | None  # values, or names of your own variables
    cwd: PathLike | None
    user: str | None
    ro: Paths | None
    net: str | None
    allow: Iterable[str] | None
    publish: int | Iterable[int | str] | None
    linger: bool | None
    record: bool | None
    seed: int | None


def word(given: Any) -> str:
    """Text, bytes, a path or a number. Anything else is a TypeError, and not its repr."""
    return str(given) if isinstance(given, (int, float)) else os.fsdecode(given)


def words(given: Any) -> list[str]:
    """One word stands for a list of it, so that a string is never taken letter by letter."""
    items = [given] if isinstance(given, (str, bytes, int, os.PathLike)) else given
    return [word(item) for item in items]


def arguments(command: Command) -> list[str]:
    return ["sh", "-c", word(command)] if isinstance(command, (str, bytes)) else words(command)


def script(command: Command) -> str:
    """For where only a shell command will do."""
    return word(command) if isinstance(command, (str, bytes)) else shlex.join(words(command))


def some_paths(given: Paths | None) -> list[str] | None:
    """An empty list, from a search that found nothing perhaps, must not turn into everything."""
    paths = None if given is None else words(given)
    if paths == []:
        raise InvalidError("the list of paths is empty", "give None for all of them")
    return paths


def host_path(path: PathLike) -> str:
    return os.path.expanduser(path)


def amount(value: Duration | None) -> str | None:
    """A duration, a size or a count of CPUs, which the daemon reads without exponents."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return f"{value:.9f}".rstrip("0").rstrip(".")
    return None if value is None else str(value)


def checked_variables(given: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(given, Mapping):
        raise TypeError("env must map names to values")
    for name, value in given.items():
        if "=" in word(name):
            raise InvalidError(f"the name of a variable holds no =, and {name!r} does")
        if value is None:
            raise TypeError(f"the value of {name} is None")
    return {word(name): word(value) for name, value in given.items()}


def _field(name: str, value: Any) -> Any:
    if name in ("timeout", "memory", "cpus", "disk", "keep_output"):
        return amount(value)
    if name in ("secret", "allow", "publish"):
        return words(value)
    if name == "ro":
        return [host_path(path) for path in words(value)]
    if name == "env":
        return ["=".join(pair) for pair in checked_variables(value).items()]
    return word(value) if name in ("cwd", "user") else value


def fields(options: RunOptions) -> Json:
    for name in options.keys() - RunOptions.__annotations__.keys():
        raise TypeError(f"no option {name!r}; there are {', '.join(RunOptions.__annotations__)}")
    return {name: _field(name, value) for name, value in options.items() if value is not None}


def secrets(options: RunOptions) -> Mapping[str, str]:
    """The values that must be added to the caller's environment."""
    given = options.get("secret")
    return checked_variables(given) if isinstance(given, Mapping) else {}
