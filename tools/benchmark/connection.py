"""One connection to a daemon, for requests that are too many to start a program for each."""

import json
import socket
import struct
from contextlib import AbstractContextManager

from .command import Failure
from .store import Store

_HEADER = struct.Struct("<IB")
_MESSAGE, _INPUT = 0, 1


class Connection(AbstractContextManager["Connection"]):
    def __init__(self, store: Store) -> None:
        store("daemon", "start")
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(str(store.path / "daemon.sock"))

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def _send(self, channel: int, payload: bytes) -> None:
        self._socket.sendall(_HEADER.pack(len(payload), channel) + payload)

    def request(self, verb: str, content: bytes = b"", **fields: object) -> None:
        self._send(_MESSAGE, json.dumps({"protocol": 1, "verb": verb, **fields}).encode())
        while True:
            length, _ = _HEADER.unpack(self._socket.recv(_HEADER.size, socket.MSG_WAITALL))
            message = json.loads(self._socket.recv(length, socket.MSG_WAITALL))
            if "error" in message:
                raise Failure(f"{verb} failed: {message['error']['message']}")
            if "result" in message:
                return
            if "want_input" in message:
                self._send(_INPUT, content)
                content = b""
