"""Directories in memory, on their way into and out of a run as tar archives."""

import io
import os
import stat
import tarfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from . import errors
from ._values import PathLike, host_path
from ._wire import to_bytes, to_text


class Member(NamedTuple):
    mode: int  # with its type, which is a file, a directory or a symlink
    content: bytes = b""  # a symlink's is its target


Tree = Mapping[str, Member]  # by path
Source = PathLike | Mapping[str, str | bytes | Member]  # a directory of the host, or its files


def member_at(path: Path) -> Member:
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return Member(mode, os.fsencode(os.readlink(path)))
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise errors.InvalidError(f"{path} is not a file, a directory or a symlink")
    return Member(mode, path.read_bytes() if stat.S_ISREG(mode) else b"")


def walk(top: Path) -> Iterator[tuple[str, Member]]:
    """In a fixed order, and into no symlink."""
    if not top.is_dir():
        raise errors.NotFoundError(f"no directory {top}")
    for path in sorted(top.rglob("*")):
        yield str(path.relative_to(top)), member_at(path)


def tree_of(source: Source) -> dict[str, Member]:
    if not isinstance(source, Mapping):
        return dict(walk(Path(host_path(source))))
    files = {name: to_bytes(it) if isinstance(it, str) else it for name, it in source.items()}
    mode = stat.S_IFREG | 0o755
    return {name: Member(mode, it) if isinstance(it, bytes) else it for name, it in files.items()}


def below(directory: str, tree: Tree) -> dict[str, Member]:
    """What lies below a directory of the tree, by paths that start from there."""
    top = directory.rstrip("/") + "/"
    return {name.removeprefix(top): each for name, each in tree.items() if name.startswith(top)}


def pack(members: Iterable[tuple[str, Member]], file: IO[bytes]) -> None:
    """Any user of an image can read what comes of it, whatever the umask of the host was."""
    with tarfile.open(fileobj=file, mode="w|", format=tarfile.GNU_FORMAT) as archive:
        for name, (mode, content) in members:
            info = tarfile.TarInfo(name.lstrip("/"))
            info.mode = stat.S_IMODE(mode) & 0o777 | (0o555 if mode & stat.S_IXUSR else 0o444)
            info.mtime = int(time.time())
            if stat.S_ISDIR(mode):
                info.type = tarfile.DIRTYPE
            elif stat.S_ISLNK(mode):
                info.type, info.linkname = tarfile.SYMTYPE, to_text(content)
            else:
                info.size = len(content)
            archive.addfile(info, io.BytesIO(content))


def unpack(file: IO[bytes]) -> Iterator[tuple[str, Member]]:
    """A run wrote it. So a name that leads outside is left out, as is all after any damage."""
    with suppress(tarfile.TarError, KeyError), tarfile.open(fileobj=file, mode="r:") as archive:
        for info in archive:
            name, mode = PurePosixPath(info.name), info.mode & 0o777
            if name.is_absolute() or ".." in name.parts or not name.parts or info.issparse():
                continue
            if info.isdir():
                yield str(name), Member(stat.S_IFDIR | mode)
            elif info.issym():
                yield str(name), Member(stat.S_IFLNK | mode, to_bytes(info.linkname))
            elif (info.isreg() or info.islnk()) and (content := archive.extractfile(info)):
                yield str(name), Member(stat.S_IFREG | mode, content.read())


def write_out(members: Iterable[tuple[str, Member]], top: Path) -> None:
    """Symlinks are left out: on the host, one could lead a later write anywhere."""
    top.mkdir(parents=True, exist_ok=True)
    for name, (mode, content) in members:
        path = top / name
        if stat.S_ISDIR(mode):
            path.mkdir(parents=True, exist_ok=True)
        elif stat.S_ISREG(mode):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.write_bytes(content)
            path.chmod(mode & 0o755 | 0o600)
