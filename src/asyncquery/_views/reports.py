"""One interaction, for a person."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from .._core.errors import Verdict, counted
from .._core.report import Exchange, Report
from .terminal import badge, indented
from .text import clipped, duration, safe

_DETAIL_LINES = 30


def report_view(report: Report, about: str = "", brief: bool = False) -> Iterator[Text]:
    yield Text.assemble(badge(report.verdict), "  ", safe(report.message))
    if report.verdict is not Verdict.CE:
        facts = [about, case_name(report), _queries(report)]
        facts += [] if report.score is None else [f"score {report.score:g}"]
        yield indented(", ".join(filter(None, facts)))
        if not brief:
            yield from (indented(line, "dim") for line in _times(report))
    for warning in report.warnings:
        yield indented(f"warning: {warning}", "yellow")
    if report.recent:
        yield Text("The dialogue ends (> the solver, < the judge):", "dim")
        for exchange in report.recent:
            yield exchange_view(exchange)
    if report.detail.strip() and not (brief and report.accepted):
        is_compiler = report.verdict is Verdict.CE
        most = 100_000 if report.verdict is Verdict.JE else _DETAIL_LINES
        has_heading = is_compiler or report.detail.startswith(("Traceback", "It was stopped"))
        if not has_heading:
            yield Text("stderr:", "dim")
        yield indented(clipped(report.detail, most, 400, keep_end=not is_compiler))


def exchange_view(exchange: Exchange) -> Text:
    if exchange.sent is None and not exchange.reply:
        return Text("          --- next pass", "dim")
    lines = []
    if exchange.sent is not None:
        number = "" if exchange.query is None else f"{exchange.query:,}"
        lines.append(
            Text.assemble((f"{number:>8}  ", "dim"), (f"> {_line(exchange.sent)}", "cyan"))
        )
    for line in clipped("\n".join(exchange.reply), 6).split("\n") if exchange.reply else ():
        lines.append(Text(f"{'':10}< {_line(line)}"))
    return Text("\n").join(lines)


def _line(text: str) -> str:
    return safe(clipped(text, 1, 100))


def case_name(report: Report) -> str:
    parts = [
        report.test and f"case {report.test}",
        report.size is not None and f"size {report.size:,}",
        report.family and f"family {report.family}",
        report.seed is not None and f"seed {report.seed}",
    ]
    return ", ".join(part for part in parts if part)


def _queries(report: Report) -> str:
    asked = counted(report.queries, "query", "queries")
    if report.budget is None or report.margin is None:
        return asked
    is_plain = report.margin == report.budget - report.queries  # there was one budget
    return f"{asked} of {report.budget:,}" + ("" if is_plain else f", least margin {report.margin}")


def _times(report: Report) -> Iterator[str]:
    timing = report.timing
    split = f"solver {duration(timing.solver)}, judge {duration(timing.judge)}"
    line = f"wall {duration(timing.wall)} ({split}, waiting {duration(timing.waiting)})"
    if report.cpu_time is not None:
        line += f", CPU {duration(report.cpu_time)}"
    yield line if report.memory is None else f"{line}, memory {report.memory:,.1f} MiB"
    if timing.slowest_query is not None:
        slowest = f"slowest {duration(timing.slowest)} (query {timing.slowest_query:,})"
        yield f"each query: p50 {duration(timing.p50)}, p99 {duration(timing.p99)}, {slowest}"
