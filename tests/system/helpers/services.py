"""Projects with a snapfs.yaml, and their services."""

import textwrap
import urllib.request

# Answers on the port in its argument with the file `page`. It starts sooner than http.server.
SERVER = """if True:
    import socket, sys
    server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    while True:
        with server.accept()[0] as client:
            if client.recv(4096):
                client.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + open("page", "rb").read())
"""


def project(snapfs, text, files=None, name="ws"):
    """Imports a directory with this snapfs.yaml, server.py and page, and gives its path."""
    usual = {"snapfs.yaml": textwrap.dedent(text), "server.py": SERVER, "page": "first"}
    return snapfs.init(name, {**usual, **(files or {})})


def by_name(result):
    return {row["name"]: row for row in result["services"]}


def states(result):
    return {row["name"]: row["state"] for row in result["services"]}


def fetch(port: int) -> str:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}", timeout=60) as response:
        return response.read().decode()
