"""What a snapshot costs a program that is writing."""

import time
from collections.abc import Iterator

from ..lab import Lab
from ..results import Comparison
from ..writer import Window, Writer

_GAP = 0.05  # seconds of undisturbed writing before each window


def _pause(lab: Lab, manner: str, rest: float) -> Iterator[Comparison]:
    store = lab.usual.store
    with store.mounted_fork() as (name, path):
        lab.settle()
        writer = Writer(path / "snapfs-bench-busy", rest)
        windows: list[Window] = []
        for _ in range(lab.plan.rounds):
            time.sleep(_GAP)
            snapshot = store("snapshot", name)
            time.sleep(_GAP)
            now = time.monotonic()
            windows += [(snapshot.start, snapshot.end), (now, now + snapshot.seconds)]
            time.sleep(snapshot.seconds)
        slowest = writer.finish(windows)
    work = f"slowest 4 KiB write during a `snapshot`, writing {manner}"
    during, peers = slowest[0::2], {"equally long windows with no snapshot": slowest[1::2]}
    yield Comparison(f"{work}, median", during, peers)
    yield Comparison(f"{work}, worst", during, peers, statistic=max)


def pause(lab: Lab) -> Iterator[Comparison]:
    """a busy writer's slowest write during a snapshot, beside its slowest without one"""
    yield from _pause(lab, "every 0.1 ms", 0.0001)
    yield from _pause(lab, "flat out", 0)
