"""Many workspaces in one store."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import mean

from ..connection import Connection
from ..lab import Lab
from ..results import Comparison
from ..sampling import compare
from ..store import BASE, Store

_LIVE, _BUSY = 100, 8
_BUSY_SECONDS = 5
_BLOCK = 64 << 10


def _use(store: Store) -> dict[str, Callable[[], float]]:
    def change_and_snapshot() -> float:
        with Connection(store) as daemon:
            daemon.request("put", os.urandom(32), workspace="changing", path="file")
        return store("snapshot", "changing").seconds

    store("fork", BASE, "changing")
    return {"`fork` and `run`": store.time_fork_and_run, "`snapshot`": change_and_snapshot}


def idle_forks(lab: Lab) -> Iterator[Comparison]:
    """the time and the disk for each of many forks, and what they cost other work"""
    count = lab.plan.crowd
    with lab.temporary_store() as crowded, lab.temporary_store() as roomy:
        crowded.init(lab.tree.path)
        roomy.init(lab.tree.path)
        before = crowded.disk()
        with Connection(crowded) as daemon:
            lab.settle()
            start = time.monotonic()
            for number in range(count):
                daemon.request("fork", ref=BASE, names=[f"idle-{number}"])
            each = (time.monotonic() - start) / count
        yield Comparison(
            f"each of {count:,} forks, asked for one by one", [each], {"2,000 a second": [1 / 2000]}
        ).aiming(1)
        disk = (crowded.disk() - before) / count
        yield Comparison("the disk for each of them", [disk], {"4 KB": [4000]}, "bytes").aiming(1)
        ours, theirs = _use(crowded), _use(roomy)
        for work in ours:
            peers = {"the same with none": theirs[work]}
            yield compare(f"{work} among them", ours[work], peers, lab.plan.rounds)


def _write_until(deadline: float, top: Path) -> int:
    """Gives how many bytes it wrote, round and round in a file of 16 MiB."""
    noise, count = os.urandom(_BLOCK - 8), 0
    with open(top / "busy", "wb", buffering=0) as file:
        while time.monotonic() < deadline:
            os.pwrite(file.fileno(), count.to_bytes(8, "little") + noise, count % 256 * _BLOCK)
            count += 1
    return count * _BLOCK


def _touch(top: Path) -> float:
    start = time.monotonic()
    (top / "touched").write_bytes(os.urandom(100))
    return time.monotonic() - start


def busy_writers(lab: Lab) -> Iterator[Comparison]:
    """100 mounted workspaces with 8 writers flat out: who gets least, and who waits longest"""
    with lab.temporary_store() as store, ExitStack() as mounts:
        store.init(lab.empty)
        paths = [mounts.enter_context(store.mounted_fork())[1] for _ in range(_LIVE)]
        busy, quiet = paths[:_BUSY], paths[_BUSY:]
        alone = [_touch(path) for path in quiet]
        with multiprocessing.get_context("fork").Pool(_BUSY) as pool:
            deadline = time.monotonic() + _BUSY_SECONDS
            writing = pool.map_async(partial(_write_until, deadline), busy, chunksize=1)
            beside = []
            while time.monotonic() < deadline:
                beside += [_touch(path) for path in quiet]
            written = writing.get()
    yield Comparison(
        f"what the slowest of {_BUSY} writers wrote in {_BUSY_SECONDS} s, among {_LIVE} mounts",
        [min(written)], {"their mean": [mean(written)]}, "bytes",
    )
    work, peers = "saving a small file in one of the others", {"the same with no writer": alone}
    yield Comparison(f"{work}, median", beside, peers)
    yield Comparison(f"{work}, worst", beside, peers, statistic=max)
