"""From the reports of a submission's tests, to its verdict and score and whether they are right."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from .._core.errors import Verdict
from .._core.report import Report
from .model import Expectation, Group, Package, Submission

Reports = Mapping[int, Report]  # by test; those that could change nothing may be missing

MAX_TIMEOUTS = 3  # that are waited out, just to see that no later test breaks an expectation
_COUNTS_AS = {"PE": {"WA"}, "QLE": {"WA"}, "ILE": {"TLE"}, "MLE": {"RTE"}, "OLE": {"WA", "RTE"}}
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


def is_among(verdict: Verdict, names: frozenset[str]) -> bool:
    return verdict.value in names or not names.isdisjoint(_COUNTS_AS.get(verdict.value, ()))


def grade(package: Package, group: Group, reports: Reports) -> Grade:
    grades, counted = [], []
    for member in group.members:
        if isinstance(member, Group):
            grades.append(grade(package, member, reports))
            if not member.counts and group.verdict_rule != "first_error":
                grades.pop()  # legacy's ignore_sample drops the verdict as well
                continue
        elif member in reports:
            grades.append(_grade_test(package, member, reports[member], group))
        else:
            continue
        if isinstance(member, int) or member.counts:
            counted.append(grades[-1].score)
        if group.breaks and grades[-1].verdict is not Verdict.AC:
            break
    verdicts = [each.verdict for each in grades]
    if group.aggregation == "pass-fail":
        score = (group.most or 0) if _passes(group, reports) else 0
    else:
        score = _AGGREGATIONS[group.aggregation](counted) if counted else 0
    needed = [each for each in package._groups.groups() if each.name in group.requires]
    if not all(_passes(each, reports) for each in needed):
        score = 0
    return Grade(_combined(group, verdicts), round(score, 9))


def package_score(problem: object, reports: Sequence[Report]) -> float | None:
    """From the reports of its first tests. None unless it is a package with scores."""
    if not (isinstance(problem, Package) and problem._is_scored):
        return None
    return grade(problem, problem._groups, dict(enumerate(reports))).score


def _grade_test(package: Package, number: int, report: Report, group: Group) -> Grade:
    if not report.accepted:
        return Grade(report.verdict, group.reject_score)
    scoring = package._tests[number].scoring
    score = scoring.full if report.score is None and scoring else report.score
    return Grade(Verdict.AC, score or 0)


def _passes(group: Group, reports: Reports) -> bool:
    return all(number in reports and reports[number].accepted for number in group.tests())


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


def unmet(package: Package, submission: Submission, reports: Reports) -> str | None:
    """Why the submission is not as expected, or None if it is."""
    overall = grade(package, package._groups, reports)
    for expected in submission.expectations:
        own = _within(package, expected, reports)
        why = _unmet_verdicts(package, expected, own, overall.verdict)
        why = why or _unmet_score(package, expected, reports, overall)
        said = (f"{report.message}\n{report.detail}" for report in own.values())
        if not why and expected.message and not any(expected.message in text for text in said):
            why = f"no judge message holds {expected.message!r}"
        if why:
            return why
    return None


def _within(package: Package, expected: Expectation, reports: Reports) -> Reports:
    return {n: x for n, x in reports.items() if expected.covers(package._tests[n].name)}


def _unmet_verdicts(
    package: Package, expected: Expectation, reports: Reports, overall: Verdict
) -> str | None:
    if expected.is_met_overall and is_among(overall, expected.required):
        return None
    for report in reports.values():
        if not is_among(report.verdict, expected.permitted):
            where = "" if report.verdict is Verdict.CE else f" on {report.test}"
            return f"{report.verdict}{where}: {report.message}"
    if expected.required and not any(
        is_among(x.verdict, expected.required) for x in reports.values()
    ):
        where = f" of {', '.join(expected.groups)}" if expected.groups else ""
        return f"no test{where} got {' or '.join(sorted(expected.required))}"
    return None


def _unmet_score(
    package: Package, expected: Expectation, reports: Reports, overall: Grade
) -> str | None:
    if expected.is_partial and (overall.score == package._best_score or not package._is_scored):
        return "it should get only part of the score"
    if expected.is_partial and overall.verdict is not Verdict.AC and not overall.score:
        return f"it should get part of the score, and got {overall.verdict}"
    if expected.score is None:
        return None
    low, high = expected.score
    groups = [each for each in package._groups.groups() if each.name in expected.groups]
    scores = [grade(package, each, reports).score for each in groups]
    if expected.groups and not groups:
        own = _within(package, expected, reports)
        scores = [_grade_test(package, n, x, package._groups).score for n, x in own.items()]
    for score in scores or [overall.score]:
        if not low - 1e-6 <= score <= high + 1e-6:
            wanted = f"{low:g}" if low == high else f"{low:g} to {high:g}"
            return f"it scored {score:g}, and should score {wanted}"
    return None


def next_test(package: Package, submission: Submission, reports: Reports) -> int:
    """After a rejected test: the next one that can still change the result."""
    failed, end = max(reports), len(package._tests)
    if reports[failed].verdict is Verdict.CE:
        return end
    if not _is_settled(package, submission, reports):
        return failed + 1
    if not package._is_scored:
        return end
    for group in package._groups.groups():
        members = list(group.tests())
        is_lost = group.aggregation in ("pass-fail", "min") and failed in group.members
        is_broken = group.breaks and grade(package, group, reports).verdict is not Verdict.AC
        if failed in members and (is_lost or (is_broken and _ends_at(package, group, reports))):
            return next((n for n in range(failed, end) if n not in members), end)
    return failed + 1


def _ends_at(package: Package, group: Group, reports: Reports) -> bool:
    """Whether the member that holds the last test is done, so that its verdict is final."""
    last = max(reports)
    for member in group.members:
        if isinstance(member, Group) and last in member.tests():
            return max(member.tests()) == last or (
                member.breaks and _ends_at(package, member, reports)
            )
    return True


def _is_settled(package: Package, submission: Submission, reports: Reports) -> bool:
    """Whether further verdicts are not worth their time."""
    overall = grade(package, package._groups, reports).verdict
    timeouts = sum(report.verdict is Verdict.TLE for report in reports.values())
    is_settled = True
    for expected in submission.expectations:
        own = _within(package, expected, reports)
        if expected.is_met_overall and is_among(overall, expected.required):
            continue
        if not all(is_among(report.verdict, expected.permitted) for report in own.values()):
            return True
        is_open = expected.message is not None or _unmet_verdicts(package, expected, own, overall)
        if is_open or (len(expected.permitted) < 4 and timeouts < MAX_TIMEOUTS):
            is_settled = False
    return is_settled
