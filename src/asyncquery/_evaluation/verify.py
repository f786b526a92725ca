"""The evaluation behind `verify`, and the time limit that a package's submissions imply."""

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
from .._engine.process_party import ProgramEntrant
from .._programs.build import files_of
from .._programs.cache import cache_folder, fingerprint
from .._tasks.expectations import Submission, is_among
from .._tasks.task import Task
from .evaluation import Entry, Evaluation
from .plan import OwnTests
from .pools import Workers
from .work import Setup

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
    """Judges a package's submissions against what it expects of them."""

    task: Task
    workers: Workers
    every_test: bool = False
    results: list[Verified] = field(default_factory=list)
    limits: Allowance | None = None  # those that hold, once they are known

    async def run(self, asked: Limits) -> None:
        task, left, limits = self.task, self.task.submissions, self.task.limits
        if task.time_rule and not (asked.time or limits.time):
            limits = replace(limits, time=await self.derive_time_limit(asked))
            left = [each for each in left if len(each.timed_tests) < len(task.tests)]
        self.limits = settle(asked, limits)
        await self._judge(left, self.limits, self._tests_that_matter)

    async def derive_time_limit(self, asked: Limits) -> float:
        """Time the submissions that must fit. One that is timed on every test is judged by that."""
        task = self.task
        assert task.time_rule is not None

        def timed_tests(submission: Submission, entry: Entry) -> Sequence[int]:
            if len(submission.timed_tests) == len(task.tests):
                return self._tests_that_matter(submission, entry)
            return [number for number in submission.timed_tests if number >= entry.upcoming]

        generous = settle(replace(asked, time=TIMING_LIMIT, wall=TIMING_LIMIT), task.limits)
        timed = [each for each in task.submissions if each.timed_tests]
        entries = await self._judge(timed, generous, timed_tests)
        wholly = {each.name for each in timed if len(each.timed_tests) == len(task.tests)}
        self.results[:] = [each for each in self.results if each.submission.name in wholly]
        reports = [report for entry in entries for report in entry.reports.values()]
        times = [x.cpu_time for x in reports if x.cpu_time is not None and x.verdict != "TLE"]
        if not times:
            return settle(None, task.limits).time
        with suppress(UsageError):
            write_whole(_remembered(task), str(task.time_rule.limit(max(times))))
        return task.time_rule.limit(max(times))

    async def _judge(
        self,
        submissions: Sequence[Submission],
        limits: Allowance,
        rule: Callable[[Submission, Entry], Sequence[int]],
    ) -> list[Entry]:
        entrants = [
            ProgramEntrant(self.task.adapt(each.program), each.name) for each in submissions
        ]
        setup = Setup(self.task, entrants, limits, OwnTests())
        evaluation = Evaluation(setup, self.workers, self.every_test, excuses_trouble=True)
        if entrants:
            await evaluation.run(
                lambda entry: rule(submissions[entry.index], entry),
                lambda entry: self.results.append(self._conclude(submissions[entry.index], entry)),
            )
        return evaluation.entries

    def _tests_that_matter(self, submission: Submission, entry: Entry) -> Sequence[int]:
        board, end = self.task.scoreboard(entry.reports), len(self.task.tests)
        last = entry.reports.get(entry.upcoming - 1)
        if self.every_test or last is None or last.accepted or not submission.is_settled(board):
            return range(entry.upcoming, end)
        return [n for n in board.tests_that_matter() if n >= entry.upcoming and self.task.is_scored]

    def _conclude(self, submission: Submission, entry: Entry) -> Verified:
        if entry.trouble is not None:
            return Verified(submission, complaint=entry.trouble)
        board, score = self.task.scoreboard(entry.reports), self.task.score(entry.reports)
        complaint = submission.complaint(board, score in (None, self.task.best_score))
        verdict, required = board.grade().verdict, submission.expectations[0].required - {"AC"}
        if complaint is None and verdict is not Verdict.AC:
            # Of several faults, the one that it is kept for says the most.
            verdicts = (report.verdict for report in entry.reports.values())
            verdict = next((each for each in verdicts if is_among(each, required)), verdict)
        return Verified(submission, entry.reports, verdict, score, complaint)


async def allowance(task: Task, asked: Limits | None, workers: Workers) -> Allowance:
    """Settle the limits. A package that states no time limit has its submissions timed, once."""
    allowed, task = settle(asked, task.limits), task.timed_as or task
    if task.time_rule is None or task.limits.time or (asked and asked.time):
        return allowed
    try:
        limit = float(_remembered(task).read_text())
    except (OSError, ValueError):
        verification = Verification(task, replace(workers, scheduler=None))
        limit = await verification.derive_time_limit(Limits())
    return settle(asked, replace(task.limits, time=limit))


def _remembered(task: Task) -> Path:
    timed = [each for each in task.submissions if each.timed_tests]
    inputs = [(x.input, (s := os.stat(x.input)).st_size, s.st_mtime) for x in task.tests if x.input]
    facts = [task.time_rule, inputs, *(each.timed_tests for each in timed)]
    key = fingerprint(facts, [path for each in timed for path in files_of(each.program)])
    return cache_folder() / f"{key}.time"
