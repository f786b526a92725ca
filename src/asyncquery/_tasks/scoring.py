"""The tree of groups that turns the reports of a task's tests into one verdict and one score."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .._core.errors import Verdict
from .._core.report import Report
from .._engine.program_judge import Test

Reports = Mapping[int, Report]  # by test; those that could change nothing may be missing

_WORST_FIRST = ("JE", "CE", "RTE", "MLE", "TLE", "ILE", "OLE", "WA", "QLE", "PE", "AC")
_AGGREGATIONS: dict[str, Callable[[list[float]], float]] = {
    "sum": sum,
    "min": min,
    "max": max,
    "avg": lambda scores: sum(scores) / len(scores),
}


class Grade(NamedTuple):
    verdict: Verdict
    score: float


@dataclass
class Group:
    """Some tests or smaller groups, and how their results are combined."""

    name: str
    members: list[Group | int] = field(default_factory=list)  # a number stands for a test
    aggregation: str = "sum"  # or min, max, avg, pass-fail
    most: float | None = None
    breaks: bool = False  # what comes after a rejected member is not judged
    verdict_rule: str = "first_error"  # or worst_error, always_accept
    accepts_if_any: bool = False
    counts: bool = True
    reject_score: float = 0
    requires: list[str] = field(default_factory=list)

    def tests(self) -> Iterator[int]:
        for member in self.members:
            yield from member.tests() if isinstance(member, Group) else [member]

    def groups(self) -> Iterator[Group]:
        yield self
        for member in self.members:
            if isinstance(member, Group):
                yield from member.groups()


@dataclass
class Scoreboard:
    """One solver's reports on a task's tests, from which any of its groups can be graded."""

    tests: Sequence[Test]
    root: Group
    reports: Reports

    def grade(self, group: Group | None = None) -> Grade:
        group = group or self.root
        grades, counted = [], []
        for member in group.members:
            if isinstance(member, Group):
                if not member.counts and group.verdict_rule != "first_error":
                    continue  # legacy's ignore_sample drops the verdict as well
                grades.append(self.grade(member))
            elif member in self.reports:
                grades.append(self.grade_test(member, group))
            else:
                continue
            if isinstance(member, int) or member.counts:
                counted.append(grades[-1].score)
            if group.breaks and grades[-1].verdict is not Verdict.AC:
                break
        if group.aggregation == "pass-fail":
            score = (group.most or 0) if self._passes(group) else 0
        else:
            score = _AGGREGATIONS[group.aggregation](counted) if counted else 0
        needed = [each for each in self.root.groups() if each.name in group.requires]
        if not all(map(self._passes, needed)):
            score = 0
        return Grade(_combined(group, [each.verdict for each in grades]), round(score, 9))

    def grade_test(self, number: int, group: Group) -> Grade:
        report, scoring = self.reports[number], self.tests[number].scoring
        if not report.accepted:
            return Grade(report.verdict, group.reject_score)
        score = scoring.full if report.score is None and scoring else report.score
        return Grade(Verdict.AC, score or 0)

    def next_test(self) -> int:
        """After a rejected test, return the next one that can still change the score."""
        failed, end = max(self.reports), len(self.tests)
        for group in self.root.groups():
            members = list(group.tests())
            is_lost = group.aggregation in ("pass-fail", "min") and failed in group.members
            is_broken = group.breaks and self.grade(group).verdict is not Verdict.AC
            if failed in members and (is_lost or (is_broken and _ends_at(group, failed))):
                return next((n for n in range(failed, end) if n not in members), end)
        return failed + 1

    def _passes(self, group: Group) -> bool:
        return all(n in self.reports and self.reports[n].accepted for n in group.tests())


def _combined(group: Group, verdicts: list[Verdict]) -> Verdict:
    faults = [verdict for verdict in verdicts if verdict is not Verdict.AC]
    for verdict in (Verdict.CE, Verdict.JE):
        if verdict in faults:
            return verdict
    is_excused = group.accepts_if_any and len(faults) < len(verdicts)
    if not faults or is_excused or group.verdict_rule == "always_accept":
        return Verdict.AC
    if group.verdict_rule == "first_error":
        return faults[0]
    return min(faults, key=lambda verdict: _WORST_FIRST.index(verdict.value))


def _ends_at(group: Group, last: int) -> bool:
    """Tell whether the member that holds this test is done, so that its verdict is final."""
    for member in group.members:
        if isinstance(member, Group) and last in member.tests():
            return max(member.tests()) == last or (member.breaks and _ends_at(member, last))
    return True
