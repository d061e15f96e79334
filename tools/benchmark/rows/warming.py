"""The first command in a new fork, timed with the fork and the sandbox."""

import itertools
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from .. import trees
from ..bubblewrap import bare_bubblewrap, beside_bubblewrap
from ..command import run
from ..lab import Lab
from ..results import Comparison
from ..sampling import compare
from ..store import BASE

_PYTHON_PACKAGES = Path("/usr/lib/python3/dist-packages")
_LIBRARIES = ("numpy", "pandas", "scipy")
_PYTHON_TESTS = """import os
import pandas, scipy.optimize, scipy.stats

def test_the_libraries_are_the_projects():
    assert pandas.__file__.startswith(os.getcwd()) and scipy.__file__.startswith(os.getcwd())

def test_a_fit():
    frame = pandas.DataFrame({"x": range(100)}).assign(y=lambda each: 2 * each.x)
    assert round(scipy.stats.linregress(frame.x, frame.y).slope) == 2
"""
_VITEST_TESTS = """import { expect, test } from "vitest";
import { chunk } from "lodash-es";
import { addDays } from "date-fns";

test("libraries", () => {
  expect(chunk([1, 2, 3], 2)).toHaveLength(2);
  expect(addDays(new Date(2020, 0, 1), 1).getDate()).toBe(2);
});
"""
_NO_MATCH = 1
_SMALL_FILES = 20_000
_SHIMS = 130
_RUST_PROGRAMS = ("cargo", "cargo-clippy", "cargo-fmt", "rustc", "rustdoc", "rustfmt")
_BURST = 20


def _compare(lab: Lab, work: str, project: Path, script: str, warm: bool = True) -> Comparison:
    def native() -> float:
        lab.settle()
        return run("sh", "-c", f'cd "$0"; {script}', project).seconds

    native()  # this may write caches into the project
    with lab.temporary_store() as store:
        store.init(project)
        if warm:
            store("run", BASE, "--", "sh", "-c", script)

        def ours() -> float:
            if not warm:
                store.stop()
                store("ls")
            lab.settle()
            return store.time_fork_and_run(["sh", "-c", script])

        peers = {f"{lab.filesystem}, cached": native}
        return compare(work, ours, peers, lab.plan.slow_rounds)


def pytest(lab: Lab) -> Iterator[Comparison]:
    """fork and then pytest, which imports pandas and SciPy from the project, beside the disk"""
    with lab.temporary_path() as project:
        project.mkdir()
        run("cp", "-r", "-p", *(_PYTHON_PACKAGES / name for name in _LIBRARIES), project)
        (project / "test_fit.py").write_text(_PYTHON_TESTS)
        script = "exec /usr/bin/python3 -m pytest -q test_fit.py"
        work = "`fork`, then pytest, importing pandas and SciPy from the project"
        yield _compare(lab, work, project, script).aiming(1.1)


def vitest(lab: Lab) -> Iterator[Comparison]:
    """fork and then vitest, which imports lodash and date-fns, beside the disk"""
    installed = os.environ.get("SNAPFS_BENCH_VITEST")
    if not installed:
        print("bench: left out, as npm could not install vitest", file=sys.stderr)
        return
    with lab.temporary_path() as project:
        run("cp", "-a", "--no-preserve=ownership", installed, project)
        (project / "libraries.test.mjs").write_text(_VITEST_TESTS)
        work = "`fork`, then vitest, importing lodash and date-fns"
        yield _compare(lab, work, project, "exec node_modules/.bin/vitest run").aiming(1.1)


def _grep() -> str:
    """A word that no tree holds makes grep read every byte."""
    return f"grep -r {os.urandom(12).hex()} .; test $? = {_NO_MATCH}"


def warm_grep(lab: Lab) -> Iterator[Comparison]:
    """fork and then grep -r, where a relative has run it, beside the disk"""
    work = "`fork`, then `grep -r`, with a warm idle relative"
    yield _compare(lab, work, lab.tree.path, _grep()).aiming(1.3)


def cold_grep(lab: Lab) -> Iterator[Comparison]:
    """the same under a new daemon, and on small files"""
    yield _compare(lab, "the same with none", lab.tree.path, _grep(), warm=False).aiming(3)
    with lab.temporary_path() as project:
        files = trees.generate(project, min(_SMALL_FILES, lab.plan.many_files)).files
        work = f"the same, on {files:,} files of 200 bytes"
        yield _compare(lab, work, project, _grep(), warm=False).aiming(3)


def _lay_out_toolchains(home: Path) -> dict[str, str]:
    """The directories of pyenv and rustup, with scripts for programs. Gives their environment."""
    programs = [f".pyenv/shims/program{number}" for number in range(_SHIMS)]
    programs += [f".pyenv/versions/3.{minor}.0/bin/python3" for minor in range(8, 14)]
    programs += [".pyenv/libexec/pyenv", ".pyenv/pyenv.d/exec/pip-rehash/pip", ".cargo/bin/rustup"]
    programs += [".pyenv/plugins/python-build/bin/python-build"]
    programs += [".rustup/toolchains/stable/bin/rustc"]
    for program in (home / name for name in programs):
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text("#!/bin/sh\n")
        program.chmod(0o755)
    (home / ".pyenv/bin").mkdir()
    (home / ".pyenv/bin/pyenv").symlink_to("../libexec/pyenv")
    (home / ".pyenv/version").write_text("3.13.0\n")
    (home / ".rustup/settings.toml").write_text('default_toolchain = "stable"\n')
    for name in _RUST_PROGRAMS:
        (home / ".cargo/bin" / name).symlink_to("rustup")
    path = f"{home}/.cargo/bin:{home}/.pyenv/shims:{home}/.pyenv/bin:/usr/local/bin:/usr/bin:/bin"
    return {"HOME": str(home), "PATH": path}


def with_toolchains(lab: Lab) -> Iterator[Comparison]:
    """run -- true with pyenv and rustup on PATH: in a new fork, and back to back"""
    with lab.temporary_path() as home, lab.temporary_store() as store:
        env = _lay_out_toolchains(home) | {"SNAPFS_HOME": str(store.path)}
        store.init(lab.tree.path)

        def true(name: str = BASE) -> float:
            return run("snapfs", "run", name, "--", "true", env=env).seconds

        def in_fork() -> float:
            name = store.new_name()
            return store("fork", BASE, name).seconds + true(name)

        def second() -> float:
            true()
            return true()

        run("snapfs", "run", BASE, "--", "sh", "-ec", "pyenv; rustc; program0", env=env)
        work = "`fork`, then `run -- true`, with pyenv and rustup on `PATH`"
        yield beside_bubblewrap(lab, work, in_fork).aiming(1.3)
        work = "`run -- true` with those, the instant that another has ended"
        yield beside_bubblewrap(lab, work, second).aiming(1)
        bare = [*bare_bubblewrap(), "--", "true"]

        def burst(words: list[str]) -> float:
            time.sleep(0.1)
            return sum(run(*words, env=env).seconds for _ in range(_BURST)) / _BURST

        yield compare(
            f"each of {_BURST} such runs, back to back",
            lambda: burst(["snapfs", "run", BASE, "--", "true"]),
            {"bare bubblewrap": lambda: burst(bare)},
            lab.plan.slow_rounds,
        ).aiming(1)


def in_turn(lab: Lab) -> Iterator[Comparison]:
    """a run in each of 200 workspaces in turn, beside the same in 8"""
    many, few = min(200, lab.plan.crowd), 8

    def samples(count: int) -> list[float]:
        with lab.temporary_store() as store:
            store.init(lab.tree.path)
            names = store("fork", BASE, "each", "--count", str(count)).output.split()
            script = f"cat '{lab.tree.some_file}' >> seen"
            lab.settle()
            seconds = [
                store("run", name, "--", "sh", "-ec", script).seconds
                for name in itertools.islice(itertools.cycle(names), 2 * many)
            ]
            return seconds[many:]

    work = f"a run in each of {many} workspaces in turn"
    yield Comparison(work, samples(many), {f"the same in {few}": samples(few)}).aiming(1.3)
