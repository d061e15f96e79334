"""Real programs at work in a mounted fork, and in the same files on the disk's filesystem."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from .. import trees
from ..command import run
from ..lab import Lab
from ..postgres import as_postgres
from ..results import Comparison
from ..sampling import compare

_NETWORKX = Path("/usr/lib/python3/dist-packages/networkx")
_COMMITS = 500


def _compare(lab: Lab, work: str, project: Path, trial: Callable[[Path], float]) -> Comparison:
    def settled(path: Path) -> float:
        lab.settle()
        return trial(path)

    with lab.mounted_import(project) as (_, _, path):
        native = {lab.filesystem: lambda: settled(project)}
        return compare(work, lambda: settled(path), native, lab.plan.slow_rounds)


def prepare_libiberty(project: Path) -> None:
    trees.unpack_binutils(project, whole=False)
    run("sh", "-ec", 'mkdir "$0/out"; cd "$0/out"; ../libiberty/configure -q', project)


def build_libiberty(top: Path) -> float:
    run("make", "-C", top / "out", "mostlyclean")
    return run("make", "-j2", "-C", top / "out").seconds


def make(lab: Lab) -> Iterator[Comparison]:
    """make -j2 of libiberty, beside the disk's filesystem"""
    with lab.temporary_path() as project:
        prepare_libiberty(project)
        yield _compare(lab, "`make -j2` of libiberty", project, build_libiberty).aiming(1.15)


def pytest(lab: Lab) -> Iterator[Comparison]:
    """NetworkX's tests of its graph classes, with no bytecode, beside the disk's filesystem"""

    def test(top: Path) -> float:
        run("find", top, "-name", "*.pyc", "-delete")
        suite = 'cd "$0"; exec /usr/bin/python3 -m pytest -q networkx/classes'
        return run("sh", "-c", suite, top).seconds

    with lab.temporary_path() as project:
        project.mkdir()
        run("cp", "-r", _NETWORKX, project)
        yield _compare(lab, "pytest, on NetworkX's graph classes", project, test).aiming(1.15)


def sqlite(lab: Lab) -> Iterator[Comparison]:
    """SQLite commits with each kind of journal, beside the disk's filesystem"""
    inserts = "insert into t values (randomblob(200));" * _COMMITS
    for journal in "delete", "wal":
        script = f"pragma journal_mode = {journal}; create table if not exists t (x); {inserts}"
        with lab.temporary_path() as project:
            project.mkdir()
            yield _compare(
                lab,
                f"{_COMMITS:,} SQLite commits, with journal mode `{journal}`",
                project,
                lambda top: run("sqlite3", "-bail", top / "db", script).seconds,
            ).aiming(1.3)


def pgbench(lab: Lab) -> Iterator[Comparison]:
    """pgbench with four clients, beside the disk's filesystem"""
    serving = "pg_ctl -s -l /dev/null -o \"-k /run -h ''\" start; {}; pg_ctl -s stop"

    def transact(top: Path) -> float:
        report = as_postgres(top, serving.format(f"pgbench -c 4 -t {_COMMITS}"))
        return 4 * _COMMITS / float(re.findall(r"tps = ([0-9.]+)", report)[-1])

    with lab.temporary_path() as project:
        project.mkdir()
        as_postgres(project, "initdb -N; " + serving.format("pgbench -iq -s 4"))
        work = f"pgbench, {4 * _COMMITS:,} transactions by 4 clients"
        yield _compare(lab, work, project, transact).aiming(1.3)
