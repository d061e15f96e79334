"""A network namespace for the daemon, whose loopback holds a name server, servers and a proxy.

As a program, it is those servers. Each appends what it is asked to the log.
"""

import socket
import socketserver
import struct
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness import Snapfs, write_files

PUBLIC, PRIVATE, SILENT = "192.0.2.1", "10.0.0.5", "192.0.2.9"
OWN, NEIGHBOUR = "198.51.100.1", "198.51.100.2"  # public too, but on the network of the daemon
PROXY = "127.0.0.1:3128"
ZONE = {
    "www.site.test": PUBLIC,
    "db.site.test": PUBLIC,
    "other.test": PUBLIC,
    "inner.site.test": PRIVATE,
    "own.test": OWN,
    "silent.site.test": SILENT,
}
BEHIND_PROXY = "far.test"  # a name that only the proxy knows
ADDRESS, TEXT = 1, 16

SET_UP = f"""PATH=$PATH:/usr/sbin:/sbin
    ip link set lo up; ip address add {OWN}/24 dev lo; ip address add {PRIVATE} dev lo
    ip route add local {PUBLIC} dev lo
    ip route add {SILENT} dev lo
    for name in resolv.conf hosts nsswitch.conf; do mount --bind etc/$name /etc/$name; done
    [ ! -d /run/nscd ] || mount -t tmpfs none /run/nscd
    exec "$@" """


@contextmanager
def small_internet(snapfs: Snapfs) -> Iterator[Path]:
    """Starts the daemon in it, and gives the log."""
    log = snapfs.top / "internet.log"
    files = {
        "etc/resolv.conf": "nameserver 127.0.0.1\n",
        "etc/hosts": "127.0.0.1 localhost\n",
        "etc/nsswitch.conf": "hosts: files dns\n",
        log.name: "",
    }
    write_files(snapfs.top, files)
    snapfs.start_daemon_through("unshare", "-rmn", "sh", "-ec", SET_UP, "sh")
    enter = ["nsenter", "--user", "--net", "--preserve-credentials", f"-t{snapfs.daemon_pid()}"]
    with subprocess.Popen([*enter, sys.executable, __file__, log], stdout=subprocess.PIPE) as child:
        try:
            assert child.stdout and child.stdout.readline()
            yield log
        finally:
            child.kill()


def note(line: str) -> None:
    with open(sys.argv[1], "a") as log:
        log.write(f"{line}\n")


def answer(query: bytes) -> bytes:
    labels, at = [], 12
    while query[at]:
        labels.append(query[at + 1:at + 1 + query[at]].decode())
        at += 1 + query[at]
    name, kind = ".".join(labels), query[at + 2]
    note(f"dns {name}")
    records = []
    if name in ZONE:
        texts = [b"\xc8" + bytes([letter]) * 200 for letter in b"abc"]
        records = {ADDRESS: [socket.inet_aton(ZONE[name])], TEXT: texts}.get(kind, [])
    head = struct.pack("!5H", 0x8180 if name in ZONE else 0x8183, 1, len(records), 0, 0)
    tail = [struct.pack("!3HIH", 0xC00C, kind, 1, 60, len(data)) + data for data in records]
    return query[:2] + head + query[12:at + 5] + b"".join(tail)


class Names(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        self.request[1].sendto(answer(self.request[0]), self.client_address)


def copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Echo(socketserver.BaseRequestHandler):
    """Speaks first, as ssh and MySQL servers do."""

    def handle(self) -> None:
        note("echo")
        self.request.sendall(b"SSH-2.0-decoy\r\n")
        copy(self.request, self.request)


class Web(socketserver.StreamRequestHandler):
    rbufsize = 0

    def read_head(self) -> list[str]:
        lines = []
        while line := self.rfile.readline().decode().rstrip():
            lines.append(line)
        return lines

    def respond(self, status: int, body: str = "") -> None:
        head = f"HTTP/1.1 {status} x\r\nContent-Length: {len(body)}"
        self.wfile.write(f"{head}\r\n\r\n{body}".encode())

    def handle(self) -> None:
        if head := self.read_head():
            note(f"web {head[0]}")
            self.respond(200, "outside\n")


class Proxy(Web):
    """Tunnels to any port but 22, answers other requests itself, and ignores Connection: close."""

    def handle(self) -> None:
        while head := self.read_head():
            method, target, _ = head[0].split()
            headers = dict(line.split(": ", 1) for line in head[1:])
            note(f"proxy {method} {target} {headers.get('Proxy-Authorization', '')}".strip())
            if method != "CONNECT":
                body = self.request.recv(int(headers.get("Content-Length", 0)), socket.MSG_WAITALL)
                self.respond(200, f"by proxy{body.decode()}\n")
            elif target.endswith(":22"):
                self.respond(403)
            else:
                return self.tunnel(int(target.rsplit(":", 1)[1]))

    def tunnel(self, port: int) -> None:
        with socket.create_connection((PUBLIC, port)) as server:
            self.wfile.write(b"HTTP/1.1 200 x\r\n\r\n")
            threading.Thread(target=copy, args=(self.request, server)).start()
            copy(server, self.request)


class Server(socketserver.ThreadingTCPServer):
    request_queue_size = 512


def main() -> None:
    handlers: dict[int, Any] = {80: Web, 443: Web, 22: Echo, 5432: Echo, 3128: Proxy}
    servers: list[socketserver.BaseServer] = [socketserver.UDPServer(("127.0.0.1", 53), Names)]
    servers += [Server(("", port), handler) for port, handler in handlers.items()]
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    print("up", flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main()
