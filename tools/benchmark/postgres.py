"""Runs PostgreSQL outside snapfs."""

from pathlib import Path

from .command import Failure, run


def postgres_programs() -> Path:
    servers = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    if not servers:
        raise Failure("PostgreSQL is missing; install postgresql")
    return servers[-1].parent


def as_postgres(top: Path, script: str) -> str:
    """PostgreSQL refuses root, so it gets another uid, and a /run for its socket."""
    return run(
        "bwrap", "--unshare-all", "--unshare-user", "--uid", "65534", "--dev-bind", "/", "/",
        "--tmpfs", "/run", "--tmpfs", "/dev/shm", "--chdir", top,
        "sh", "-ec", f"PATH={postgres_programs()}:$PATH; {script}",
        env={"PGDATA": "db", "PGHOST": "/run", "PGDATABASE": "postgres"},
    ).output
