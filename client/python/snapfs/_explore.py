"""The requests of `explore` and `bisect`."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ._link import Link
from ._values import PathLike, host_path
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


async def _test(
    link: Link, verb: str, settings: Json, options: RunOptions, patches: bytes = b""
) -> Json:
    request = {**fields(options), **settings, "environment": link.variables(secrets(options))}
    return await replace(link, dot=None).request(verb, request, patches, tidies=True)


async def explore(
    link: Link, ref: str, candidates: Iterable[str | Patch], settings: Json, options: RunOptions
) -> Json:
    words, patches = [], []
    for candidate in listed(candidates):
        if isinstance(candidate, str):
            words.append(f"try:{candidate}")
        else:
            text = candidate.text
            patches.append(to_bytes(text) if isinstance(text, str) else text)
            words.append(f"patch:{len(patches[-1])}")
    settings = {**settings, "ref": ref, "candidates": words}
    return await _test(link, "explore", settings, options, b"".join(patches))


async def bisect(link: Link, workspace: str, settings: Json, options: RunOptions) -> Json:
    return await _test(link, "bisect", {**settings, "workspace": workspace}, options)
