"""Many environments from one container image."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..bubblewrap import beside_bubblewrap
from ..command import Failure, run
from ..lab import Lab
from ..results import Comparison
from ..store import BASE, Store

_FORKS = 500
_EPISODE = "echo changed > answer; echo changed > /etc/episode; echo changed > /tmp/scratch"


def _build_root(top: Path) -> None:
    """This machine's essential packages, and the libraries of its shell."""
    listed = run("dpkg-query", "-W", "-f", "${Essential} ${binary:Package}\n").output
    packages = re.findall(r"^yes (\S+)$", listed, re.MULTILINE)
    paths = {Path(line) for line in run("dpkg-query", "-L", *packages).output.splitlines()}
    paths |= set(map(Path, re.findall(r"(/\S+) \(0x", run("ldd", "/bin/sh").output)))
    for name in ("bin", "sbin", "lib", "lib64"):
        (top / "usr" / name).mkdir(parents=True)
        (top / name).symlink_to(f"usr/{name}")
    for path in sorted(paths):
        if path.is_absolute() and path.is_file() and path.stat().st_mode & 0o004:
            copy = top / path.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)


@contextmanager
def _imported_image(lab: Lab) -> Iterator[Store]:
    """The usual tree is the project, in /testbed."""
    with lab.temporary_path() as root, lab.temporary_store() as store:
        _build_root(root)
        store.init(lab.tree.path, "--image", f"rootfs:{root}", "--project", "/testbed")
        yield store


def image_forks(lab: Lab) -> Iterator[Comparison]:
    """the disk that 500 forks of one image add, beside the image's own"""
    with _imported_image(lab) as store:
        before = store.disk()
        peers = {"the image and its project, in the store": [before]}
        names = store("fork", BASE, "env", "--count", str(_FORKS)).output.split()
        added = store.disk() - before
        work = f"extra disk for {_FORKS} forks of an image"
        yield Comparison(work, [added], {"10 MB": [10e6], **peers}, "bytes").aiming(1)
        for name in names:
            store("run", name, "--", "sh", "-c", _EPISODE)
            store("unmount", name)
        added = store.disk() - before
        yield Comparison("the same, once a run in each wrote three files", [added], peers, "bytes")


def image_reset(lab: Lab) -> Iterator[Comparison]:
    """restore and a first command in an image, beside bare bubblewrap"""
    with _imported_image(lab) as store:
        store("fork", BASE, "env")

        def reset() -> float:
            store("run", "env", "--", "sh", "-c", _EPISODE)
            lab.settle()
            restored = store("restore", "env", "env@base")
            return restored.seconds + store("run", "env", "--", "true").seconds

        work = "a reset in an image: `restore`, then `run -- true`"
        yield beside_bubblewrap(lab, work, reset).aiming(3)
        if left := json.loads(store("diff", "env", "--all", "--json").output)["changes"]:
            raise Failure(f"the reset left changes behind: {left}")
