"""Defines what olympiad tasks expect of a solution: the worst outcome among some tests."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._core.report import Report
from .._tasks.expectations import Expectation
from .._tasks.scoring import Reports, Scoreboard
from .cms_tasks import CmsSubtask


@dataclass(frozen=True)
class ExpectedOutcome(Expectation):
    """An expectation that can tell full marks from partial ones, and can be about one subtask."""

    is_full: bool | None = None  # whether every test gets full marks; None if either will do
    needs_partial: bool = False  # some test is accepted with less
    subtask: CmsSubtask | None = None

    def on(self, subtask: CmsSubtask) -> ExpectedOutcome:
        """Narrow it to one subtask, where a rejected test would be worse than a partial one."""
        permitted = frozenset({"AC"}) if self.needs_partial else self.permitted
        return replace(self, permitted=permitted, subtask=subtask)

    def within(self, board: Scoreboard) -> Reports:
        if self.subtask is None:
            return board.reports
        return {n: board.reports[n] for n in self.subtask.tests if n in board.reports}

    def unmet_verdicts(self, board: Scoreboard) -> str | None:
        why = super().unmet_verdicts(board) or self._unmet_marks(board)
        return f"subtask {self.subtask.name}: {why}" if why and self.subtask else why

    def _unmet_marks(self, board: Scoreboard) -> str | None:
        reports = self.within(board).values()
        partial = next(filter(_is_partial, reports), None)
        if self.is_full and partial:
            return f"only {partial.score:g} of the marks on {partial.test}"
        if self.needs_partial and not partial:
            return "no test got only part of its marks"
        if self.is_full is False and not partial and all(each.accepted for each in reports):
            return "every test got full marks"
        return None


@dataclass(frozen=True)
class SolvesOneOf(Expectation):
    """An expectation of full marks on every test of at least one of these subtasks."""

    subtasks: tuple[CmsSubtask, ...] = ()

    def unmet_verdicts(self, board: Scoreboard) -> str | None:
        full = {n for n, each in board.reports.items() if each.accepted and not _is_partial(each)}
        is_met = any(full.issuperset(subtask.tests) for subtask in self.subtasks)
        return super().unmet_verdicts(board) or (None if is_met else "no subtask got full marks")


@dataclass(frozen=True)
class Unusable(Expectation):
    """An expectation that makes no sense. It fails its submission, and leaves the task usable."""

    why: str = ""

    def unmet_score(self, board: Scoreboard, is_best: bool) -> str | None:
        return self.why


def _is_partial(report: Report) -> bool:
    return report.accepted and report.score is not None and report.score < 1


def failing(verdicts: str) -> ExpectedOutcome:
    """Expect some test to get one of these verdicts, whatever the others get."""
    return ExpectedOutcome(required=frozenset(verdicts.split()))


FULL = ExpectedOutcome(permitted=frozenset({"AC"}), is_full=True)
PARTIAL = ExpectedOutcome(needs_partial=True)
NOT_FULL = ExpectedOutcome(is_full=False)
