"""Shows one interaction to a person: its verdict, its figures and its last exchanges."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from .._rules.errors import Verdict, counted
from .._rules.numerals import numeral
from .._rules.report import Exchange, Report, is_next_pass
from .text import Styled, clipped, duration, indented, safe, stacked, verdict_piece

_DETAIL_LINES = 40
_NOTE_LINES = 40


def report_view(report: Report, about: str = "", brief: bool = False) -> Iterator[Styled]:
    """Show a report. `about` names the problem, and a `brief` one leaves out the times."""
    yield Styled(verdict_piece(report.verdict), "  ", safe(report.message))
    if report.verdict is not Verdict.CE:
        facts = [about, case_name(report), _queries(report)]
        score = "" if report.score is None else f"score {numeral(report.score)}"
        yield indented(", ".join(filter(None, facts if report.subtasks else [*facts, score])))
        if report.subtasks:
            parts = ", ".join(f"{name}: {numeral(x)}" for name, x in report.subtasks.items())
            yield indented(f"{score} ({parts})")
        if not brief:
            yield from (indented(line, "dim") for line in _times(report))
    for warning in report.warnings:
        yield indented(f"warning: {warning}", "yellow")
    if report.recent:
        legend = ", # its stderr" if any(exchange.stderr for exchange in report.recent) else ""
        yield Styled((f"The dialogue ends (> the solver{legend}, < the judge):", "dim"))
        runs = [
            -1 if any(each.run for each in report.recent) else 0,
            *(x.run for x in report.recent),
        ]
        yield from map(exchange_view, report.recent, runs)
    notes = "".join(exchange.stderr for exchange in report.recent)
    is_shown = report.detail.strip() in notes
    if not (is_shown or (brief and report.accepted)):
        is_compiler = report.verdict is Verdict.CE
        most = 100_000 if report.verdict is Verdict.JE else _DETAIL_LINES
        has_heading = is_compiler or report.detail.startswith(("Traceback", "It was stopped"))
        if not has_heading:
            yield Styled(("stderr:", "dim"))
        yield indented(clipped(report.detail, most, 400, keep_end=not is_compiler))


def exchange_view(exchange: Exchange, last_run: int | None = None) -> Styled:
    """Show one exchange, under a heading if it is with another run than the one before."""
    last_run = exchange.run if last_run is None else last_run
    if is_next_pass(exchange):
        return Styled((f"          --- run {exchange.run + 1} has ended", "dim"))
    notes = (
        clipped(exchange.stderr, _NOTE_LINES, keep_end=True).split("\n") if exchange.stderr else []
    )
    lines = [Styled((f"{'':10}# {safe(note)}", "yellow")) for note in notes]
    if exchange.run != last_run:
        lines.insert(0, Styled((f"          --- run {exchange.run + 1}", "dim")))
    if exchange.sent is not None:
        number = "" if exchange.query is None else f"{exchange.query:,}"
        lines.append(Styled((f"{number:>8}  ", "dim"), (f"> {_line(exchange.sent)}", "cyan")))
    for line in clipped("\n".join(exchange.reply), 6).split("\n") if exchange.reply else ():
        lines.append(Styled(f"{'':10}< {_line(line)}"))
    return stacked(lines)


def _line(text: str) -> str:
    return safe(clipped(text, 1, 100))


def case_name(report: Report) -> str:
    """Say which case a report is of."""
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


def outcome_view(report: Report, departs: bool = False) -> Iterator[Styled]:
    """Show how a dialogue with no real judge ended. Nobody checked the answer, so it is not AC."""
    if not report.accepted:
        detail = report.detail if report.verdict is Verdict.CE else ""
        yield from report_view(replace(report, recent=(), detail=detail), brief=True)
        return
    label = ("DIFFERS", "bold yellow") if departs else ("OK", "bold green")
    yield Styled(label, "  ", safe(report.message))
    if departs:
        yield indented(
            "That need not be wrong. The replies stop here, as they are to other queries."
        )
    for warning in report.warnings:
        yield indented(f"warning: {warning}", "yellow")
