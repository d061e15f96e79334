"""For the tests of the Python package, which is imported from the source as `api`."""

import sys

from examples import SOURCE, adapted
from images import build_rootfs

PACKAGE = SOURCE / "client/python"
SAMPLE = SOURCE / "tools/sample"
SAMPLE_TEST = "python3 -B -m unittest"

sys.path.insert(0, str(PACKAGE))

import snapfs as api  # noqa: E402


def store_of(snapfs, kind=api.Store):
    return kind(environment=snapfs.env)


def workspace_of(snapfs, files=None, name="ws"):
    snapfs.init(name, files)
    return store_of(snapfs).workspace(name)


def copy_sample(snapfs):
    snapfs.sh(f"cp -R '{SAMPLE}'/. .; chmod -R u+w bookings fixes")


def sample_task(snapfs):
    """A copy of the sample's task, whose base image is made of this machine's programs."""
    task = snapfs.top / "count-errors"
    snapfs.sh(f"cp -R '{SAMPLE}/count-errors' .; chmod -R u+w count-errors")
    build_rootfs(task / "environment/root", "bash grep tar tee timeout")
    dockerfile, base = task / "environment/Dockerfile", "scratch\nCOPY root /"
    dockerfile.write_text(adapted(dockerfile.read_text(), {"debian:bookworm-slim": base}))
    return task


def sample_fix(number):
    return api.Patch((SAMPLE / f"fixes/fix-{number}.patch").read_text())
