"""Reaching a store's daemon. Each request has a connection of its own, so no call waits for
another, and closing that connection is all it takes to cancel one."""

import asyncio
import io
import os
import shutil
import warnings
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from . import _wire, errors
from ._connection import Connection, NotTaken
from ._waiting import Waiting
from ._wire import Json

Content = str | bytes | IO[bytes]
Sink = Callable[[bytes], Awaitable[None]]

_ATTEMPTS = 20
_NAMING_FIELDS = ("workspace", "ref", "other", "on")


def default_store(environment: Mapping[str, str]) -> Path:
    if chosen := environment.get("SNAPFS_HOME"):
        return Path(chosen)
    if (data := environment.get("XDG_DATA_HOME", "")).startswith("/"):
        return Path(data, "snapfs")
    return Path(environment.get("HOME") or Path.home(), ".local/share/snapfs")


def sink_into(file: IO[bytes]) -> Sink:
    async def write(data: bytes) -> None:
        file.write(data)

    return write


def _reader(content: Content) -> IO[bytes]:
    if isinstance(content, str):
        content = _wire.to_bytes(content)
    if isinstance(content, (bytes, bytearray, memoryview)):
        return io.BytesIO(content)
    if isinstance(content, io.TextIOBase) or not hasattr(content, "read"):
        raise TypeError(f"expected str, bytes or a binary file, not {type(content).__name__}")
    return content


def _result_of(answer: Json) -> Json:
    """An error stands alone, or in the result of work that stopped part-way."""
    if error := answer.pop("error", None):
        raise errors.from_json(error, answer or None)
    return answer


async def _converse(connection: Connection, source: IO[bytes], sinks: Mapping[int, Sink]) -> Json:
    while True:
        channel, payload = await connection.receive()
        message = _wire.decode(payload) if channel == _wire.MESSAGE else {}
        if message.get("retiring"):
            raise NotTaken
        if "result" in message or "error" in message:
            return _result_of(message.get("result", message))
        if "notice" in message:
            warnings.warn(message["notice"])
        elif message.get("want_input"):
            await connection.send_input(source.read(_wire.CHUNK))
        elif channel in sinks:
            await sinks[channel](payload)


def _working_directory() -> str | None:
    """Or where it was, if it has been removed."""
    with suppress(FileNotFoundError):
        return os.getcwd()
    with suppress(OSError):
        path, mark, rest = os.readlink("/proc/self/cwd").rpartition(" (deleted)")
        return path if mark and not rest else None
    return None


@dataclass(frozen=True)
class Link:
    path: Path
    waiting: Waiting
    chosen_environment: Mapping[str, str] | None
    dot: str | None = None  # the workspace that is named as ".", wherever the program goes later

    @property
    def environment(self) -> Mapping[str, str]:
        return os.environ if self.chosen_environment is None else self.chosen_environment

    def variables(self, added: Mapping[str, str] | None = None) -> list[str]:
        """The `environment` of a request."""
        return [f"{name}={value}" for name, value in {**self.environment, **(added or {})}.items()]

    async def _start_daemon(self) -> None:
        """Returns once a daemon takes requests."""
        environment = {**self.environment, "SNAPFS_HOME": str(self.path)}
        program = shutil.which("snapfs", path=environment.get("PATH"))
        if not program:
            raise errors.UnavailableError(
                "the snapfs program is not on PATH", "install it: this package is only its client"
            )
        try:
            started = await self.waiting.start_daemon(program, environment)
        except ValueError:
            raise errors.InvalidError("a variable holds a NUL, or is not Unicode") from None
        except OSError as problem:
            raise errors.UnavailableError(f"cannot start {program}: {problem.strerror}") from None
        try:
            answer = _wire.decode(started.stdout)
        except ValueError:
            complaint = started.stderr.decode(errors="replace").strip()
            raise errors.SnapfsError(complaint or "snapfs daemon start gave no result") from None
        _result_of(answer)

    async def _ask(
        self, request: bytes, source: IO[bytes], sinks: Mapping[int, Sink], tidies: bool
    ) -> Json:
        with closing(Connection(self.path, self.waiting)) as connection:
            connection.open()
            try:
                await connection.send_request(request)
                return await _converse(connection, source, sinks)
            except (KeyboardInterrupt, SystemExit, asyncio.CancelledError):
                if tidies:
                    await connection.cancel_and_wait()
                raise

    async def request(
        self,
        verb: str,
        fields: Json,
        content: Content = b"",
        sinks: Mapping[int, Sink] = {},
        *,
        tidies: bool = False,
    ) -> Json:
        """`content` is the verb's input, and `sinks` take its output by channel.

        If the verb `tidies` up when it is cancelled, an interrupted call waits for that.
        """
        source = _reader(content)
        given = {name: value for name, value in fields.items() if value is not None}
        if "TZ" in self.environment and any("@{" in str(value) for value in given.values()):
            given.setdefault("time_zone", self.environment["TZ"])  # as for WS@{14:30}
        if self.dot:
            given.update({name: "." for name in _NAMING_FIELDS if given.get(name) == self.dot})
            given["dot"] = self.dot
        request = _wire.encode({"verb": verb, "directory": _working_directory(), **given})
        if len(request) > _wire.REQUEST_LIMIT:
            raise errors.LimitError("a request holds up to 8 MiB", "pass large data as input")
        for _ in range(_ATTEMPTS):
            with suppress(NotTaken):
                return await self._ask(request, source, sinks, tidies)
            await self._start_daemon()
        raise errors.DisconnectedError(
            "the daemon is not accepting requests", f"nothing was done; see {self.path}/daemon.log"
        )
