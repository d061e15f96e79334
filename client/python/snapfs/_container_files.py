"""Directories of a workspace that stands in for a container. Commands reach them, as root."""

import io
import tempfile
from collections.abc import Iterable
from typing import IO, Any

from ._archives import Member, Tree, pack, unpack
from .options import RunOptions
from .workspace import AsyncWorkspace

_AS_ROOT: dict[str, Any] = {"user": "0:0", "cwd": "/", "discard": False, "timeout": 0}


async def make_directories(workspace: AsyncWorkspace, paths: Iterable[str]) -> None:
    """Any user may write to them."""
    script = 'for path; do mkdir -p "$path" && chmod 777 "$path" || exit; done'
    await workspace.run(["sh", "-c", script, "sh", *paths], check=True, **_AS_ROOT)


async def enter_directory(workspace: AsyncWorkspace, options: RunOptions) -> str:
    """Makes the working directory if need be, tries it as the user, and gives its real path."""
    await workspace.run(["mkdir", "-p", "--", str(options["cwd"])], check=True, **_AS_ROOT)
    who: dict[str, Any] = {"cwd": options["cwd"], "user": options.get("user"), "discard": False}
    return (await workspace.run("pwd -P", check=True, **who)).stdout.removesuffix("\n")


async def copy_in(
    workspace: AsyncWorkspace, members: Iterable[tuple[str, Member]], directory: str
) -> None:
    with tempfile.TemporaryFile() as archive:
        pack(members, archive)
        archive.seek(0)
        command = ["sh", "-c", 'mkdir -p "$0" && exec tar -xof - -C "$0"', directory]
        await workspace.run(command, stdin=archive, check=True, **_AS_ROOT)


async def copy_out(workspace: AsyncWorkspace, directory: str, archive: IO[bytes]) -> None:
    """tar exits with 1 if a file changed as it was read, and the archive is still whole."""
    script = 'cd "$0" && { tar -cf - . || [ $? = 1 ]; }'
    await workspace.run(["sh", "-c", script, directory], output=archive, check=True, **_AS_ROOT)
    archive.seek(0)


async def tree_at(workspace: AsyncWorkspace, directory: str) -> Tree:
    """Empty if there is no such directory."""
    archive = io.BytesIO()
    if await workspace.files.exists(directory):
        await copy_out(workspace, directory, archive)
    return dict(unpack(archive))
