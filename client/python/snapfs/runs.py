"""Following a run: its output as it comes, and its end."""

import codecs
import inspect
from collections.abc import Callable
from contextlib import suppress
from signal import Signals
from typing import IO, Self

from . import _wire
from ._link import Content, Link, Sink, sink_into
from ._waiting import blocking, blocking_as, finish
from ._wire import Json
from .errors import NotFoundError
from .results import Run, check_started

# Takes pieces of text as they come. The asyncio interface awaits what it returns, if it can.
Listener = Callable[[str], object]


class _TextSink:
    """Holds back a character that is split between two frames."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    async def __call__(self, data: bytes) -> None:
        if text := self._decoder.decode(data, final=not data):
            if inspect.isawaitable(returned := self._listener(text)):
                await returned


def sinks_for(
    on_stdout: Listener | None, on_stderr: Listener | None, output: IO[bytes] | None = None
) -> dict[int, Sink]:
    if on_stdout and output is not None:
        raise TypeError("give only one of on_stdout and output")
    listeners = {_wire.OUTPUT: on_stdout, _wire.ERRORS: on_stderr}
    sinks: dict[int, Sink] = {key: _TextSink(each) for key, each in listeners.items() if each}
    return sinks if output is None else {**sinks, _wire.OUTPUT: sink_into(output)}


async def follow(
    link: Link, verb: str, fields: Json, sinks: dict[int, Sink], stdin: Content = b""
) -> Run:
    """The daemon either streams output or captures it, so after a stream it is asked again."""
    result = await link.request(verb, {**fields, "capture": not sinks}, stdin, sinks)
    for sink in sinks.values():
        await sink(b"")
    if sinks:
        kept = await link.request("logs", {"run": result["run"], "capture": True})
        result |= {name: kept[name] for name in ("stdout", "stderr", "truncated")}
    return Run._of(result)


class AsyncProcess:
    """A run in the background. It outlives this object, but not a `with` block."""

    def __init__(self, link: Link, id: str, published: list[Json]) -> None:
        self._link = link
        self.id = id
        self.ports: dict[int, int] = {each["port"]: each["host_port"] for each in published}

    def __repr__(self) -> str:
        return f"AsyncProcess({self.id!r})"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *problem: object) -> None:
        with suppress(NotFoundError):  # it went with its workspace
            await self.kill()

    async def status(self) -> Run:
        """How it stands, with its output so far."""
        return await follow(self._link, "show", {"run": self.id}, {})

    async def wait(
        self, *, on_stdout: Listener | None = None, on_stderr: Listener | None = None
    ) -> Run:
        """Waits for its end. Listeners get its output from the start."""
        if sinks := sinks_for(on_stdout, on_stderr):
            return await follow(self._link, "logs", {"run": self.id, "follow": True}, sinks)
        return await follow(self._link, "wait", {"run": self.id}, {})

    async def kill(self, signal: Signals | int | str | None = None) -> None:
        """Ends it, or only sends it `signal`. If it has ended already, this does nothing."""
        name = str(int(signal)) if isinstance(signal, int) else signal
        try:
            await self._link.request("kill", {"run": self.id, "signal": name})
        except NotFoundError:
            await self._link.request("show", {"run": self.id})  # raises if it is unknown too

    async def restart(self) -> "AsyncProcess":
        """Ends it if need be, and starts it again under a new id. Waits for a service."""
        fields = {"run": self.id, "environment": self._link.variables()}
        return await started(self._link, "restart", fields)


def process_of(link: Link, result: Json) -> AsyncProcess:
    return AsyncProcess(link, result["run"], result["published"])


async def started(link: Link, verb: str, fields: Json) -> AsyncProcess:
    """A detached run does not end with its connection, so one that nobody gets is killed."""

    async def start() -> AsyncProcess:
        result = await link.request(verb, fields)
        check_started(result)
        return process_of(link, result)

    return await link.waiting.create(start(), AsyncProcess.kill)


def _blocking_process(inner: AsyncProcess) -> "Process":
    return Process(inner)


class Process:
    """A run in the background. It outlives this object, but not a `with` block."""

    def __init__(self, inner: AsyncProcess) -> None:
        self._inner = inner
        self.id = inner.id
        self.ports = inner.ports

    def __repr__(self) -> str:
        return f"Process({self.id!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *problem: object) -> None:
        finish(self._inner.__aexit__())

    status = blocking(AsyncProcess.status)
    wait = blocking(AsyncProcess.wait)
    kill = blocking(AsyncProcess.kill)
    restart = blocking_as(AsyncProcess.restart, _blocking_process)
