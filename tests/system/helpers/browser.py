"""Headless Chromium, driven through its debugging pipe."""

import base64
import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager

from harness import TIMEOUT, processes_naming, wait_until

FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-extensions",
    "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe", "--hide-scrollbars",
]


class Browser:
    def __init__(self, pipe):
        self.pipe = pipe
        self.ids = itertools.count(1)
        self.unread = b""
        self.events = []
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Network", "Log", "Page"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)

    def receive(self):
        while b"\0" not in self.unread:
            data = self.pipe.recv(1 << 20)
            assert data, "the browser has gone"
            self.unread += data
        text, self.unread = self.unread.split(b"\0", 1)
        return json.loads(text)

    def call(self, method, **params):
        message = {"id": next(self.ids), "method": method, "params": params, **self.session}
        self.pipe.sendall(json.dumps(message).encode() + b"\0")
        while (reply := self.receive()).get("id") != message["id"]:
            self.events.append(reply)
        assert "error" not in reply, reply
        return reply["result"]

    def __call__(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def each(self, selector, expression="e.textContent"):
        return self(f"[...document.querySelectorAll({json.dumps(selector)})].map(e=>{expression})")

    def resize(self, width, height=900):
        metrics = {"deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, **metrics)

    def open(self, path):
        self.events = []
        self.resize(1280)
        loaded = ("load", self.call("Page.navigate", url=path.as_uri())["loaderId"])
        while all((e["name"], e["loaderId"]) != loaded for e in self.seen("Page.lifecycleEvent")):
            self.events.append(self.receive())

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


@contextmanager
def browsing(directory):
    flags = [*FLAGS, f"--user-data-dir={directory}/profile"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    ours, theirs = socket.socketpair()
    ours.settimeout(TIMEOUT)
    with ours, theirs, subprocess.Popen(
        ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "sh", shutil.which("chromium"), *flags],
        stdin=theirs, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True,
        env={"PATH": os.environ["PATH"], "HOME": str(directory), "TMPDIR": str(directory)},
    ) as process:
        theirs.close()
        try:
            yield Browser(ours)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not processes_naming(str(directory)), "its helpers have ended", TIMEOUT)
