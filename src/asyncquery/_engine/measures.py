"""Puts what was measured of a solver's processes into its report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._core.report import Report

if TYPE_CHECKING:
    from .._programs.limited import Limited


def add_measures(report: Report, runs: Sequence[Limited]) -> Report:
    """`runs` has one process for each pass, and limits apply to each alone."""
    if runs:
        report.cpu_time = max([run.cpu_time for run in runs])
        report.memory = max([run.memory or 0.0 for run in runs]) or None
        report.detail = report.detail or runs[-1].error_text()
        timing = report.timing
        timing.solver = min(timing.waiting, sum([run.cpu_time for run in runs]))
        timing.waiting -= timing.solver
    return report
