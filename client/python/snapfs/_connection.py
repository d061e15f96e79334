"""One connection to a daemon, waited on for as long as that daemon lives.

docs/protocol.md has the rules for pings, and for sending a request again.
"""

import os
import select
import socket
import struct
import time
from contextlib import suppress
from pathlib import Path

from . import _wire, errors
from ._waiting import TICK, Waiting, has_event

_OWN_STORE = "point SNAPFS_HOME at a directory of your own"
_CREDENTIALS = struct.Struct("iII")  # pid, uid, gid
_PING = _wire.frame(_wire.MESSAGE, b'{"ping": true}')
_PING_AFTER, _PATIENCE, _AT_ONCE = 2, 10, 2  # seconds

# When a call last found a store's daemon silent. Those that follow it at once, such as the clean-up
# of a `with`, wait only for one ping, or the caller would wait the whole time for each.
_found_silent_at: dict[Path, float] = {}


class NotTaken(Exception):
    """It is certain that the daemon did nothing of the request."""


def _dial(store: Path) -> socket.socket:
    """By way of the open directory, as a store's path may be too long for an address."""
    directory = os.open(store, os.O_PATH | os.O_DIRECTORY)
    try:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.setblocking(False)
            connection.connect(f"/proc/self/fd/{directory}/{_wire.SOCKET_NAME}")
        except BaseException:
            connection.close()
            raise
        return connection
    finally:
        os.close(directory)


class Connection:
    _socket: socket.socket

    def __init__(self, store: Path, waiting: Waiting) -> None:
        self._store = store
        self._waiting = waiting
        self._is_open = False
        self._pid = 0  # also of a daemon in another namespace
        self._ping: socket.socket | None = None
        self._sent_input = False
        lately = time.monotonic() - _found_silent_at.get(store, -_AT_ONCE) < _AT_ONCE
        self._silence = _PATIENCE - 3 * TICK if lately else 0.0

    def open(self) -> None:
        try:
            self._socket = _dial(self._store)
        except (FileNotFoundError, ConnectionRefusedError, BlockingIOError):
            raise NotTaken from None
        except (PermissionError, NotADirectoryError) as problem:
            denied = isinstance(problem, PermissionError)
            raise (errors.PermissionDeniedError if denied else errors.InvalidError)(
                f"cannot reach the store in {self._store}: {problem.strerror}", _OWN_STORE
            ) from None
        self._is_open = True
        # Requests carry the caller's environment, which another user's listener must not get.
        peer = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        self._pid, uid, _ = _CREDENTIALS.unpack(peer)
        if uid != os.geteuid():
            raise errors.PermissionDeniedError(
                f"the store in {self._store} belongs to another user", _OWN_STORE
            )

    def close(self) -> None:
        self._note_life()
        if self._is_open:
            self._socket.close()

    def _note_life(self) -> None:
        if self._ping:
            self._ping.close()
        self._ping, self._silence = None, 0

    def _send_ping(self) -> None:
        try:
            self._ping = _dial(self._store)
            self._ping.send(_PING, socket.MSG_NOSIGNAL)
        except BlockingIOError:  # its queue of connections is full, which is silence
            pass
        except OSError:  # it hung up, its store was moved, or we are out of descriptors
            self._note_life()

    def _silent(self) -> errors.DisconnectedError:
        _found_silent_at[self._store] = time.monotonic()
        return errors.DisconnectedError(
            f"the daemon of {self._store} does not answer",
            f"if it was stopped, resume it with kill -CONT {self._pid}; otherwise end it with "
            f"kill -KILL {self._pid}, and the next call starts a new one"
            if self._pid
            else "resume or kill its snapfsd process; the next call starts a new one",
        )

    def _note_tick(self, started: float) -> None:
        """After a wait in vain. Raises if the daemon has been silent for too long."""
        if self._ping and has_event(self._ping, select.POLLIN):
            return self._note_life()
        # What goes far beyond a tick is time in which this process or its loop stood still.
        self._silence += min(time.monotonic() - started, 2 * TICK)
        if not self._ping and self._silence >= _PING_AFTER:
            self._send_ping()
        if self._silence >= _PATIENCE:
            raise self._silent()

    async def _send(self, channel: int, payload: bytes) -> None:
        rest = memoryview(_wire.frame(channel, payload))
        while rest:
            try:
                sent = self._socket.send(rest, socket.MSG_NOSIGNAL)
                rest = rest[sent:]
            except BlockingIOError:
                started = time.monotonic()
                if await self._waiting.await_room(self._socket):
                    self._note_life()
                else:
                    self._note_tick(started)

    async def send_request(self, request: bytes) -> None:
        try:
            await self._send(_wire.MESSAGE, request)
        except ConnectionError:
            raise NotTaken from None

    async def send_input(self, data: bytes) -> None:
        self._sent_input = True
        # The daemon may have answered and hung up; the answer is still there to be read.
        with suppress(ConnectionError):
            await self._send(_wire.INPUT, data)

    async def _receive(self, size: int) -> bytes:
        received = bytearray()
        while len(received) < size:
            started = time.monotonic()
            try:
                piece = await self._waiting.receive(self._socket, size - len(received))
            except ConnectionResetError:  # it left unread the last thing that was sent
                if not self._sent_input:
                    raise NotTaken from None
                piece = b""
            if piece is None:
                self._note_tick(started)
                continue
            if not piece:
                raise errors.DisconnectedError(
                    "the daemon disconnected before it answered",
                    f"the next call starts it again; its log is {self._store}/daemon.log",
                )
            self._note_life()
            received += piece
        return bytes(received)

    async def cancel_and_wait(self) -> None:
        """The daemon hangs up once the request has ended."""
        with suppress(OSError, NotTaken, errors.DisconnectedError):
            self._socket.shutdown(socket.SHUT_WR)
            while True:
                await self._receive(_wire.CHUNK)

    async def receive(self) -> tuple[int, bytes]:
        """The channel and the payload of the next frame."""
        size, channel = _wire.HEADER.unpack(await self._receive(_wire.HEADER.size))
        return channel, await self._receive(size)
