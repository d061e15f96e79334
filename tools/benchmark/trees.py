"""Makes and changes the trees of files that are measured."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from .command import Failure, run

CHANGED_FILES = 10

_GO_PACKAGE = "golang-src"
_GO_SOURCE = Path("/usr/share/go/src")
_GO_SMALL_PARTS = ("src/go", "src/net")
_BINUTILS_SOURCE = Path("/usr/src/binutils")
_LIBIBERTY = ("libiberty", "include", "config*", "install-sh", "m*-if-change", "mkinstalldirs")
_FILES_PER_DIRECTORY = 100


def _regular_files(top: Path) -> Iterator[tuple[Path, int]]:
    for directory, subdirectories, names in os.walk(top):
        subdirectories[:] = sorted(set(subdirectories) - {".git"})
        for name in sorted(set(names) - {".git"}):
            path = Path(directory, name)
            status = path.lstat()
            if stat.S_ISREG(status.st_mode):
                yield path, status.st_size


class Tree:
    """A directory of files. `files` and `size` leave out .git."""

    def __init__(self, path: Path, source: str) -> None:
        found = list(_regular_files(path))
        self.path = path
        self.source = source
        self.files = len(found)
        self.size = sum(size for _, size in found)
        if self.files < CHANGED_FILES or not self.size:
            raise Failure(f"{source} is too small; give a tree of {CHANGED_FILES} files or more")
        spread = found[:: self.files // CHANGED_FILES][:CHANGED_FILES]
        self._originals = {file.relative_to(path): file.read_bytes() for file, _ in spread}

    @property
    def some_file(self) -> Path:
        return next(iter(self._originals))

    def describe(self) -> str:
        history = sum(size for _, size in _regular_files(self.path / ".git"))
        return (
            f"{self.source}, {self.files:,} files of {self.size / 1e6:.1f} MB"
            f" and a .git of {history / 1e6:.1f} MB"
        )

    def change(self, copy: Path) -> None:
        """Appends to some files of a copy. The line is always new, so none is stored already."""
        for name in self._originals:
            with open(copy / name, "a") as file:
                print(os.urandom(32).hex(), file=file)

    def check_unchanged(self, copy: Path) -> None:
        for name, content in self._originals.items():
            if (copy / name).read_bytes() != content:
                raise Failure(f"{copy / name} does not have its original content")


def _packed(path: Path, source: str) -> Tree:
    run("git", "-C", path, "gc", "--quiet")
    run("git", "-C", path, "status")  # brings the index up to date
    return Tree(path, source)


def copy_repository(original: Path, path: Path) -> Tree:
    run("cp", "-a", "--no-preserve=ownership", original.resolve(), path)
    # With a linked .git or core.worktree, git would reach from the copy into the original.
    places = run("git", "-C", path, "rev-parse", "--show-toplevel", "--absolute-git-dir").output
    if places.splitlines() != [str(path), str(path / ".git")]:
        raise Failure(f"{original} is not a self-contained repository; give a clone of it")
    return _packed(path, str(original))


def commit_go_source(path: Path, small: bool) -> Tree:
    if not _GO_SOURCE.is_dir():
        raise Failure(f"{_GO_SOURCE} is missing; install {_GO_PACKAGE}, or give --tree")
    top = _GO_SOURCE.resolve().parent
    parts = [top / part for part in _GO_SMALL_PARTS] if small else sorted(top.iterdir())
    path.mkdir()
    run("cp", "-a", "--no-preserve=ownership", *parts, path)
    run("git", "-C", path, "init", "--quiet")
    run("git", "-C", path, "add", "--all", "--force")
    run("git", "-C", path, "commit", "--quiet", "--message", "Import")
    return _packed(path, f"{'part of ' if small else ''}the source of {top.name}")


def time_worktree(repository: Path, path: Path) -> float:
    """The seconds that git takes to add one, which is then removed."""
    added = run("git", "-C", repository, "worktree", "add", "--quiet", "--detach", path)
    run("git", "-C", repository, "worktree", "remove", "--force", path)
    return added.seconds


def unpack_binutils(path: Path, whole: bool) -> None:
    """Short of the whole, gives what libiberty needs to build."""
    archives = sorted(_BINUTILS_SOURCE.glob("binutils-*.tar.xz"))
    if not archives:
        raise Failure(f"{_BINUTILS_SOURCE} is missing; install binutils-source")
    parts = [] if whole else [f"*/{part}" for part in _LIBIBERTY]
    path.mkdir()
    run("tar", "-xf", archives[-1], "-C", path, "--strip-components=1", "--no-same-owner",
        "--wildcards", "--no-wildcards-match-slash", *parts)


def multiply(tree: Tree, path: Path, times: int) -> None:
    """Makes copies of a tree without its .git, each with its letters shifted to share no data."""
    letters = bytes(range(ord("a"), ord("z") + 1))
    for shift in range(times):
        table = bytes.maketrans(letters, letters[shift:] + letters[:shift])
        for file, _ in _regular_files(tree.path):
            copy = path / str(shift) / file.relative_to(tree.path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(file.read_bytes().translate(table))


def generate(path: Path, files: int) -> Tree:
    """Makes small files, all different, two directories deep."""
    for first in range(0, files, _FILES_PER_DIRECTORY):
        outer, inner = divmod(first // _FILES_PER_DIRECTORY, _FILES_PER_DIRECTORY)
        directory = path / f"d{outer}" / f"d{inner}"
        directory.mkdir(parents=True)
        for number in range(first, min(first + _FILES_PER_DIRECTORY, files)):
            (directory / f"f{number}.txt").write_bytes(b"This is file %d.\n" % number * 10)
    return Tree(path, "a generated tree")
