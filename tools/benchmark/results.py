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
