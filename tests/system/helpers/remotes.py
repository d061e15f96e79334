"""What the tests of push and pull share: more stores, servers, and remotes made by hand."""

import ctypes
import hashlib
import http.client
import http.server
import json
import os
import random
import re
import socket
import struct
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

from examples import SOURCE
from harness import TIMEOUT, Snapfs, manifest, wait_until
from images import build_rootfs

MIB = 1 << 20
FLAKY = "date +%N; od -An -N8 -tx1 /dev/urandom >drawn; cat drawn -; echo wrong >&2; exit 7"
KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "not-to-be-kept"}
NOBODY = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"]


class Stranger(Snapfs):
    """The command line as another user. Only root can make one."""

    def __init__(self, top):
        super().__init__(top)
        self.env["USER"] = "stranger"
        self.sh("chmod 755 ..; chown -R nobody:nogroup .")
        script = 'source "$0"; as_ordinary_user "$@"'
        self.start_daemon_through("bash", "-c", script, str(SOURCE / "tools/common.sh"))

    def start(self, *arguments, env=None, cwd=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        environment = {**self.env, **(env or {})}
        command = [*NOBODY, "snapfs", *arguments]
        return subprocess.Popen(command, env=environment, cwd=cwd or self.top, **options)


@contextmanager
def another_store(snapfs, name, kind=Snapfs):
    (snapfs.top / name).mkdir()
    driver = kind(snapfs.top / name)
    try:
        yield driver
    finally:
        driver.close()


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def exported(snapfs, ref):
    place = snapfs.top / f"export-{len(list(snapfs.top.glob('export-*')))}"
    snapfs("export", ref, place)
    return manifest(place)


def size_of(remote):
    paths = [remote] if remote.is_file() else remote.rglob("*")
    return sum(path.stat().st_size for path in paths if path.is_file())


def name_of(kind, content):
    return hashlib.sha256(bytes([kind]) + content).digest()


def read_name(remote, name):
    return json.loads((remote / "names" / name).read_bytes().partition(b"\n")[2])


def write_name(remote, name, description):
    text = json.dumps(description).encode()
    (remote / "names" / name).write_bytes(name_of(1, text).hex().encode() + b"\n" + text)


def write_pack(remote, objects):
    """Adds a pack of (type, content), as docs/format.md has it, and gives its id."""
    pack = index = b""
    for kind, content in objects:
        name = name_of(kind, content)
        pack += struct.pack("<8x6sBxII", b"snapfs", kind, len(content), len(content))
        pack += name + content
        index += name + struct.pack("<I", 56 + len(content))
    name = name_of(1, index).hex()
    (remote / "packs" / f"{name}.pack").write_bytes(pack)
    (remote / "packs" / f"{name}.index").write_bytes(index)
    return name


def bundle_header(offset, key, length):
    rest = struct.pack("<Q144s", length, key)
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    xxh3.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
    xxh3.restype = ctypes.c_uint64
    return struct.pack("<Q", xxh3(rest, len(rest), offset)) + rest


class Proxy(http.server.ThreadingHTTPServer):
    """
    Stands before a bucket. `interfere` sees each request first, and may give an answer of its own,
    as (status, body), or "drop", or "cut" for half of the true one.
    """

    request_queue_size = 64

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Relay)
        self.answer, self.interfere = answer, lambda request: None
        self.requests, self.received, self.sent = [], [], []
        self.env = {**KEYS, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_port}"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that gives up resets its connections."""


class Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, dict(self.headers)))
        self.server.received.append(len(self.path) + len(str(self.headers)) + len(self.body))
        fault = self.server.interfere(self)
        self.close_connection = fault in ("drop", "cut")
        if fault == "drop":
            return
        status, body = fault if isinstance(fault, tuple) else self.server.answer(self)
        self.server.sent.append(len(body))
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) + (fault == "cut")))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    do_PUT = do_GET

    def log_message(self, *_):
        pass


def from_directory(remote):
    """Answers as a bucket that held a directory's files would, and cannot be listed."""

    def answer(request):
        path = remote / request.path.split("/bucket/", 1)[1]
        if not path.is_file():
            return 404, b""
        first, last = map(int, re.findall(r"\d+", request.headers["Range"]))
        with path.open("rb") as file:
            return 206, os.pread(file.fileno(), last + 1 - first, first)

    return answer


def from_server(port):
    def answer(request):
        headers = {name: value for name, value in request.headers.items() if name != "Expect"}
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
        try:
            connection.request(request.command, request.path, request.body or None, headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    return answer


def free_ports(count):
    """From below the range that the kernel hands out, so that no other test comes to have one."""
    found = []
    for port in random.sample(range(12000, 19000), 200):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            found.append(port)
    return found[:count]


class Seaweed:
    """A real S3 server, on loopback, which checks signatures. It has one bucket, called builds."""

    def __init__(self, program, top):
        self.top = Path(top)
        services = ["master", "volume", "filer", "s3"]
        names = [f"-{service}.port{kind}" for service in services for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names))))
        self.port = ports["-s3.port"]
        self.env = {**KEYS, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}"}
        credentials = dict(zip(["accessKey", "secretKey"], KEYS.values()))
        user = {"name": "tester", "credentials": [credentials], "actions": ["Admin"]}
        (self.top / "s3.json").write_text(json.dumps({"identities": [user]}))
        command = f"""server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3.ip.bind=127.0.0.1
            -master.telemetry=false -master.raftHashicorp -master.electionTimeout=1s
            -master.volumeSizeLimitMB=2000 -volume.max=100 -volume.minFreeSpace=0
            -volume.preStopSeconds=0 -s3 -s3.config=s3.json -s3.port.iceberg=0
            -s3.domainName=localhost
            -filer.localSocket=filer.sock -s3.localSocket=s3.sock
            {" ".join(f"{name}={port}" for name, port in ports.items())}"""
        with (self.top / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [program, *command.split()],
                cwd=top,
                env={"HOME": str(top), "TMPDIR": str(top)},
                stdout=log,
                stderr=log,
            )

    def put(self, path, content=b""):
        """Gives whether it worked. `path` may hold one of curl's ranges, such as [1-9]."""
        command = ["curl", "-q", "-fsS", "--noproxy", "*", "-m", "60", "-X", "PUT"]
        command += ["--aws-sigv4", "aws:amz:us-east-1:s3", "-u", ":".join(KEYS.values())]
        command += ["-H", f"x-amz-content-sha256: {hashlib.sha256(content).hexdigest()}"]
        command += ["-H", "Content-Type: application/octet-stream", "--data-binary", "@-"]
        url = f"{self.env['AWS_ENDPOINT_URL']}/{path}"
        return subprocess.run([*command, url], input=content, capture_output=True).returncode == 0

    def await_bucket(self):
        def is_ready():
            assert self.process.poll() is None, (self.top / "log").read_text()[-3000:]
            self.put("builds")
            # It may take one object, and then none for some seconds.
            return all(self.put(f"builds/ready-{n}", noise(5000, n)) for n in range(3))

        wait_until(is_ready, "SeaweedFS takes an object", 240)

    def close(self):
        self.process.kill()
        self.process.wait()


def record_in_image(snapfs):
    rootfs = build_rootfs(snapfs.top / "rootfs")
    snapfs("init", "--image", f"rootfs:{rootfs}", "--name", "ws", "--project", "/testbed")
    script = f"id; env; ls -lni . ~; cat /etc/release >/etc/copy; : >/tmp/x; {FLAKY}"
    return snapfs.json("run", "ws", "--record", "--", "sh", "-c", script, input="in", status=7)
