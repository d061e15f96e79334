"""The two ways to wait, which are all that the blocking and the asyncio interface differ in.

Everything else is written once, as coroutines. Over `Blocking` they never suspend, so `finish` runs
one to its end with no event loop and no thread, also where a loop is running already.
"""

import asyncio
import functools
import select
import signal
import socket
import subprocess
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")


Started = subprocess.CompletedProcess[bytes]


class Waiting(Protocol):
    async def await_room(self, connection: socket.socket) -> bool:
        """Whether something can be sent, within a tick."""

    async def receive(self, connection: socket.socket, size: int) -> bytes | None:
        """None if nothing comes within a tick."""

    async def start_daemon(self, program: str, env: Mapping[str, str]) -> Started:
        """Runs `snapfs daemon start` to its end."""

    async def create(self, making: Awaitable[R], discard: Callable[[R], Awaitable[object]]) -> R:
        """If the caller is interrupted meanwhile, discards what it will never be handed."""


# Ray cancels a task by an interrupt that wakes no system call, so none waits for longer than this.
TICK = 0.5


def has_event(connection: socket.socket, event: int, seconds: float = 0) -> bool:
    poll = select.poll()
    poll.register(connection, event)
    return bool(poll.poll(seconds * 1000))


def _start_daemon(program: str, env: Mapping[str, str]) -> Started:
    """It has its own session, so that a Ctrl-C which our caller handles does not end it."""
    return subprocess.run(
        [program, "--json", "daemon", "start"],
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        start_new_session=True,
    )


@contextmanager
def _interrupt_postponed() -> Iterator[None]:
    """The first Ctrl-C is raised at the end of the block, and a second one at once."""
    usual = signal.default_int_handler
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGINT) is not usual:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, usual))
    try:
        yield
    finally:
        if signal.signal(signal.SIGINT, usual) is usual:
            raise KeyboardInterrupt


class Blocking:
    async def await_room(self, connection: socket.socket) -> bool:
        return has_event(connection, select.POLLOUT, TICK)

    async def receive(self, connection: socket.socket, size: int) -> bytes | None:
        return connection.recv(size) if has_event(connection, select.POLLIN, TICK) else None

    async def start_daemon(self, program: str, env: Mapping[str, str]) -> Started:
        return _start_daemon(program, env)

    async def create(self, making: Awaitable[R], discard: Callable[[R], Awaitable[object]]) -> R:
        made = []
        try:
            with _interrupt_postponed():
                made.append(await making)
            return made[0]
        except KeyboardInterrupt:
            for each in made:
                with suppress(Exception):
                    await discard(each)
            raise


class Asyncio:
    async def _ready(self, connection: socket.socket, event: int) -> bool:
        if has_event(connection, event):
            await asyncio.sleep(0)  # or a run that prints without pause would starve other tasks
            return True
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        reading = event == select.POLLIN
        (loop.add_reader if reading else loop.add_writer)(connection.fileno(), woken.set)
        timer = loop.call_later(TICK, woken.set)
        try:
            await woken.wait()
        finally:
            timer.cancel()
            (loop.remove_reader if reading else loop.remove_writer)(connection.fileno())
        return has_event(connection, event)

    async def await_room(self, connection: socket.socket) -> bool:
        return await self._ready(connection, select.POLLOUT)

    async def receive(self, connection: socket.socket, size: int) -> bytes | None:
        return connection.recv(size) if await self._ready(connection, select.POLLIN) else None

    async def start_daemon(self, program: str, env: Mapping[str, str]) -> Started:
        return await asyncio.to_thread(_start_daemon, program, env)

    async def create(self, making: Awaitable[R], discard: Callable[[R], Awaitable[object]]) -> R:
        task = asyncio.ensure_future(making)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            with suppress(Exception):
                await discard(await task)
            raise


def finish(coroutine: Coroutine[Any, Any, R]) -> R:
    try:
        coroutine.send(None)
        # Thrown in where it waits, so that what it holds is let go in the usual way.
        coroutine.throw(TypeError("a blocking call cannot await its callback; use AsyncStore"))
    except StopIteration as end:
        result: R = end.value
        return result
    raise RuntimeError("a blocking call was suspended")


def blocking_as(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]], convert: Callable[[R], T]
) -> Callable[Concatenate[Any, P], T]:
    """A method for a class whose `_inner` has `method`. Its result goes through `convert`."""

    @functools.wraps(method, assigned=("__name__", "__doc__"))
    def call(self: Any, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return convert(finish(method(self._inner, *arguments, **keywords)))

    return call


def blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]
) -> Callable[Concatenate[Any, P], R]:
    return blocking_as(method, lambda result: result)
