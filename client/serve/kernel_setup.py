"""Runs first in a Python kernel: adds tables and charts to its results, and sets variables.

It imports neither pandas nor matplotlib, which may be missing and are slow to load.
"""
from __future__ import annotations

import importlib
import json
import math
import os
import re
from typing import Any

SHELL = importlib.import_module("IPython").get_ipython()
replaced: dict[str, str | None] = {}


def set_variables(variables: dict[str, str]) -> None:
    """They hold until the next call."""
    for name, value in replaced.items():
        os.environ.pop(name, None)
        os.environ.update({} if value is None else {name: value})
    replaced.clear()
    replaced.update({name: os.environ.get(name) for name in variables})
    os.environ.update(variables)


def table(frame: Any) -> dict[str, Any]:
    rows = json.loads(frame.to_json(orient="values", date_format="iso", default_handler=str))
    return {str(name): [row[i] for row in rows] for i, name in enumerate(frame.columns)}


def container(value: Any) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        return None


def of_class(artists: Any, name: str) -> list[Any]:
    return [artist for artist in artists if type(artist).__name__ == name]


def label_of(artist: Any, otherwise: str) -> str:
    label = str(artist.get_label() or "_")
    return otherwise if label.startswith("_") else label


def scale_of(axis: Any) -> str:
    converter = type(axis.get_converter() if hasattr(axis, "get_converter") else axis.converter)
    if "Date" in converter.__name__:
        return "datetime"
    return "categorical" if "Category" in converter.__name__ else str(axis.get_scale())


def values_on(axis: Any, numbers: Any) -> list[Any]:
    """Turns positions back into the dates or names that were plotted."""
    finite = [float(number) if math.isfinite(number) else None for number in numbers]
    if scale_of(axis) == "datetime":
        to_date = importlib.import_module("matplotlib.dates").num2date
        return [None if number is None else to_date(number).isoformat() for number in finite]
    names = ticks_of(axis) if scale_of(axis) == "categorical" else {}
    return [None if number is None else names.get(number, number) for number in finite]


def ticks_of(axis: Any) -> dict[float, str]:
    places = axis.get_majorticklocs()
    return dict(zip(map(float, places), axis.get_major_formatter().format_ticks(places)))


def name_at(axis: Any, place: float) -> str:
    """The label of the nearest tick, if the axis has one for each bar or box."""
    ticks = ticks_of(axis)
    if not ticks or type(axis.get_major_locator()).__name__ == "AutoLocator":
        return f"{place:g}"
    return ticks[min(ticks, key=lambda tick: abs(tick - place))]


def series(axes: Any, artists: list[Any], points_of: str, word: str) -> dict[str, Any]:
    elements = []
    for number, artist in enumerate(artists):
        points = getattr(artist, points_of)()
        pairs = zip(values_on(axes.xaxis, points[:, 0]), values_on(axes.yaxis, points[:, 1]))
        elements.append({"label": label_of(artist, f"{word} {number}"), "points": list(pairs)})
    fields: dict[str, Any] = {"elements": elements}
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        ticks = ticks_of(axis)
        fields[f"{name}_scale"] = scale_of(axis)
        fields[f"{name}_ticks"] = values_on(axis, ticks)
        fields[f"{name}_tick_labels"] = list(ticks.values())
    return fields


def bars(axes: Any, groups: list[Any]) -> list[dict[str, Any]]:
    elements = []
    for number, group in enumerate(groups):
        lying = group.orientation == "horizontal"
        along, across = (axes.xaxis, axes.yaxis) if lying else (axes.yaxis, axes.xaxis)
        name = label_of(group, f"Group {number}")
        for bar, value in zip(group.patches, values_on(along, group.datavalues)):
            middle = bar.get_bbox().get_points()[:, int(lying)].mean()
            elements.append({"label": name_at(across, middle), "group": name, "value": value})
    return elements


def slices(wedges: list[Any]) -> list[dict[str, Any]]:
    return [
        {"label": one.get_label(), "angle": round(angle, 4), "radius": one.r}
        for one, angle in ((one, float(one.theta2 - one.theta1)) for one in wedges)
    ]


def boxes(axes: Any) -> list[dict[str, Any]]:
    """boxplot() draws two whiskers, two caps, the median and the outliers, after the box."""
    lines = [one for one in axes.lines if len(one.get_xydata()) != 5 or one.get_ls() == "None"]
    if not lines or len(lines) % 6 or any(line.get_linestyle() != "None" for line in lines[5::6]):
        return []
    elements = []
    for start in range(0, len(lines), 6):
        *parts, outliers = (line.get_xydata() for line in lines[start:start + 6])
        if any(len(part) != 2 for part in parts):
            return []
        low, high, _, _, median = parts
        along = int(low[0, 0] == low[1, 0] == high[1, 0])
        elements.append({
            "label": name_at(axes.xaxis if along else axes.yaxis, low[0, 1 - along]),
            "min": low[1, along],
            "first_quartile": low[0, along],
            "median": median[0, along],
            "third_quartile": high[0, along],
            "max": high[1, along],
            "outliers": outliers[:, along].tolist(),
        })
    return elements


def contents(axes: Any) -> dict[str, Any]:
    groups = of_class(axes.containers, "BarContainer")
    dots = of_class(axes.collections, "PathCollection")
    if of_class(axes.patches, "Wedge"):
        return {"type": "pie", "elements": slices(of_class(axes.patches, "Wedge"))}
    if groups:
        return {"type": "bar", "elements": bars(axes, groups)}
    if boxes(axes):
        return {"type": "box_and_whisker", "elements": boxes(axes)}
    if dots:
        return {"type": "scatter", **series(axes, dots, "get_offsets", "Group")}
    if axes.lines:
        return {"type": "line", **series(axes, list(axes.lines), "get_xydata", "Line")}
    return {"type": "unknown", "elements": []}


def describe(axes: Any) -> dict[str, Any]:
    fields = {"title": axes.get_title() or None, **contents(axes)}
    for name, label in (("x", axes.get_xlabel()), ("y", axes.get_ylabel())):
        unit = re.search(r"[(\[]([^()\[\]]+)[)\]]\s*$", label)
        fields[f"{name}_label"], fields[f"{name}_unit"] = label or None, unit and unit[1]
    return fields


def chart(figure: Any) -> Any:
    """The picture does not depend on this, so a figure that it cannot read just has no data."""
    try:
        found = [describe(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
        title = figure.texts[0].get_text() if figure.texts else None
    except Exception:
        return None
    whole = {"type": "superchart", "title": title, "elements": found}
    return container(found[0] if len(found) == 1 else whole) if found else None


def add_format(kind: str, library: str, name: str, convert: Any) -> None:
    """It has a lookup of its own, since matplotlib clears what was registered for figures."""

    def lookup(_: Any, value: Any) -> Any:
        for base in type(value).__mro__:
            if base.__name__ == name and base.__module__.startswith(library):
                return convert
        raise KeyError(name)

    display = SHELL.display_formatter
    usual = type(display.formatters["application/json"])
    formatter = type("Formatter", (usual,), {"lookup": lookup})
    display.formatters[kind] = formatter(parent=display, print_method="_repr_e2b_")
    display.active_types = [*display.active_types, kind]


SHELL.snapfs_set_variables = set_variables
add_format("e2b/chart", "matplotlib", "Figure", chart)
add_format("e2b/data", "pandas", "DataFrame", table)
for plain in (dict, list):
    SHELL.display_formatter.formatters["application/json"].for_type(plain, container)
