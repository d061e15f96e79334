"""A workspace's files. A path is relative to the project, or starts with an area, such as `home:`.

What the daemon has no verb for is done by a run. Each change is a step, which `undo` takes back.
"""

import io
import os
from typing import IO

from . import _wire, errors
from ._link import Content, Link, sink_into
from ._values import PathLike
from ._waiting import blocking
from .results import Entry
from .runs import follow

_MESSAGE_LIMIT = 1000

# Each script starts at the top of the project. It needs only what POSIX promises of an image.
# A run may see the project below its home or /tmp, and `rm` and `mv` would go on into it.
_MISSING, _TAKEN, _HOLDS_AREA = 44, 45, 46
_PRELUDE = f"""
place() {{
    case $1 in
    home:*) p=$HOME/${{1#*:}} ;; tmp:*) p=/tmp/${{1#*:}} ;; root:*) p=/${{1#*:}} ;;
    /*) p=$1 ;; *) p=./$1 ;;
    esac
}}
takeable() {{
    [ ! -L "$p" ] || return 0
    [ -e "$p" ] || exit {_MISSING}
    real=$(cd -P "$p" 2>/dev/null && echo "${{PWD%/}}/") || return 0
    for top in . "$HOME" /tmp; do
        case $(cd -P "$top" 2>/dev/null && echo "$PWD/") in "$real"*) exit {_HOLDS_AREA} ;; esac
    done
}}
place "$1"
"""
_RENAME = f"""
takeable; old=$p; place "$2"
[ ! -d "$p" ] || exit {_TAKEN}
mv -f "$old" "$p"
"""


def _tidy(path: PathLike) -> str:
    """A trailing slash would make `rm` empty the directory that a symlink leads to."""
    text = os.fsdecode(path)
    if not text:
        raise errors.InvalidError("the path is empty", 'the whole project is "."')
    if text.partition("/")[0] == "~":
        raise errors.InvalidError(
            f"no shell expands the ~ of {text} here", "write home:PATH for the workspace's home"
        )
    return text.rstrip("/") or "/"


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

    async def _shell(self, script: str, *paths: PathLike) -> None:
        names = [_tidy(path) for path in paths]
        fields = {
            "workspace": self._workspace,
            "command": ["sh", "-ec", _PRELUDE + script, "snapfs", *names],
            "environment": self._link.variables(),
            "cwd": ".",
            "detach": False,
            "discard": False,
        }
        run = await follow(self._link, "run", fields, {})
        if run.exit_code == _MISSING:
            raise errors.NotFoundError(f"no file {names[0]} in {self._workspace}")
        if run.exit_code == _TAKEN:
            raise errors.ExistsError(f"{names[1]} in {self._workspace} is a directory")
        if run.exit_code == _HOLDS_AREA:
            raise errors.InvalidError(
                f"{names[0]} is or holds the project, the home or /tmp", "name what lies in it"
            )
        run.check()

    async def make_dir(self, path: PathLike) -> None:
        """With the directories above it. It may be there already."""
        await self._shell('mkdir -p "$p"', path)

    async def remove(self, path: PathLike) -> None:
        """A file, or a directory with all that it holds."""
        await self._shell('takeable; rm -rf "$p"', path)

    async def rename(self, old: PathLike, new: PathLike) -> None:
        """Replaces a file at `new`, but no directory."""
        await self._shell(_RENAME, old, new)

    async def exists(self, path: PathLike, *, ref: str | None = None) -> bool:
        """As pathlib's, this follows symlinks."""
        await self.list(".", depth=0, ref=ref)  # a missing workspace is an error, and no answer
        try:
            await self.list(_tidy(path), depth=0, ref=ref)
        except errors.NotFoundError:
            return False
        except errors.InvalidError as problem:
            if not problem.message.endswith("Not a directory"):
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
