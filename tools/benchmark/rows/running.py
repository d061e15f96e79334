"""Starting a sandbox."""

from collections.abc import Iterator
from pathlib import Path

from ..command import run
from ..lab import Lab
from ..results import Comparison
from ..sampling import compare


def _bare_bubblewrap() -> list[str]:
    """Every namespace, and just enough of the host to start a program."""
    words = ["bwrap", "--unshare-all", "--unshare-user", "--proc", "/proc", "--dev", "/dev"]
    for path in map(Path, ("/usr", "/bin", "/lib", "/lib64")):
        if path.is_symlink():
            words += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists():
            words += ["--ro-bind", str(path), str(path)]
    return words


def run_true(lab: Lab) -> Iterator[Comparison]:
    """run -- true in a mounted workspace, beside bare bubblewrap"""
    store, bubblewrap = lab.usual.store, _bare_bubblewrap()
    with store.mounted_fork() as (name, _):
        lab.settle()
        yield compare(
            "`run -- true`",
            lambda: store("run", name, "--", "true").seconds,
            {"bare bubblewrap": lambda: run(*bubblewrap, "--", "true").seconds},
            lab.plan.rounds,
        )
