"""A real registry on loopback that asks for a login, behind a relay that can cut a download."""

import http.client
import json
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import sh, wait_until, write_files

LOGIN = "tester:sesame"
HTPASSWD = "tester:$2b$04$gJi3Y8sf3YD6otwp9AWEwetTgtuZmlzRV4gUgNxDm5Fh/UuQzxsT.\n"


class UnixConnection(http.client.HTTPConnection):
    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(self.host)


class Relay(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle_one_request(self):
        """Refuses a TLS handshake at once, where the base class would wait for a whole line."""
        if self.connection.recv(1, socket.MSG_PEEK) == b"\x16":
            self.connection.recv(65536)
            self.wfile.write(b"HTTP/1.0 400 Bad Request\r\n\r\n")
        else:
            super().handle_one_request()

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        del self.headers["Transfer-Encoding"]
        pieces = [None]
        while pieces[-1] != b"":
            pieces.append(self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2])
        return b"".join(pieces[1:])

    def relay(self):
        registry, body = self.server, self.read_body()
        upstream = UnixConnection(str(registry.top / "socket"))
        headers = {name: ", ".join(self.headers.get_all(name)) for name in self.headers}
        upstream.request(self.command, self.path, body, headers)
        reply = upstream.getresponse()
        content = reply.read()
        upstream.close()
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        blob = self.path.partition("/blobs/")[2] if self.command == "GET" else ""
        if blob:
            registry.fetched.append(blob)
        if blob in registry.cut:
            self.wfile.write(content[: len(content) // 2])
            registry.cut[blob]()
        else:
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = relay


class Registry(ThreadingHTTPServer):
    """`fetched` lists the blobs asked for. `cut` has, by digest, what to do half-way through."""

    def __init__(self, top):
        super().__init__(("127.0.0.1", 0), Relay)
        self.top, self.fetched, self.cut = top, [], {}
        self.address = f"127.0.0.1:{self.server_port}"

    def push(self, source, name):
        image = f"docker://{self.address}/{name}"
        options = f"--dest-tls-verify=false --dest-creds {LOGIN}"
        sh(f"HOME={self.top} skopeo --insecure-policy copy -q {options} {source} {image}")
        return image

    def introduce(self, snapfs):
        """Sets a user up for this registry, short of logging in."""
        settings = f'[[registry]]\nlocation = "{self.address}"\ninsecure = true\n'
        write_files(snapfs.home, {".config/containers/registries.conf": settings})
        snapfs.env["XDG_RUNTIME_DIR"] = str(snapfs.home)
        self.fetched.clear()
        self.cut.clear()

    def log_in(self, snapfs):
        user, password = LOGIN.split(":")
        snapfs.sh(f"skopeo login --tls-verify=false -u {user} -p {password} {self.address}")


@contextmanager
def running_registry(top):
    settings = {
        "version": "0.1",
        "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": str(top / "data")}},
        "http": {"net": "unix", "addr": str(top / "socket")},
        "auth": {"htpasswd": {"realm": "tests", "path": str(top / "htpasswd")}},
    }
    write_files(top, {"config.yml": json.dumps(settings), "htpasswd": HTPASSWD})
    command = ["docker-registry", "serve", top / "config.yml"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process, Registry(top) as registry:
        threading.Thread(target=registry.serve_forever, args=[0.02], daemon=True).start()
        try:
            wait_until(lambda: (top / "socket").exists() or process.poll(), "the registry listens")
            yield registry
        finally:
            registry.shutdown()
            process.kill()
