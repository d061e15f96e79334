"""A workspace with every kind of change."""

import random

from harness import write_files
from projects import lines, project, saved

NOISE = random.Random(1).randbytes(5000) + b"\0"
FILES = {
    **{name: lines(name) for name in "edit gone moved reworked chmod retyped dir/a".split()},
    **saved(),
    "noise": b"\0" + NOISE,
    "wide": lines("wide").encode("utf-16"),
    "void": "",
}
CHANGES = """
echo more >> edit; rm gone void; mv moved 'new place'; mv reworked redone; echo x >> redone
chmod +x chmod; ln -sf edit retyped; ln -s nowhere link; : > empty; echo x >> noise
rm -r dir; echo file > dir; printf '\\0\\1' > binary; printf 'x\\0' >> wide
"""


def with_every_change(snapfs):
    """The origin, and the mount of a workspace with every kind of change."""
    origin = project(snapfs, FILES)
    mount = snapfs.mount()
    snapfs.sh(CHANGES, mount)
    write_files(mount, saved("one", "three"))
    return origin, mount
