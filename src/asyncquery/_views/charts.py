"""Draws charts from plain data. Each is the text of an SVG file with no script and no links."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import count, cycle
from statistics import fmean
from typing import Any

import pygal
from pygal.style import Style

from .text import safe

Points = Sequence[tuple[float, float]]

_WIDTH, _HEIGHT, _ROW_HEIGHT = 900, 380, 24
_COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b"),
    *("#e377c2", "#bcbd22", "#17becf", "#393b79", "#f2b134", "#7f7f7f"),
)
_FAULT_COLOURS = ("#c0392b", "#e67e22", "#8e44ad", "#2c3e50", "#b7950b", "#1f618d", "#e377c2")
_MAX_LABEL = 30
_MAX_SCORE_POINTS = 150  # more would only overlap


def queries_by_size(families: Mapping[str, Points], budget: Points) -> str:
    """Draw a line of (size, queries) for each family, and the budget as a dashed line."""
    points = [point for line in (*families.values(), budget) for point in line]
    sizes, queries = [size for size, _ in points], [asked for _, asked in points]
    x = _count_axis(sizes) if _is_wide(sizes) else _linear_axis(sizes)
    y = _count_axis(queries) if _is_wide(queries) else _linear_axis([0, *queries])
    named, others = _split_by_cost(families)
    colours = [*_COLOURS[: len(named) + bool(others)], "#000"]
    chart = pygal.XY(**_look(colours, len(colours)), **_axes(x, "size", y, "most queries"))
    for family in named:
        line = _placed(x, y, families[family])
        chart.add(_label(family), line, dots_size=2 if len(line) > 1 else 4)
    if others:
        most_by_size = dict(sorted(point for family in others for point in families[family]))
        chart.add(f"{len(others):,} others", _placed(x, y, most_by_size.items()), stroke=False)
    if budget:
        dashed = {"width": 1.5, "dasharray": "6, 4"}
        chart.add(
            "budget",
            _placed(x, y, budget),
            stroke_style=dashed,
            dots_size=0 if len(budget) > 1 else 4,
        )
    return _svg(chart)


def _is_wide(values: Sequence[float]) -> bool:
    """Tell whether the smaller values would be lost on a linear scale."""
    return max(values) > 200 * max(1, min(values))


def _split_by_cost(families: Mapping[str, Points]) -> tuple[list[str], list[str]]:
    """Give the colours to the families that asked the most, and leave the others to share one."""
    if len(families) <= len(_COLOURS):
        return list(families), []
    ranked = sorted(families, key=lambda family: -max(asked for _, asked in families[family]))
    return ranked[: len(_COLOURS) - 1], ranked[len(_COLOURS) - 1 :]


def latency_histogram(series: Mapping[str, Sequence[tuple[float, float, int]]]) -> str:
    """Draw overlapping histograms. A bar is (from seconds, to seconds, number of cases)."""
    bars = [bar for each in series.values() for bar in each]
    x = _time_axis([edge for start, end, _ in bars for edge in (start, end)])
    y = _linear_axis([0, *(cases for _, _, cases in bars)])
    look = _look(_COLOURS, len(series), opacity=0.6, stroke_opacity=0)
    chart = pygal.Histogram(**look, **_axes(x, "time for one query", y, "cases"))
    for name, each in series.items():
        chart.add(_label(name), [(n, x.place(start), x.place(end)) for start, end, n in each])
    return _svg(chart)


def verdicts_by_family(families: Sequence[str], counts: Mapping[str, Sequence[int]]) -> str:
    """Draw a stacked bar for each family. `counts` has each verdict's cases, family by family."""
    faults = cycle(_FAULT_COLOURS)
    colours = ["#2e8b57" if verdict == "AC" else next(faults) for verdict in counts]
    look = _look(colours, len(counts), stroke_opacity=0)
    look["height"] = 110 + _ROW_HEIGHT * max(2, len(families), len(counts) - 3)
    # pygal lays the bars out from the bottom up, and calls the axis along them y.
    chart = pygal.HorizontalStackedBar(
        **look,
        x_labels=[_label(family) for family in reversed(families)],
        y_labels=_linear_axis([0, *map(sum, zip(*counts.values()))]).ticks,
        x_title="cases",
    )
    for verdict, cases in counts.items():
        chart.add(_label(verdict), [each or None for each in reversed(cases)])
    return _svg(chart)


def relative_scores(solvers: Mapping[str, Sequence[float | None]]) -> str:
    """Draw each solver's score on each case, where 1 is the best score on that case.

    `None` is a case that the solver did not run. If the cases are too many to tell apart, each
    point is the mean of several in a row.
    """
    cases = max(map(len, solvers.values()), default=0)
    width = max(1, math.ceil(cases / _MAX_SCORE_POINTS))
    lines = {name: _percent_means(scores, width) for name, scores in solvers.items()}
    x = _linear_axis([1, max(1, cases)])
    y = _linear_axis([99, 100, *(score for line in lines.values() for _, score in line)], unit="%")
    x_title = "case" if width == 1 else f"case (each point is the mean of {width:,})"
    look = _look(_COLOURS, len(lines))
    chart = pygal.XY(**look, **_axes(x, x_title, y, "score, relative to the best"))
    for turn, (name, line) in enumerate(lines.items()):
        # Later dots are smaller, so that a tie hides no solver.
        radius = 4.5 - 3 * turn / max(2, len(lines) - 1)
        chart.add(_label(name), _placed(x, y, line), dots_size=radius)
    return _svg(chart)


def _percent_means(scores: Sequence[float | None], width: int) -> Points:
    points = []
    for start in range(0, len(scores), width):
        group = scores[start : start + width]
        if known := [score for score in group if score is not None and math.isfinite(score)]:
            points.append((start + (len(group) + 1) / 2, 100 * fmean(known)))
    return points


@dataclass(frozen=True)
class _Axis:
    """Where values go along an axis. pygal's own log scale drops zeros and takes both axes."""

    place: Callable[[float], float]
    labels: dict[float, str]  # by value

    @property
    def ticks(self) -> list[dict[str, object]]:
        return [{"value": self.place(at), "label": text} for at, text in self.labels.items()]


def _placed(x: _Axis, y: _Axis, points: Iterable[tuple[float, float]]) -> Points:
    return [(x.place(across), y.place(up)) for across, up in sorted(points)]


def _linear_axis(values: Sequence[float], unit: str = "") -> _Axis:
    """Cover the values with a few round, whole steps."""
    low, high = min(values), max(values)
    if low == high:
        low, high = max(0, low - 1), high + 1
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in steps if high - low <= 7 * step)
    ticks = [step * each for each in range(int(low // step), 1 - int(-high // step))]
    # Places count from the first tick, because a float cannot tell huge neighbours apart.
    return _Axis(lambda value: value - ticks[0], {at: _number(at) + unit for at in ticks})


def _count_axis(values: Sequence[float]) -> _Axis:
    """Cover the values with powers of ten, on a log scale that has a place for zero."""
    first = math.floor(math.log10(max(1, min(values))))
    last = max(first + 1, math.ceil(math.log10(max(1, *values))))
    powers = range(first, last + 1, math.ceil((last - first) / 9))
    ticks = [0] * (min(values) == 0) + [10**power for power in powers]
    return _Axis(lambda n: math.log10(n) + 0.5 if n else 0, {at: _number(at) for at in ticks})


def _time_axis(seconds: Sequence[float]) -> _Axis:
    """Cover the times on a log scale, with more ticks if they span few powers of ten."""
    first, last = math.floor(math.log10(min(seconds))), math.ceil(math.log10(max(seconds)))
    digits = (1, 2, 5) if last - first <= 3 else (1,)
    ticks = [digit * 10.0**power for power in range(first - 1, last + 2) for digit in digits]
    start = max(at for at in ticks if at <= min(seconds))
    end = min(at for at in ticks if at >= max(seconds))
    return _Axis(math.log10, {at: _round_time(at) for at in ticks if start <= at <= end})


def _round_time(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * scale:g} {unit}"


def _number(value: int) -> str:
    short = f"{Decimal(value).normalize():e}".replace("+", "")
    return short if value >= 10**7 and len(short) < 8 else f"{value:,}"


def _label(name: str) -> str:
    """Make a user's name fit on one short line, in characters that XML allows."""
    text = " ".join(safe(name).split()).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
    half = _MAX_LABEL // 2  # paths and numbered names differ at their ends
    return text if len(text) <= _MAX_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def _axes(x: _Axis, x_title: str, y: _Axis, y_title: str) -> dict[str, Any]:
    return {"x_labels": x.ticks, "x_title": x_title, "y_labels": y.ticks, "y_title": y_title}


def _look(colours: Iterable[str], series: int, **style: float) -> dict[str, Any]:
    """Return the settings that every chart shares, with room for a legend of that many series."""
    plain = {
        **dict.fromkeys(("background", "plot_background"), "#fff"),
        **dict.fromkeys(("foreground", "foreground_strong"), "#1c2833"),
        **dict.fromkeys(("label_font_size", "major_label_font_size", "legend_font_size"), 13),
        "title_font_size": 14,
        "font_family": "system-ui, sans-serif",
        "colors": tuple(colours),
        "opacity": 1,
        "stroke_opacity": 1,
    }
    guides = ".axis .guides .line { stroke: #d5d8dc !important; stroke-dasharray: 0 !important }"
    return {
        "style": Style(**plain | style),
        "css": [..., f"inline:{guides}"],
        "js": [],
        "no_prefix": True,
        "width": _WIDTH,
        "height": max(_HEIGHT, 60 + 21 * series),
        "margin": 10,
        "margin_right": 35,
        "truncate_label": -1,
        "truncate_legend": _MAX_LABEL,
    }


def _svg(chart: Any) -> str:
    chart.add_xml_filter(_without_extras)
    svg: str = chart.render(is_unicode=True)
    return svg


def _without_extras(root: Any) -> Any:
    """Remove what only pygal's tooltips need, and its comments, which hold a date and links."""
    for parent in list(root.iter()):
        for child in list(parent):
            if not isinstance(child.tag, str) or child.tag in ("script", "desc", "title"):
                parent.remove(child)
    return root
