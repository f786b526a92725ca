"""A campaign as one self-contained HTML page."""

from __future__ import annotations

import io
from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jinja2 import Environment
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from .._core.errors import Verdict
from .._evaluation.summary import LATENCY_STEPS, Summary, Tally
from .reports import case_name
from .text import clipped, duration, safe

_FAULT_COLOURS = ("#c0392b", "#e67e22", "#8e44ad", "#2c3e50", "#b7950b", "#1f618d")


def page(title: str, summary: Summary, tally: Tally, command: str | None) -> str:
    plots = {"Verdicts by family": _verdicts}
    if summary.queries:
        plots = {"Queries against size": _queries, "Latency of a query": _latency, **plots}
    environment = Environment(
        autoescape=True, finalize=_printable, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(duration=duration, case_name=case_name, clipped=clipped)
    template = Path(__file__).with_name("page.jinja").read_text("utf-8")
    return environment.from_string(template).render(
        title=title,
        summary=summary,
        command=command,
        failures=[report for _, report in tally.failures],
        rejected=summary.cases - summary.verdicts.get(Verdict.AC, 0),
        pictures={name: _picture(plot, tally) for name, plot in plots.items()},
    )


def _printable(value: object) -> object:
    return value if hasattr(value, "__html__") else safe(value)


def _picture(plot: Callable[[Axes, Tally], None], tally: Tally) -> str:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    plot(axes, tally)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
    return b64encode(image.getvalue()).decode()


def _label(family: str | None) -> str:
    """Matplotlib would read dollars as mathematics, and hide a name that starts with `_`."""
    return " " + safe(family or "all")[:30].replace("$", r"\$")


def _queries(axes: Axes, tally: Tally) -> None:
    reports = sorted(tally.costliest.values(), key=lambda report: report.size or 0)
    for family in dict.fromkeys(report.family for report in reports):
        points = [(x.size or 0, x.queries) for x in reports if x.family == family]
        axes.plot(*zip(*points), marker=".", linewidth=0.8, label=_label(family))
    if limits := [(x.size or 0, x.budget) for x in reports if x.budget is not None]:
        axes.plot(*zip(*limits), "k--", marker="_", label=" budget")
    if (reports[-1].size or 0) > 50 * max(1, reports[0].size or 0):
        axes.set_xscale("symlog", linthresh=1)
        axes.set_yscale("symlog", linthresh=1)
    axes.set_ylim(bottom=0)
    axes.set(xlabel="size", ylabel="most queries")


def _latency(axes: Axes, tally: Tally) -> None:
    for name in ("p50", "p99"):
        counts = {
            bucket: count for (kind, bucket), count in tally.latencies.items() if kind == name
        }
        buckets = range(min(counts, default=0), max(counts, default=0) + 2)
        edges = [2 ** (bucket / LATENCY_STEPS) for bucket in buckets]
        heights = [counts.get(bucket, 0) for bucket in buckets[:-1]]
        axes.stairs(heights, edges, fill=True, alpha=0.6, label=f"each case's {name}")
    axes.set(xscale="log", xlabel="time for one query", ylabel="cases")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: duration(seconds)))
    axes.xaxis.set_minor_formatter(FuncFormatter(lambda *_: ""))


def _verdicts(axes: Axes, tally: Tally) -> None:
    families = list(dict.fromkeys(family for family, _ in tally.by_family))
    left: Any = [0] * len(families)
    for turn, verdict in enumerate(tally.verdicts()):
        counts = [tally.by_family.get((family, verdict), 0) for family in families]
        shade = "#2e8b57" if verdict is Verdict.AC else _FAULT_COLOURS[(turn - 1) % 6]
        axes.barh(range(len(families)), counts, left=left, color=shade, label=verdict.value)
        left = [before + count for before, count in zip(left, counts)]
    axes.set_yticks(range(len(families)), map(_label, families))
    axes.invert_yaxis()
    axes.set(xlabel="cases")
