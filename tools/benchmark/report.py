"""Prints results as Markdown or JSON."""

import json
import math
from collections.abc import Mapping, Sequence

from .results import Comparison, NotMeasured

Results = Mapping[str, Sequence[Comparison]]


def _number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:,.{decimals}f}"


def _quantity(value: float, unit: str) -> str:
    if unit == "bytes":
        return f"{_number(value / 1e6)} MB" if value >= 1e5 else f"{_number(value / 1e3)} KB"
    return f"{_number(value * 1e3)} ms"


def _verdict(ratio: float, goal: float | None) -> str:
    return "" if goal is None else f"{goal:g}x" if ratio <= goal else f"{goal:g}x, **missed**"


def _table_lines(comparison: Comparison) -> list[str]:
    ours = comparison.statistic(comparison.snapfs)
    lead = [comparison.work, str(len(comparison.snapfs)), _quantity(ours, comparison.unit)]
    lines = []
    for name, samples in comparison.peers.items():
        if isinstance(samples, NotMeasured):
            figures = [f"not measured: {samples.reason}", "", ""]
        else:
            theirs = comparison.statistic(samples)
            figures = [_quantity(theirs, comparison.unit), f"{_number(ours / theirs)}x"]
            figures.append(_verdict(ours / theirs, comparison.goal(name)))
        lines.append("| " + " | ".join([*lead, name, *figures]) + " |")
        lead = [""] * len(lead)
    return lines


def as_markdown(results: Results, setting: Mapping[str, str]) -> str:
    lines = [
        "| work | samples | snapfs | beside | its figure | ratio | goal |",
        "| --- | ---: | ---: | --- | ---: | ---: | ---: |",
    ]
    for comparisons in results.values():
        for comparison in comparisons:
            lines += _table_lines(comparison)
    lines += ["", "Figures are medians unless the row says otherwise. Below 1x, snapfs takes less."]
    return "\n".join([*lines, "", *(f"- {name}: {value}" for name, value in setting.items())])


def _json_object(row: str, comparison: Comparison) -> dict[str, object]:
    ours = comparison.statistic(comparison.snapfs)
    peers: list[dict[str, object]] = []
    for name, samples in comparison.peers.items():
        if isinstance(samples, NotMeasured):
            peers.append({"name": name, "not_measured": samples.reason})
        else:
            value = comparison.statistic(samples)
            figures = {"value": value, "ratio": ours / value, "goal": comparison.goal(name)}
            peers.append({"name": name, **figures, "samples": samples})
    return {
        "row": row,
        "work": comparison.work,
        "unit": comparison.unit,
        "statistic": comparison.statistic.__name__,
        "snapfs": {"value": ours, "samples": comparison.snapfs},
        "peers": peers,
    }


def as_json(results: Results, setting: Mapping[str, str]) -> str:
    objects = [_json_object(row, each) for row in results for each in results[row]]
    return json.dumps({"setting": setting, "results": objects}, indent=2)
