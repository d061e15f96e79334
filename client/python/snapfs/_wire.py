"""Frames and JSON, as docs/protocol.md has them.

Bytes that are not UTF-8 travel in `_base64` twins. Here they are strings with surrogate escapes, as
in Python's own file names.
"""

import base64
import json
import re
import struct
from typing import Any

Json = dict[str, Any]

VERSION = 1
RELEASE = "0.2.0"
SOCKET_NAME = "daemon.sock"
MESSAGE, INPUT, OUTPUT, ERRORS = range(4)
CHUNK = 64 * 1024
REQUEST_LIMIT = 8 * 1024 * 1024
HEADER = struct.Struct("<IB")

NOT_AN_ARGUMENT = "the command holds a NUL, or is not Unicode"

_TWIN = "_base64"


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def is_argument(text: str) -> bool:
    """Whether a program could be given it. A model can write a NUL, or half a surrogate pair."""
    return not re.search("[\0\ud800-\udc7f\udd00-\udfff]", text)


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def frame(channel: int, payload: bytes) -> bytes:
    return HEADER.pack(len(payload), channel) + payload


def _to_base64(value: str | list[str]) -> Any:
    if isinstance(value, list):
        return [_to_base64(item) for item in value]
    return base64.b64encode(to_bytes(value)).decode()


def _from_base64(value: str | list[str]) -> Any:
    if isinstance(value, list):
        return [_from_base64(item) for item in value]
    return to_text(base64.b64decode(value))


def _dump(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()


def encode(request: Json) -> bytes:
    # Without `may_replace`: the package is installed apart, so the next daemon may be no newer.
    fields: Json = {"protocol": VERSION, "client_version": RELEASE}
    for name, value in request.items():
        try:
            _dump(value)
            fields[name] = value
        except UnicodeEncodeError:
            fields[name + _TWIN] = _to_base64(value)
    return _dump(fields)


def _absorb_twins(fields: Json) -> Json:
    for twin in [name for name in fields if name.endswith(_TWIN)]:
        fields[twin.removesuffix(_TWIN)] = _from_base64(fields.pop(twin))
    return fields


def decode(payload: bytes) -> Json:
    message: Json = json.loads(payload, object_hook=_absorb_twins)
    return message
