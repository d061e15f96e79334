"""Where `meson install` put the programs under test, and the main job that each way in must do."""

import re
import shutil
from pathlib import Path

from examples import example
from harness import write_files
from programs import missing


def prefix():
    found = Path(shutil.which("snapfs")).resolve().parents[1]
    if not (found / "include/snapfs.h").exists():
        missing("snapfs")
    return found


def commands(snapfs):
    return re.findall(r"^  ([a-z][\w-]*) ", snapfs.text("--help"), re.MULTILINE)


def options(snapfs, command):
    text = re.sub(r"--\[no-\](\S+)", r"--\1\n      --no-\1", snapfs.text(command, "--help"))
    return re.findall(r"^  (?:-\w,| {3}) (--[\w-]+)", text, re.MULTILINE)


def sample_app(snapfs):
    """~/src/app, whose test fails. Of a.patch and b.patch in the top directory, b mends it."""
    origin = snapfs.home / "src/app"
    makefile = "test check:\n\tsh tests/answer.sh\nfix:\n\techo 42 >src/answer\n"
    test = "grep -qx 42 src/answer\n"
    write_files(origin, {"Makefile": makefile, "tests/answer.sh": test, "src/answer": "0\n"})
    snapfs.sh("git init -qb main; git add .; git commit -qm first", origin)
    patch = "--- a/src/answer\n+++ b/src/answer\n@@ -1 +1 @@\n-0\n+{}\n"
    write_files(snapfs.top, {"a.patch": patch.format(41), "b.patch": patch.format(42)})
    return origin


def main_job():
    """The README's first two examples, as one script."""
    explore = example("README.md", "snapfs explore").replace("--patch ", '--patch "$top"/')
    return "(top=$PWD\n" + example("README.md", "snapfs snapshot") + explore + ")\n"
