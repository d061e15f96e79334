"""A workspace's files. A path is relative to the project, or starts with an area, such as `home:`.

Each change is a step, which `undo` takes back.
"""

import io
import os
from typing import IO

from . import _wire, errors
from ._link import Content, Link, sink_into
from ._values import PathLike
from ._waiting import blocking
from .results import Entry

_MESSAGE_LIMIT = 1000


class AsyncFiles:
    def __init__(self, link: Link, workspace: str) -> None:
        self._link = link
        self._workspace = workspace

    async def download(self, path: PathLike, file: IO[bytes], *, ref: str | None = None) -> None:
        """Streams a file, of any size, into an open one. With `ref`, as it is there."""
        fields = {"ref": str(ref or self._workspace), "path": os.fsdecode(path)}
        await self._link.request("cat", fields, sinks={_wire.OUTPUT: sink_into(file)})

    async def read_bytes(self, path: PathLike, *, ref: str | None = None) -> bytes:
        content = io.BytesIO()
        await self.download(path, content, ref=ref)
        return content.getvalue()

    async def read(self, path: PathLike, *, ref: str | None = None) -> str:
        """As UTF-8. Other bytes become surrogate escapes, which `write` turns back."""
        return _wire.to_text(await self.read_bytes(path, ref=ref))

    async def write(self, path: PathLike, content: Content) -> None:
        """Replaces a file all at once, and makes the directories above it."""
        fields = {"workspace": self._workspace, "path": os.fsdecode(path)}
        fields["message"] = f"write {fields['path']}"[:_MESSAGE_LIMIT]
        await self._link.request("put", fields, content)

    async def _change(self, verb: str, **paths: PathLike) -> None:
        fields = {name: os.fsdecode(path) for name, path in paths.items()}
        request = {"workspace": self._workspace, "environment": self._link.variables(), **fields}
        await self._link.request(verb, request)

    async def make_dir(self, path: PathLike) -> None:
        """With the directories above it. It may be there already."""
        await self._change("mkdir", path=path)

    async def remove(self, path: PathLike) -> None:
        """A file, or a directory with all that it holds."""
        await self._change("remove", path=path)

    async def rename(self, old: PathLike, new: PathLike) -> None:
        """Replaces a file at `new`, but no directory."""
        await self._change("rename", path=old, to=new)

    async def exists(self, path: PathLike, *, ref: str | None = None) -> bool:
        """As pathlib's, this follows symlinks."""
        await self.list(".", depth=0, ref=ref)  # a missing workspace is an error, and no answer
        try:
            await self.list(path, depth=0, ref=ref)
        except errors.NotFoundError:
            return False
        except errors.InvalidError as problem:
            if problem.detail != "not_a_directory":
                raise
            return False
        return True

    async def list(
        self, path: PathLike = ".", *, depth: int = 1, ref: str | None = None
    ) -> list[Entry]:
        """What lies up to `depth` levels below a directory, by name. At depth 0, `path` itself."""
        fields = {"ref": str(ref or self._workspace), "path": os.fsdecode(path), "depth": depth}
        result = await self._link.request("list", fields)
        if result["truncated"]:
            raise errors.LimitError(f"{fields['path']} has too many entries to list", "use mount()")
        return [Entry._of(row) for row in result["entries"]]


class Files:
    def __init__(self, inner: AsyncFiles) -> None:
        self._inner = inner

    download = blocking(AsyncFiles.download)
    read_bytes = blocking(AsyncFiles.read_bytes)
    read = blocking(AsyncFiles.read)
    write = blocking(AsyncFiles.write)
    exists = blocking(AsyncFiles.exists)
    make_dir = blocking(AsyncFiles.make_dir)
    remove = blocking(AsyncFiles.remove)
    rename = blocking(AsyncFiles.rename)
    list = blocking(AsyncFiles.list)
