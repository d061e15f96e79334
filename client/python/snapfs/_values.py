"""How Python's values are written in a request."""

import os
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from .errors import InvalidError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
Command = str | Sequence[PathLike]  # a string is given to `sh -c`
Duration = float | timedelta | str  # a number is seconds
Size = int | str  # a number is bytes

_LONGEST_ARGUMENT = 127 * 1024


def optional(encode: Callable[[Any], str], given: object) -> str | None:
    return None if given is None else encode(given)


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


def as_argument(command: str) -> tuple[str, str]:
    """A shell's command and its input, which holds what is too long for an argument."""
    fits = len(os.fsencode(command)) < _LONGEST_ARGUMENT
    return (command, "") if fits else ('eval "$(cat)"', command)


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
            raise InvalidError(f"the variable name {name!r} must not contain =")
        if value is None:
            raise TypeError(f"the value of {name} is None")
    return {word(name): word(value) for name, value in given.items()}


def settings(given: Mapping[str, str]) -> list[str]:
    return ["=".join(pair) for pair in checked_variables(given).items()]


def host_paths(given: Paths) -> list[str]:
    return [host_path(path) for path in words(given)]


def as_is(given: Any) -> Any:
    return given
