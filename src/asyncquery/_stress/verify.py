"""Judges a package's submissions against what it expects of them."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .._core.errors import UsageError, Verdict
from .._core.limits import Allowance, Limits, settle
from .._core.report import Report
from .._core.textfiles import write_whole
from .._packages.grading import grade, is_among, next_test, unmet
from .._packages.model import Package, Submission
from .._programs.build import files_of
from .._programs.cache import cache_folder, fingerprint
from .compare import for_each
from .plan import PackageTests
from .pools import Placing, open_pool
from .sweep import sweep
from .work import Outcome, Setup, Work

TIMING_LIMIT = 60.0  # for the submissions from which a time limit is derived


@dataclass
class Verified:
    submission: Submission
    reports: dict[int, Report] = field(default_factory=dict)
    verdict: Verdict | None = None  # None if it could not be run
    score: float | None = None
    complaint: str | None = None

    @property
    def slowest(self) -> float:
        return max((report.cpu_time or 0.0 for report in self.reports.values()), default=0.0)

    def to_dict(self) -> dict[str, Any]:
        return {
            "submission": self.submission.name,
            "verdict": self.verdict and self.verdict.value,
            "score": self.score,
            "as_expected": self.complaint is None,
            "message": self.complaint or "",
            "slowest": self.slowest,
            "tests": {report.test: report.verdict.value for report in self.reports.values()},
        }


@dataclass
class Verification:
    package: Package
    placing: Placing
    every_test: bool = False
    on_result: Callable[[Verified], None] = lambda result: None

    async def run(self, asked: Limits) -> Allowance:
        """Returns the limits that held."""
        package, left = self.package, self.package._submissions
        limits = package.limits
        if not (asked.time or limits.time):
            timed = await self._time(asked)
            limits = replace(limits, time=_limit_from(package, timed))
            left = [each for each in left if len(each.timed_tests) < len(package._tests)]
        allowed = settle(asked, limits)
        await self._judge(left, allowed)
        return allowed

    async def _time(self, asked: Limits) -> list[Verified]:
        """A submission that is timed on every test needs no second run, so it is judged now."""
        package, count = self.package, len(self.package._tests)
        generous = settle(replace(asked, time=TIMING_LIMIT, wall=TIMING_LIMIT), package.limits)
        wholly = [each for each in package._submissions if len(each.timed_tests) == count]
        partly = [Verified(x) for x in package._submissions if 0 < len(x.timed_tests) < count]
        every = PackageTests().cases(range(count), package)

        async def time(index: int) -> None:
            cases = [every[number] for number in partly[index].submission.timed_tests]
            with suppress(UsageError):  # its own turn will say why
                outcome = await pool.run(Work(cases, index, keep_going=True, wants_reports=True))
                partly[index].reports.update(enumerate(outcome.reports))

        if partly:
            setup = Setup(package, [each.submission.program for each in partly], generous)
            async with open_pool(setup, self.placing) as pool:
                await for_each(pool, len(partly), time)
        return partly + await self._judge(wholly, generous)

    async def _judge(self, submissions: Sequence[Submission], limits: Allowance) -> list[Verified]:
        package, results = self.package, [Verified(each) for each in submissions]

        async def judge(index: int) -> None:
            result, start, end = results[index], 0, len(package._tests)

            async def take(outcome: Outcome) -> None:
                first = max(start, max(result.reports, default=-1) + 1)
                result.reports.update(enumerate(outcome.reports, first))

            try:
                while start < end:
                    await sweep(pool, Work(range(start, end), index, self.every_test, True), take)
                    is_over = self.every_test or max(result.reports) == end - 1
                    start = (
                        end if is_over else next_test(package, result.submission, result.reports)
                    )
            except UsageError as error:  # as when its toolchain is missing
                result.complaint = str(error)
            else:
                self._conclude(result)
            self.on_result(result)

        if results:
            setup = Setup(package, [each.program for each in submissions], limits, PackageTests())
            async with open_pool(setup, self.placing) as pool:
                await for_each(pool, len(results), judge)
        return results

    def _conclude(self, result: Verified) -> None:
        package, reports = self.package, result.reports
        result.verdict, score = grade(package, package._groups, reports)
        result.score = score if package._is_scored else None
        result.complaint = unmet(package, result.submission, reports)
        required = result.submission.expectations[0].required - {"AC"}
        if result.complaint is None and result.verdict is not Verdict.AC:
            # Of several faults, the one that it is kept for says the most.
            meant = [x.verdict for x in reports.values() if is_among(x.verdict, required)]
            result.verdict = meant[0] if meant else result.verdict


def _limit_from(package: Package, results: list[Verified]) -> float:
    times = [
        report.cpu_time
        for result in results
        for report in result.reports.values()
        if report.cpu_time is not None and report.verdict is not Verdict.TLE
    ]
    limit = package._time_rule.limit(max(times)) if times else settle(None, package.limits).time
    if times:
        with suppress(UsageError):
            write_whole(_remembered(package), str(limit))
    return limit


async def with_time_limit(package: Any, placing: Placing | None) -> Limits:
    """The package's limits, with the time derived from its submissions. That is done once."""
    try:
        limit = float(_remembered(package).read_text())
    except (OSError, ValueError):
        verification = Verification(package, replace(placing or Placing(), scheduler=None))
        limit = _limit_from(package, await verification._time(Limits()))
    return replace(package.limits, time=limit)  # type: ignore[no-any-return]


def _remembered(package: Package) -> Path:
    timed = [each for each in package._submissions if each.timed_tests]
    inputs = [os.stat(test.input) for test in package._tests if test.input]
    facts = [package._root, package._time_rule, [(x.st_size, x.st_mtime) for x in inputs]]
    facts += [each.timed_tests for each in timed]
    key = fingerprint(facts, [path for each in timed for path in files_of(each.program)])
    return cache_folder() / f"{key}.time"
