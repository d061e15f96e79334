"""Runs and times commands. One that fails or hangs ends the benchmark."""

import os
import shlex
import shutil
import signal
import time
from pathlib import Path
from typing import NamedTuple

TIMEOUT = 600

_GIT_SETTINGS = {
    "user.name": "bench",
    "user.email": "bench@localhost",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
}
_ENVIRONMENT = {
    "PATH": os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin",
    "HOME": "/home/bench",
    "USER": "bench",
    "LC_ALL": "C",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": str(len(_GIT_SETTINGS)),
    **{f"GIT_CONFIG_KEY_{i}": key for i, key in enumerate(_GIT_SETTINGS)},
    **{f"GIT_CONFIG_VALUE_{i}": value for i, value in enumerate(_GIT_SETTINGS.values())},
}


class Failure(Exception):
    """The benchmark cannot go on, for a reason that the message gives."""


class Finished(NamedTuple):
    start: float
    end: float
    output: str

    @property
    def seconds(self) -> float:
        return self.end - self.start


def run(*words: str | Path, status: int = 0, env: dict[str, str] | None = None) -> Finished:
    """Times a command from spawn to exit, by time.monotonic. `env` adds to a fixed environment."""
    argv = [str(word) for word in words]
    program = shutil.which(argv[0], path=_ENVIRONMENT["PATH"])
    if not program:
        raise Failure(f"{argv[0]} is not on PATH; tools/bench installs and builds what is needed")
    environment = _ENVIRONMENT | (env or {})

    def give_up(*_: object) -> None:
        raise Failure(f"{shlex.join(argv)} did not end within {TIMEOUT} s")

    # Files in memory, unlike pipes, need no reader while the clock runs.
    with open(os.memfd_create("out"), "rb") as out, open(os.memfd_create("err"), "rb") as err:
        actions = [(os.POSIX_SPAWN_DUP2, out.fileno(), 1), (os.POSIX_SPAWN_DUP2, err.fileno(), 2)]
        signal.signal(signal.SIGALRM, give_up)
        signal.alarm(TIMEOUT)
        start = time.monotonic()
        _, result = os.waitpid(os.posix_spawn(program, argv, environment, file_actions=actions), 0)
        end = time.monotonic()
        signal.alarm(0)
        if (code := os.waitstatus_to_exitcode(result)) != status:
            err.seek(0)
            complaint = os.fsdecode(err.read()[-2000:]).strip()
            raise Failure(f"{shlex.join(argv)} ended with status {code}: {complaint}")
        out.seek(0)
        return Finished(start, end, os.fsdecode(out.read()))
