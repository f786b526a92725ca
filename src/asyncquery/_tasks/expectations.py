"""A package's submissions, and whether their results are what it expects of them."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._core.errors import Verdict
from .._programs.program import Program
from .scoring import Reports, Scoreboard

# What a package can expect. Our finer verdicts count as one of these.
JUDGED = frozenset({"AC", "WA", "TLE", "RTE"})
MAX_TIMEOUTS = 3  # that are waited out, just to see that no later test breaks an expectation
_COUNTS_AS = {"PE": {"WA"}, "QLE": {"WA"}, "ILE": {"TLE"}, "MLE": {"RTE"}, "OLE": {"WA", "RTE"}}


def is_among(verdict: Verdict, names: frozenset[str]) -> bool:
    return verdict.value in names or not names.isdisjoint(_COUNTS_AS.get(verdict.value, ()))


@dataclass(frozen=True)
class Expectation:
    permitted: frozenset[str] = JUDGED  # every test's verdict is one of these
    required: frozenset[str] = frozenset()  # and at least one test's is one of these
    # Older tools look only at the submission's one verdict, so that may meet it too.
    is_met_overall: bool = False
    score: tuple[float, float] | None = None
    message: str | None = None
    is_partial: bool = False
    groups: tuple[str, ...] = ()  # of the tests that it is about; all of them if none is named
    may_set_time_limit: bool = True

    def covers(self, test: str) -> bool:
        return not self.groups or any(f"{test}/".startswith(f"{name}/") for name in self.groups)

    def within(self, board: Scoreboard) -> Reports:
        return {n: x for n, x in board.reports.items() if self.covers(board.tests[n].name)}

    def is_met_by(self, board: Scoreboard) -> bool:
        """Tell whether the overall verdict meets it, whatever the single tests got."""
        return self.is_met_overall and is_among(board.grade().verdict, self.required)

    def unmet_verdicts(self, board: Scoreboard) -> str | None:
        if self.is_met_by(board):
            return None
        reports = self.within(board).values()
        for report in reports:
            if not is_among(report.verdict, self.permitted):
                where = "" if report.verdict is Verdict.CE else f" on {report.test}"
                return f"{report.verdict}{where}: {report.message}"
        if self.required and not any(is_among(x.verdict, self.required) for x in reports):
            where = f" of {', '.join(self.groups)}" if self.groups else ""
            return f"no test{where} got {' or '.join(sorted(self.required))}"
        return None

    def unmet_score(self, board: Scoreboard, is_best: bool) -> str | None:
        overall = board.grade()
        if self.is_partial and is_best:
            return "it should get only part of the score"
        if self.is_partial and overall.verdict is not Verdict.AC and not overall.score:
            return f"it should get part of the score, and got {overall.verdict}"
        if self.score is None:
            return None
        low, high = self.score
        scores = [board.grade(x).score for x in board.root.groups() if x.name in self.groups]
        if self.groups and not scores:
            scores = [board.grade_test(n, board.root).score for n in self.within(board)]
        for score in scores or [overall.score]:
            if not low - 1e-6 <= score <= high + 1e-6:
                wanted = f"{low:g}" if low == high else f"{low:g} to {high:g}"
                return f"it scored {score:g}, and should score {wanted}"
        return None

    def unmet_message(self, board: Scoreboard) -> str | None:
        said = (f"{report.message}\n{report.detail}" for report in self.within(board).values())
        if self.message and not any(self.message in text for text in said):
            return f"no judge message holds {self.message!r}"
        return None


@dataclass
class Submission:
    name: str
    program: Program
    expectations: list[Expectation]
    timed_tests: list[int] = field(default_factory=list)  # from which a time limit is derived

    def complaint(self, board: Scoreboard, is_best: bool) -> str | None:
        """Say why it is not as expected, if it is not. `is_best` says that it lost no points."""
        for each in self.expectations:
            why = each.unmet_verdicts(board) or each.unmet_score(board, is_best)
            if why := why or each.unmet_message(board):
                return why
        return None

    def is_settled(self, board: Scoreboard) -> bool:
        """Tell whether further verdicts are not worth their time."""
        timeouts = sum(report.verdict is Verdict.TLE for report in board.reports.values())
        is_settled = True
        for expected in self.expectations:
            if expected.is_met_by(board):
                continue
            reports = expected.within(board).values()
            if not all(is_among(report.verdict, expected.permitted) for report in reports):
                return True
            is_open = expected.message is not None or expected.unmet_verdicts(board)
            if is_open or (len(expected.permitted) < len(JUDGED) and timeouts < MAX_TIMEOUTS):
                is_settled = False
        return is_settled
