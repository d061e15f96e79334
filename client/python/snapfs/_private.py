"""A run with directories that exist in that run alone: files go in with it, and come out with it.

They are never in the workspace, so its other processes can neither read nor change them.
"""

import io
import stat
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ._archives import Member, Tree, pack, unpack
from ._values import Command, arguments, words
from ._wire import Json
from .results import Run
from .workspace import AsyncWorkspace

_COLLECTED_LIMIT = 256 * 1024 * 1024

_UNPACK = "tar -xof - -C / >&2 || exit 125; "


@dataclass(frozen=True)
class Grading(Run):
    """A test's run, with what it wrote to the directories that were collected."""

    collected: Tree = field(default_factory=dict, repr=False)  # by absolute path

    @property
    def files(self) -> dict[str, bytes]:
        """The contents of the plain files, by absolute path."""
        return {name: it.content for name, it in self.collected.items() if stat.S_ISREG(it.mode)}


class _Bounded(io.BytesIO):
    def write(self, data: Any) -> int:
        return super().write(data) if self.tell() < _COLLECTED_LIMIT else 0


def _with_files(run: Run, archive: io.BytesIO) -> Grading:
    """The archive took up the standard output, so all that the command printed came as errors."""
    raw: Json = {**run.raw, "stdout": run.raw["stderr"], "stderr": ""}
    archive.seek(0)
    return Grading._of(raw, collected={f"/{name}": member for name, member in unpack(archive)})


async def run_privately(
    workspace: AsyncWorkspace,
    command: Command,
    given: Mapping[str, Tree],
    collect: Iterable[str] = (),
    **keywords: Any,
) -> Grading:
    """`given` and `collect` name the private directories, by absolute path."""
    collect = list(collect)
    members: list[tuple[str, Member]] = [
        (f"{top}/{name}", member) for top, tree in given.items() for name, member in tree.items()
    ]
    script, stdin, archive = 'exec "$@"', io.BytesIO(), _Bounded()
    if collect:
        names = " ".join(f'"${{{n}#/}}"' for n in range(1, len(collect) + 1))
        script = f'(shift {len(collect)}; exec "$@") >&2; status=$?; tar -cf - -C / {names}'
        script, keywords = f"{script}; exit $status", {**keywords, "output": archive}
    if members:
        pack(members, stdin)
        script, keywords = _UNPACK + script, {**keywords, "stdin": stdin.getvalue()}
    if given or collect:
        keywords["private"] = sorted({*words(keywords.get("private") or ()), *given, *collect})
        command = ["sh", "-c", script, "sh", *collect, *arguments(command)]
    run = await workspace.run(command, **keywords)
    return _with_files(run, archive) if collect else Grading._of(run.raw, collected={})
