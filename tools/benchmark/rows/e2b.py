"""snapfs serve, through E2B's JavaScript SDK."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import snapfs

from ..bubblewrap import PAUSE, beside_bubblewrap
from ..command import Failure, run
from ..lab import Lab
from ..machine import process_memory
from ..results import Comparison
from ..sampling import compare, seconds_of
from ..store import Store

_DRIVER = Path(__file__).parents[1] / "e2b.mjs"
_SANDBOXES = 200
_WARM_UP = 30  # requests, after which Node has compiled the SDK


class _Served:
    def __init__(self, store: Store, server: int, node: "subprocess.Popen[str]") -> None:
        self.store, self._server, self._node = store, server, node

    def __call__(self, work: str, argument: object = "") -> float:
        assert self._node.stdin and self._node.stdout
        print(json.dumps([work, str(argument)]), file=self._node.stdin, flush=True)
        if not (seconds := self._node.stdout.readline()):
            raise Failure(f"the SDK failed at {work}")
        return float(seconds)

    def peak_memory(self, work: str) -> Comparison:
        peak = process_memory(self._server, "VmHWM")
        return Comparison(f"the server's memory {work}", [peak], {"100 MB": [100e6]}, "bytes")


@contextmanager
def _served(lab: Lab) -> Iterator[_Served]:
    if "SNAPFS_BENCH_E2B" not in os.environ:
        raise Failure("npm could not install E2B's SDK")
    with lab.temporary_store() as store:
        env, pipe = {**os.environ, "SNAPFS_HOME": str(store.path)}, subprocess.PIPE
        command = ["snapfs", "serve", "--json", "--listen=127.0.0.1:0"]
        with subprocess.Popen(command, env=env, stdout=pipe) as server:
            try:
                assert server.stdout
                told = json.loads(server.stdout.readline())
                env |= {f"E2B_{name.upper()}": told[name] for name in ("api_url", "sandbox_url")}
                env["E2B_API_KEY"] = told["api_key"]
                env["E2B_ENVD_RPC_CONNECTIONS"] = str(2 * _SANDBOXES)  # one for each command
                command = ["node", str(_DRIVER)]
                with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True) as node:
                    yield _Served(store, server.pid, node)
            finally:
                server.terminate()


def cycle(lab: Lab) -> Iterator[Comparison]:
    """create, run true and kill through E2B's SDK, beside bare bubblewrap"""
    with _served(lab) as sdk:
        for _ in range(_WARM_UP):
            sdk("cycle")
        work = "`serve`: create, run `true`, kill"
        yield beside_bubblewrap(lab, work, lambda: sdk("cycle")).aiming(3)


def command(lab: Lab) -> Iterator[Comparison]:
    """a command in a live sandbox through E2B's SDK, beside the Python package"""
    with _served(lab) as sdk:
        sdk("create")
        sdk.store("fork", "e2b-base", "own")
        workspace = snapfs.Store(sdk.store.path).workspace("own")

        def through_sdk() -> float:
            time.sleep(PAUSE)
            return sdk("command")

        def through_python() -> float:
            time.sleep(PAUSE)
            login_shell = ["/bin/bash", "-l", "-c", "true"]  # as the SDK has it
            return seconds_of(lambda: workspace.run(login_shell, check=True))

        for _ in range(_WARM_UP):
            sdk("command")
            workspace.run(["true"])
        work = "`serve`: a command in a live sandbox"
        peers = {"the Python package": through_python}
        yield compare(work, through_sdk, peers, lab.plan.rounds).aiming(1.5)


def transfer(lab: Lab) -> Iterator[Comparison]:
    """uploading and downloading a large file through E2B's SDK, beside put and cat"""
    size = lab.plan.large_file_mib << 20
    with _served(lab) as sdk, lab.temporary_store() as store, lab.temporary_path() as path:
        run("sh", "-c", 'head -c "$1" /dev/urandom >"$2"', "sh", str(size), path)
        store.init(lab.empty)
        sdk("create")

        def by_hand(script: str) -> list[float]:
            lab.settle()
            env = {"SNAPFS_HOME": str(store.path)}
            return [run("bash", "-o", "pipefail", "-c", script, "bash", path, env=env).seconds]

        # There is one round, as a store that has the data already skips most of the work.
        peers = {"`put`": by_hand('snapfs put base large <"$1"')}
        lab.settle()
        work = f"`serve`: uploading {size >> 20} MiB"
        yield Comparison(work, [sdk("upload", path)], peers).aiming(1.5)
        peers = {"`cat`": by_hand("snapfs cat base large | wc -c")}
        yield Comparison("downloading it", [sdk("download", size)], peers).aiming(1.5)
        yield sdk.peak_memory("meanwhile")


def crowd(lab: Lab) -> Iterator[Comparison]:
    """the memory of snapfs serve with 200 sandboxes that run commands at once"""
    with _served(lab) as sdk:
        sdk("crowd", _SANDBOXES)
        yield sdk.peak_memory(f"with {_SANDBOXES} sandboxes running commands").aiming(1)
