"""Drives every series of runs, given a task, its solvers, a plan, and a rule for when to stop."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

from .._core.case import Case
from .._core.errors import Fault, Verdict
from .._core.interaction import Observer, report_of
from .._core.report import Report
from .._engine.stage import Unrunnable
from .._engine.task_groups import in_lanes
from .._programs.offloading import off_loop
from .duplicates import Duplicates, originals
from .pacing import Pacer
from .plan import OwnTests
from .pools import Workers, open_pool
from .score_bar import ScoreBar
from .summary import Failure, Summary, Tally
from .sweep import sweep
from .work import Outcome, Phase, Pool, Setup, Work, ends_work

if TYPE_CHECKING:
    from .results import Results


@dataclass
class Entry:
    """One solver's progress through the plan."""

    index: int
    name: str
    tally: Tally = field(default_factory=Tally)
    reports: dict[int, Report] = field(default_factory=dict)  # by number, if the plan is short
    known: dict[int, Report] = field(default_factory=dict)  # of tests that need no run of their own
    upcoming: int = 0  # the number after that of the last case judged
    resumed: int = 0
    trouble: str | None = None  # why it could not be run at all
    seconds: float = 0.0
    is_done: bool = False


# Gives the numbers of the cases that are still worth judging. It is asked at the start, and again
# after each rejection unless the evaluation is to keep going.
StopRule = Callable[[Entry], Sequence[int]]


async def call(callback: Callable[[Any], object] | None, value: object) -> None:
    """Call a user's function, which may be async or missing."""
    if callback is not None and isinstance(pending := callback(value), Awaitable):
        await pending


@dataclass
class Evaluation:
    """Judges the solvers of a setup, and keeps an `Entry` for each."""

    setup: Setup
    workers: Workers
    keep_going: bool = False
    results: Path | None = None
    on_report: Callable[[Report], object] | None = None
    observe: Observer | None = None
    excuses_trouble: bool = False  # a solver that cannot be run gets CE, and does not raise
    phase: Phase | None = None  # if it shares its results file with other evaluations
    keeps_scores: bool = False  # each entry's tally lists the score of every case

    def __post_init__(self) -> None:
        self.entries = [
            Entry(index, each.name, Tally(self.keeps_scores))
            for index, each in enumerate(self.setup.entrants)
        ]
        self.warnings = list(self.setup.task.checks.unenforced)
        self._file: Results | None = None
        self._originals: Sequence[int] = range(len(self.setup.task.tests))
        self._has_duplicates = False
        self._pacer = Pacer()

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def up_to(self, count: int) -> StopRule:
        """Return the usual rule: so many cases, or until a rejection unless it is to keep going."""

        def rule(entry: Entry) -> Sequence[int]:
            is_over = any(ends_work(x, self.keep_going) for _, x in entry.tally.failures)
            return () if is_over else range(entry.upcoming, count)

        return rule

    @asynccontextmanager
    async def open(self, workers: Workers | None = None) -> AsyncIterator[Pool]:
        """Read back the stored results, if any, and start the workers."""
        tests = self.setup.task.tests
        if self.setup.plan == OwnTests() and len(tests) > 1:
            heeds_worth = isinstance(self.setup.task.judge, ScoreBar)
            self._originals = await off_loop(None, lambda: originals(tests, heeds_worth))
            self._has_duplicates = len(set(self._originals)) < len(tests)
        with ExitStack() as stack:
            if self.results is not None:
                from .results import open_results

                self._file = stack.enter_context(open_results(self.results))
                await self._resume(self._file)
            async with open_pool(self.setup, workers or self.workers) as pool:
                yield pool

    async def _resume(self, file: Results) -> None:
        stored = await off_loop(None, lambda: file.begin(self.setup, self.warn, self.phase))
        for index, number, report in stored:
            self._count(self.entries[index], number, report)
            self.entries[index].resumed += 1
            await self._pacer.breathe()

    async def run(self, rule: StopRule, on_done: Callable[[Entry], object] | None = None) -> None:
        """Open the evaluation, and judge every solver by the rule."""
        async with self.open() as pool:
            await self.advance_all(pool, rule, on_done)

    async def advance_all(
        self,
        pool: Pool,
        rule: StopRule,
        on_done: Callable[[Entry], object] | None = None,
        only: Sequence[Entry] | None = None,
    ) -> None:
        """Judge the solvers a few at a time, so that one's build leaves no worker idle."""
        entries = iter(self.entries if only is None else only)

        async def lane() -> None:
            for entry in entries:
                await self.advance(pool, entry, rule)
                await call(on_done, entry)

        await in_lanes(min(pool.width, len(self.entries)), lane)

    async def advance(self, pool: Pool, entry: Entry, rule: StopRule, seconds: float = inf) -> None:
        """Judge one solver until the rule, the plan or the time ends it."""
        began, entry.is_done = perf_counter(), False
        judge = self._judge_distinct if self._has_duplicates or entry.known else self._judge_each
        wants_reports = bool(self._file or self.on_report or self.setup.plan.is_short)
        try:
            await self._run_graders(entry)
            while Verdict.CE not in entry.tally.verdicts() and (numbers := rule(entry)):
                work = Work(numbers, entry.index, self.keep_going, wants_reports, self.keeps_scores)
                was_rejected = await judge(pool, entry, work, seconds)
                await self._run_graders(entry)
                if self.keep_going or not was_rejected:
                    break
        except Unrunnable as error:
            if not self.excuses_trouble:
                raise
            await self._excuse(entry, str(error))
            await self._run_graders(entry)
        entry.seconds, entry.is_done = entry.seconds + perf_counter() - began, True

    async def _run_graders(self, entry: Entry) -> None:
        """Let a package's own graders see the reports so far, which its scoreboard needs."""
        if self.setup.is_scored:
            await self.setup.task.scoreboard(entry.reports).run_graders()

    def overruled(self, entry: Entry) -> Report | None:
        """Return a report of its own for a run that a grader rejects, or cannot score."""
        if not self.setup.is_scored:
            return None
        grade = self.setup.task.scoreboard(entry.reports).grade()
        if not grade.message:
            return None
        report = report_of(Fault(grade.verdict, grade.message), Case())
        report.solver = entry.name
        return report

    async def _judge_each(self, pool: Pool, entry: Entry, work: Work, seconds: float) -> bool:
        """Judge the work's cases, and return whether it ended on a rejection."""

        async def take(numbers: Sequence[int], outcome: Outcome) -> None:
            if work.wants_reports:
                await self._record(entry, dict(zip(numbers, outcome.reports)))
            elif numbers:
                entry.tally.merge(outcome.tally)
                entry.upcoming = numbers[-1] + 1

        last = await sweep(pool, work, take, seconds, self.setup.concurrency, self.observe)
        return bool(last.tally.failures)

    async def _judge_distinct(self, pool: Pool, entry: Entry, work: Work, seconds: float) -> bool:
        """Do as `_judge_each` does, with one run for each set of equal tests."""
        known = entry.known | entry.reports
        tests = Duplicates(self.setup.task.tests, self._originals, known, work)

        async def take(numbers: Sequence[int], outcome: Outcome) -> None:
            await self._record(entry, tests.fill_in(outcome.reports))

        await self._record(entry, tests.fill_in([]))
        if distinct := tests.to_judge():
            work = replace(work, numbers=distinct)
            await sweep(pool, work, take, seconds, self.setup.concurrency, self.observe)
        return tests.was_stopped

    async def _record(self, entry: Entry, reports: Mapping[int, Report]) -> None:
        for number, report in reports.items():
            if self._file is not None:
                self._file.add(number, report)
            self._count(entry, number, report)
            await self._pacer.breathe()
        await self._publish(reports.values())

    async def _excuse(self, entry: Entry, trouble: str) -> None:
        """Give a solver that cannot be run at all a CE on its next case."""
        report = report_of(Fault(Verdict.CE, trouble), await self._case(entry.upcoming))
        report.solver, entry.trouble = entry.name, trouble
        if self._file is not None:
            self._file.add_trouble(entry.upcoming, report)
        entry.tally.add(entry.upcoming, report)
        await self._publish([report])

    async def _publish(self, reports: Iterable[Report]) -> None:
        """Write out the reports that the file holds back, and only then tell the caller of them."""
        if self._file is not None:
            self._file.flush()
        for report in reports if self.on_report else ():
            await call(self.on_report, report)
            await self._pacer.breathe()

    def _count(self, entry: Entry, number: int, report: Report) -> None:
        entry.tally.add(number, report)
        entry.upcoming = number + 1
        if self.setup.plan.is_short:
            entry.reports[number] = report

    async def failure(self, case: Case, report: Report) -> Failure:
        """Describe a rejected case for a person."""
        text = ""
        with suppress(OSError):  # the verdict stands even if the case's file has gone since
            text = await self.setup.task.cases.text(case, report, self.setup.limits.judge_time)
        return Failure(report, case, text, report)

    async def first_failure(self, entry: Entry) -> Failure | None:
        """Describe the solver's first rejected case, if it has one."""
        if not entry.tally.failures:
            return None
        number, report = entry.tally.failures[0]
        return await self.failure(await self._case(number), report)

    async def _case(self, number: int) -> Case:
        cases = await self.setup.cases([number])
        return cases[0] if cases else Case()

    def summary(self, entry: Entry, failure: Failure | None) -> Summary:
        """Sum up one solver's cases so far, with the evaluation's warnings."""
        summary = entry.tally.summary(entry.seconds, failure)
        summary.solver, summary.resumed = entry.name, entry.resumed
        summary.warnings = tuple(self.warnings)
        is_unscored = entry.tally.score is None and Verdict.AC in summary.verdicts
        if is_unscored and isinstance(self.setup.task.judge, ScoreBar):
            summary.warnings += ("the judge gave no score, so there was none to fall short",)
        return summary
