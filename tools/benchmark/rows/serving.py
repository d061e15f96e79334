"""A second copy of a database server, until it takes connections."""

from collections.abc import Iterator
from pathlib import Path

from ..command import run
from ..lab import Lab
from ..postgres import as_postgres, postgres_programs
from ..results import Comparison
from ..sampling import compare
from ..store import BASE

_MIB_PER_SCALE = 15  # of pgbench's tables
_SERVER = "postgres -D db -k /run -h ''"
_START = f"{_SERVER} 2>/dev/null & until pg_isready -q; do sleep 0.01; done"
_STOP = "pg_ctl -s stop"
_FILE = """
environment: {{PGHOST: /run, PGDATABASE: postgres}}
services:
  db:
    command: {programs}/{server}
    ready: {programs}/pg_isready
"""


def _make_database(project: Path, mib: int) -> None:
    """Its WAL is kept short, or that would double what `cp` has to copy."""
    project.mkdir()
    short_wal = "printf 'min_wal_size = 32MB\\nmax_wal_size = 32MB\\n' >> db/postgresql.conf"
    fill = f"pgbench -iq -s {max(1, round(mib / _MIB_PER_SCALE))}"
    as_postgres(project, f"initdb -N; {short_wal}; {_START}; {fill}; {_STOP}")
    text = _FILE.format(programs=postgres_programs(), server=_SERVER)
    (project / "snapfs.yaml").write_text(text)


def _time_within(top: Path, work: str, before: str = ":", after: str = ":") -> float:
    clock = "date +%s.%N"
    start, end = as_postgres(top, f"{before}; {clock}; {work}; {clock}; {after}; {_STOP}").split()
    return float(end) - float(start)


def fork_and_up(lab: Lab) -> Iterator[Comparison]:
    """fork and up of a large PostgreSQL, beside cp -a and CREATE DATABASE ... TEMPLATE"""
    mib = lab.plan.large_file_mib
    with lab.temporary_path() as project, lab.temporary_store() as store:
        _make_database(project, mib)
        store.init(project, "--no-track")

        def fork() -> float:
            name = store.new_name()
            lab.settle()
            seconds = store("fork", BASE, name).seconds + store("up", name).seconds
            store("rm", "--force", name)
            return seconds

        def copy() -> float:
            with lab.temporary_path() as path:
                lab.settle()
                return run("cp", "-a", project, path).seconds + _time_within(path, _START)

        def template() -> float:
            lab.settle()
            sql = "psql -q template1 -c "
            create, drop = "'create database copy template postgres'", "'drop database copy'"
            return _time_within(project, sql + create, _START, sql + drop)

        peers = {"`cp -a`, and starting it": copy, "`CREATE DATABASE ... TEMPLATE`": template}
        for state in "stopped", "running":
            if state == "running":
                store("up", BASE)
            work = f"`fork` and `up` of a {state} PostgreSQL of {mib:,} MiB, until it is ready"
            yield compare(work, fork, peers, lab.plan.slow_rounds).aiming(0.25)
