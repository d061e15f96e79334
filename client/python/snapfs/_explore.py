"""`explore` and `bisect` live in the snapfs program, so this only writes their command lines."""

import tempfile
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ._link import Link
from ._values import PathLike, host_path, words
from ._wire import Json, to_bytes
from .options import RunOptions, fields, secrets


@dataclass(frozen=True)
class Patch:
    """A unified diff, where a plain string would be a shell command."""

    text: str | bytes

    def __post_init__(self) -> None:
        if not isinstance(self.text, (str, bytes)):
            kind = type(self.text).__name__
            raise TypeError(f"a Patch holds text or bytes, not {kind}; for a file, use Patch.read")

    @classmethod
    def read(cls, path: PathLike) -> "Patch":
        """From a file of the host."""
        return cls(Path(host_path(path)).read_bytes())


def warn_of_unmatched(globs: Iterable[str]) -> None:
    """Such a glob still keeps new files out, but it may be mistyped."""
    for glob in globs:
        warnings.warn(f"protect: {glob!r} matches nothing in the project")


def listed(candidates: Iterable[str | Patch]) -> list[str | Patch]:
    if isinstance(candidates, (str, Patch)):
        return [candidates]
    found = list(candidates)
    for candidate in found:
        if not isinstance(candidate, (str, Patch)):
            raise TypeError(f"a candidate is a command or a Patch, not {type(candidate).__name__}")
    return found


def _flags(settings: Json) -> Iterator[str]:
    for name, value in settings.items():
        option = name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{option}" if value else f"--no-{option}"
        elif value is not None:
            yield from (f"--{option}={item}" for item in words(value))


def _candidate_flag(candidate: str | Patch, file: Path) -> str:
    if isinstance(candidate, str):
        return f"--try={candidate}"
    text = candidate.text
    file.write_bytes(to_bytes(text) if isinstance(text, str) else text)
    return f"--patch={file}"


async def explore(
    link: Link, ref: str, candidates: Iterable[str | Patch], settings: Json, options: RunOptions
) -> Json:
    with tempfile.TemporaryDirectory(prefix="snapfs-") as directory:
        flags = [
            _candidate_flag(candidate, Path(directory, f"{number}.patch"))
            for number, candidate in enumerate(listed(candidates), 1)
        ]
        flags += _flags({**settings, **fields(options)})
        return await link.program("explore", *flags, "--", ref, added=secrets(options))


async def bisect(link: Link, workspace: str, settings: Json, options: RunOptions) -> Json:
    flags = _flags({**settings, **fields(options)})
    return await link.program("bisect", *flags, "--", workspace, added=secrets(options))
