"""The one driver of many runs: a task, its solvers, a plan, and a rule for when to stop."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from time import perf_counter
from typing import Any

from .._core.case import Case
from .._core.errors import Fault, Verdict
from .._core.interaction import Observer, report_of
from .._core.report import Report
from .._engine.process_party import Unrunnable
from .._engine.task_groups import in_lanes
from .pools import Workers, open_pool
from .summary import Failure, Summary, Tally
from .sweep import sweep
from .work import Outcome, Pool, Setup, Work


@dataclass
class Entry:
    """One solver's progress through the plan."""

    index: int
    name: str
    tally: Tally = field(default_factory=Tally)
    reports: dict[int, Report] = field(default_factory=dict)  # by number, for a task's own tests
    upcoming: int = 0  # the number after that of the last case judged
    resumed: int = 0
    trouble: str | None = None  # why it could not be run at all
    seconds: float = 0.0
    is_done: bool = False


# Gives the numbers of the cases that are still worth judging. It is asked at the start, and again
# after each rejection unless the evaluation is to keep going.
Rule = Callable[[Entry], Sequence[int]]


def until_rejected(count: int) -> Rule:
    return lambda entry: () if entry.tally.failures else range(entry.upcoming, count)


async def call(callback: Callable[[Any], object] | None, value: object) -> None:
    """Call a user's function, which may be async or missing."""
    if callback is not None and isinstance(pending := callback(value), Awaitable):
        await pending


@dataclass
class Evaluation:
    setup: Setup
    workers: Workers
    keep_going: bool = False
    results: Path | None = None
    on_report: Callable[[Report], object] | None = None
    observe: Observer | None = None
    excuses_trouble: bool = False  # a solver that cannot be run gets CE, and does not raise

    def __post_init__(self) -> None:
        self.entries = [Entry(index, each.name) for index, each in enumerate(self.setup.entrants)]
        self.warnings: list[str] = []
        self._store: Callable[[Sequence[int], list[Report]], None] | None = None

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Pool]:
        """Read back the stored results, if any, and start the workers."""
        with ExitStack() as stack:
            if self.results is not None:
                from .results import open_results

                results = stack.enter_context(open_results(self.results))
                for index, number, report in results.begin(self.setup, self.warnings.append):
                    self.entries[index].tally.add(number, report)
                    self.entries[index].resumed += 1
                    self._note(self.entries[index], [number], [report])
                self._store = results.append
            async with open_pool(self.setup, self.workers) as pool:
                yield pool

    async def run(self, rule: Rule, on_done: Callable[[Entry], object] | None = None) -> None:
        """Judge every solver, a few at a time, so that one's build leaves no worker idle."""
        entries = iter(self.entries)

        async def lane() -> None:
            for entry in entries:
                await self.advance(pool, entry, rule)
                await call(on_done, entry)

        async with self.open() as pool:
            await in_lanes(min(pool.width, len(self.entries)), lane)

    async def advance(self, pool: Pool, entry: Entry, rule: Rule, seconds: float = inf) -> None:
        """Judge one solver until the rule, the plan or the time ends it."""
        task, began = self.setup.task, perf_counter()
        wants_reports = bool(self._store or self.on_report or self.setup.plan.is_short)

        async def take(numbers: Sequence[int], outcome: Outcome) -> None:
            if self._store is not None:
                self._store(numbers, outcome.reports)
            entry.tally.merge(outcome.tally)
            self._note(entry, numbers, outcome.reports)
            for report in outcome.reports:
                await call(self.on_report, report)

        try:
            while Verdict.CE not in entry.tally.verdicts() and (numbers := rule(entry)):
                work = Work(numbers, entry.index, self.keep_going, wants_reports)
                last = await sweep(pool, work, take, seconds, self.setup.concurrency, self.observe)
                if self.keep_going or not last.tally.failures:
                    break
        except Unrunnable as error:
            if not self.excuses_trouble:
                raise
            entry.trouble = str(error)
            (case,) = self.setup.plan.cases([entry.upcoming], task)
            report = report_of(Fault(Verdict.CE, entry.trouble), case)
            report.solver = entry.name
            entry.tally.add(entry.upcoming, report)
            await call(self.on_report, report)
        entry.seconds, entry.is_done = perf_counter() - began, True

    def _note(self, entry: Entry, numbers: Sequence[int], reports: list[Report]) -> None:
        if numbers:
            entry.upcoming = numbers[-1] + 1
        if self.setup.plan.is_short:
            entry.reports.update(zip(numbers, reports))

    async def failure(self, case: Case, report: Report) -> Failure:
        text = await self.setup.task.cases.text(case, report, self.setup.limits.judge_time)
        return Failure(report, case, text, report)

    def first_rejection(self, entry: Entry) -> tuple[Case, Report]:
        number, report = entry.tally.failures[0]
        return self.setup.plan.cases([number], self.setup.task)[0], report

    def summary(self, entry: Entry, failure: Failure | None) -> Summary:
        summary = entry.tally.summary(entry.seconds, failure)
        summary.solver, summary.resumed = entry.name, entry.resumed
        summary.warnings = tuple(self.warnings)
        return summary
