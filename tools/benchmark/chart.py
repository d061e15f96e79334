"""Draws each ratio that has a goal, as SVG."""

import math
from collections.abc import Iterator
from html import escape
from typing import NamedTuple

from .report import Results
from .results import NotMeasured

_WIDTH, _LABELS, _ROW, _TOP = 980, 600, 22, 56
_LOWEST, _HIGHEST = 1 / 16, 8
_COLOURS = {True: "#2b7a4b", False: "#c2570c"}


class Bar(NamedTuple):
    work: str
    peer: str
    ratio: float
    goal: float


def _bars(results: Results) -> Iterator[Bar]:
    for comparison in (each for row in results.values() for each in row):
        peer, samples = next(iter(comparison.peers.items()))
        if comparison.goals and not isinstance(samples, NotMeasured):
            ratio = comparison.statistic(comparison.snapfs) / comparison.statistic(samples)
            yield Bar(comparison.work, peer, ratio, comparison.goals[0])


def _x(ratio: float) -> float:
    share = math.log(min(max(ratio, _LOWEST), _HIGHEST) / _LOWEST) / math.log(_HIGHEST / _LOWEST)
    return round(_LABELS + 20 + share * (_WIDTH - _LABELS - 80), 1)


def _plain(markdown: str) -> str:
    return escape(markdown.replace("`", ""))


def _draw(bar: Bar, y: int) -> str:
    left, right = sorted([_x(1), _x(bar.ratio)])
    return (
        f'<text x="{_LABELS}" y="{y + 4}" text-anchor="end">{_plain(bar.work)}'
        f'<tspan fill="#6a737d"> / {_plain(bar.peer)}</tspan></text>'
        f'<rect x="{left}" y="{y - 7}" width="{max(right - left, 1):.1f}" height="14"'
        f' fill="{_COLOURS[bar.ratio <= bar.goal]}"/>'
        f'<path d="M{_x(bar.goal)} {y - 9}v18" stroke="#111" stroke-width="2"/>'
        f'<text x="{_WIDTH - 10}" y="{y + 4}" text-anchor="end">{bar.ratio:.2f}x</text>'
    )


def as_svg(results: Results) -> str:
    bars = list(_bars(results))
    height = _TOP + _ROW * len(bars)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}"'
        ' font-family="sans-serif" font-size="12" fill="#111">',
        f'<rect width="{_WIDTH}" height="{height}" fill="#fff"/>',
        f'<text x="{_WIDTH / 2}" y="18" text-anchor="middle" font-weight="bold">What snapfs takes,'
        " divided by what its peer takes. Less is better; a black mark is the goal.</text>",
    ]
    for tick in 0.1, 0.25, 0.5, 1, 2, 4:
        lines.append(
            f'<text x="{_x(tick)}" y="{_TOP - 18}" text-anchor="middle">{tick:g}x</text>'
            f'<path d="M{_x(tick)} {_TOP - 13}V{height}" stroke="#d0d7de"/>'
        )
    lines += [_draw(bar, _TOP + _ROW * index) for index, bar in enumerate(bars)]
    return "\n".join([*lines, "</svg>", ""])
