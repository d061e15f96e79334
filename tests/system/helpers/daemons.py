"""The daemon from outside: its socket, its process, and copies of it with another version."""

import json
import re
import shutil
import socket
import struct
from pathlib import Path

from harness import TIMEOUT, processes_naming

MEMORY_BUDGET = 256 << 20


def frame(payload, channel=0):
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return struct.pack("<IB", len(data), channel) + data


def connect(snapfs):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(TIMEOUT)
    client.connect(str(snapfs.store / "daemon.sock"))
    return client


def exchange(snapfs, data, answers=1):
    with connect(snapfs) as client, client.makefile("rb") as reader:
        client.sendall(data)
        return [
            json.loads(reader.read(struct.unpack("<IB", reader.read(5))[0])) for _ in range(answers)
        ]


def daemons(snapfs):
    """Each daemon's watchdog has the same arguments, and is left out."""
    return [
        pid
        for pid in processes_naming(snapfs.store)
        if Path(f"/proc/{pid}/comm").read_text() == "snapfsd\n"
    ]


def check_peak(snapfs, stage):
    status = Path(f"/proc/{snapfs.daemon_pid()}/status").read_text()
    peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024
    assert peak < MEMORY_BUDGET, stage


def release(snapfs):
    return snapfs.json("--version")["version"]


def other_release(snapfs, digit):
    """The directory of a copy of the programs that has `digit` for each digit of its version."""
    version, directory = release(snapfs), snapfs.top / f"release-{digit}"
    directory.mkdir()
    programs = Path(shutil.which("snapfs")).parent
    pattern = rb"(?<![\w.])%s(?![\w.])" % re.escape(version).encode()
    for name in ("snapfs", "snapfsd"):
        other = re.sub(r"\d", digit, version).encode()
        (directory / name).write_bytes(re.sub(pattern, other, (programs / name).read_bytes()))
        (directory / name).chmod(0o755)
    init = shutil.which("snapfs-init", path=f"{programs}:{programs.parent}/libexec")
    (directory / "snapfs-init").symlink_to(init)
    return directory


def serving(snapfs):
    return snapfs.json("daemon", "status")["version"]
