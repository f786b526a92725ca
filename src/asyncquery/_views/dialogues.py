"""Shows how a dialogue with no real judge has ended, to a person who has just watched it."""

from __future__ import annotations

from dataclasses import replace

from rich.text import Text

from .._core.errors import Verdict
from .._core.report import Report
from .reports import report_view
from .styled import indented
from .terminal import View
from .text import safe


def outcome_view(report: Report, departs: bool = False) -> View:
    """Show a fault as usual. Anything else is not called AC, since nobody checked the answer."""
    if not report.accepted:
        detail = report.detail if report.verdict is Verdict.CE else ""
        yield from report_view(replace(report, recent=(), detail=detail), brief=True)
        return
    label = ("DIFFERS", "bold yellow") if departs else ("OK", "bold green")
    yield Text.assemble(label, "  ", safe(report.message))
    if departs:
        yield indented(
            "That need not be wrong. The replies stop here, as they are to other queries."
        )
    for warning in report.warnings:
        yield indented(f"warning: {warning}", "yellow")
