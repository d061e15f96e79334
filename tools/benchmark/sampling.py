"""Takes samples in turns, so that a drift in the machine's speed falls on every contender."""

import random
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from .results import Comparison, NotMeasured

T = TypeVar("T")

# Prepares, does the work once, tidies up, and gives the seconds of the work alone.
Trial = Callable[[], float]


def seconds_of(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def interleave(trials: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """Shuffles each round, or one contender would always inherit the same caches."""
    samples: dict[str, list[T]] = {name: [] for name in trials}
    shuffler = random.Random(0)
    for _ in range(rounds):
        for name in shuffler.sample(list(trials), len(trials)):
            samples[name].append(trials[name]())
    return samples


def compare(
    work: str, snapfs: Trial, peers: Mapping[str, Trial | NotMeasured], rounds: int
) -> Comparison:
    present = {name: peer for name, peer in peers.items() if not isinstance(peer, NotMeasured)}
    samples = interleave({"snapfs": snapfs, **present}, rounds)
    return Comparison(
        work,
        samples["snapfs"],
        {name: p if isinstance(p, NotMeasured) else samples[name] for name, p in peers.items()},
    )
