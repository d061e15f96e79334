"""What a row reports."""

from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import Literal, NamedTuple


class NotMeasured(NamedTuple):
    reason: str


class Comparison(NamedTuple):
    work: str
    snapfs: Sequence[float]
    peers: Mapping[str, Sequence[float] | NotMeasured]
    unit: Literal["seconds", "bytes"] = "seconds"
    statistic: Callable[[Sequence[float]], float] = median
    goals: Sequence[float] = ()  # the highest ratio that is aimed for, beside each peer in turn

    def aiming(self, *goals: float) -> "Comparison":
        return self._replace(goals=goals)

    def goal(self, peer: str) -> float | None:
        return dict(zip(self.peers, self.goals)).get(peer)
