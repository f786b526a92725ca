"""One solver against many cases: saved failures first, then the plan, then shrinking."""

from __future__ import annotations

import random
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from time import perf_counter
from typing import Any

from .._core.case import Case
from .._core.errors import UsageError, Verdict, counted
from .._core.problem import Problem
from .._core.report import Report
from .identity import identity, solver_name
from .plan import Search
from .pools import Placing, open_pool
from .results import Results, open_results
from .saved import SavedCases, case_text, recover_input
from .scope import Scope
from .shrink import Shrinker
from .summary import Failure, Summary, Tally
from .sweep import sweep
from .work import Outcome, Pool, Setup, Work

_SCOUTING = 4  # cases of each family, from the costliest of which a climb starts


@dataclass
class Campaign:
    """`summary` may be called at any moment, as after Ctrl-C."""

    setup: Setup
    scope: Scope
    placing: Placing
    keep_going: bool = False
    shrink: bool = True
    results: Path | None = None
    failures: Path | None = None
    on_report: Callable[[Report], object] | None = None

    def __post_init__(self) -> None:
        self.tally = Tally()
        self.failure: Failure | None = None
        self.warnings: list[str] = []
        self.retried = self.resumed = 0
        self.worst_file: Path | None = None
        self.plan = self.setup.plan = self.scope.plan(self.setup.problem)
        self._began, self._ended = perf_counter(), inf
        self._saved = SavedCases(self.failures, self.setup.problem) if self.failures else None
        self._results: Results | None = None
        self._worst: tuple[Case, Report] | None = None

    def summary(self) -> Summary:
        summary = self.tally.summary(min(self._ended, perf_counter()) - self._began, self.failure)
        summary.retried, summary.resumed = self.retried, self.resumed
        summary.worst_file, summary.solver = self.worst_file, solver_name(self.setup.solvers[0])
        if getattr(self.setup.problem, "_is_scored", False):
            summary.score = None  # a package's lowest test says nothing of its total
        return summary

    def status(self) -> tuple[float | None, str]:
        """The share that is done, if that can be known, and a few words."""
        cases, seconds = self.tally.cases, self.scope.seconds(self.plan)
        shares = [cases / self.scope.cases] if self.scope.cases else []
        shares += [(perf_counter() - self._began) / seconds] if seconds else []
        counts = [f"{count:,} {verdict}" for verdict, count in self.tally.verdicts().items()]
        words = ", ".join([counted(cases, "case"), *counts])
        return max(shares, default=None), words + ("; shrinking" if self._ended < inf else "")

    async def run(self) -> Summary:
        with ExitStack() as stack:
            if self.results is not None:
                self._resume(stack.enter_context(open_results(self.results)))
                await self._note_first_failure()
            async with open_pool(self.setup, self.placing) as pool:
                await self._retry_saved(pool)
                if self.keep_going or self.failure is None:
                    await self._search(pool)
                self._ended = perf_counter()
                if self.placing.scheduler is None:
                    await self._examine(pool)
            if self.placing.scheduler is not None and self.failure is not None and self.shrink:
                # Shrinking goes one small step at a time, which a cluster would only slow.
                async with open_pool(self.setup, replace(self.placing, scheduler=None)) as pool:
                    await self._examine(pool)
        return self.summary()

    def _resume(self, results: Results) -> None:
        self._results, plan = results, self.plan
        campaign: dict[str, Any] = {**identity(self.setup), "search": type(plan).__name__.lower()}
        if isinstance(plan, Search):
            # The opening is the first run's, so a later one may ask for more cases.
            count = (results.campaign or {}).get("opening", plan.count)
            plan = replace(plan, count=count if type(count) is int and count > 0 else None)
            self.plan = self.setup.plan = plan
            campaign.update(seed=plan.seed, families=plan.families, opening=plan.count)
        campaign["sizes"] = getattr(plan, "sizes", None)
        for number, report in enumerate(results.begin(campaign)):
            self.tally.add(number, report)
        self.resumed = self.tally.cases

    async def _retry_saved(self, pool: Pool) -> None:
        if self._saved is None or self.failure is not None:
            return
        low, high = self.scope.sizes(self.setup.problem)
        cases = self._saved.load()
        if self.scope.size is not None:
            cases = [case for case in cases if low <= (case.size or low) <= high]
        tally = (await pool.run(Work(cases))).tally
        self.retried = tally.cases
        for place, report in tally.failures:
            self._fail(cases[place], report)
            if not self.keep_going:
                self.tally.add(self.tally.cases, report)

    async def _search(self, pool: Pool) -> None:
        problem, scope = self.setup.problem, self.scope
        count, seconds = scope.count(), scope.seconds(self.plan) or inf
        until = perf_counter() + seconds
        climbs = scope.worst and isinstance(problem, Problem)
        stop = count
        if climbs and isinstance(self.plan, Search):
            stop = min(count, _SCOUTING * len(self.plan.families))
        wants_reports = bool(self._results or self.on_report)
        work = Work(range(self.tally.cases, stop), 0, self.keep_going, wants_reports)
        await sweep(pool, work, self._take, seconds, self.setup.concurrency)
        if scope.worst and (worst := self.summary().worst):
            case = Case(worst.size, worst.seed, worst.family)
            if worst.test and not isinstance(problem, Problem):
                case = problem._resolve(Case(file=worst.test))
            await recover_input(self.setup, case, worst)
            self._note_worst(case, worst)
        if climbs and isinstance(problem, Problem) and (self.keep_going or not self.failure):
            from .climb import climb

            starts, rng = self.summary().budgets, random.Random(scope.seed)
            await climb(pool, problem, starts, rng, count - stop, until, self._take_step)

    async def _take(self, outcome: Outcome) -> None:
        if self._results is not None:
            self._results.append(self.tally.cases, outcome.reports)
        self.tally.merge(outcome.tally)
        await self._note_first_failure()
        for report in outcome.reports:
            await self._announce(report)

    async def _take_step(self, case: Case, report: Report) -> bool:
        self.tally.add(self.tally.cases, report)
        await self._announce(report)
        self._note_worst(case, report)
        if not report.accepted and self.failure is None:
            self._fail(case, report)
        return report.accepted or self.keep_going

    async def _announce(self, report: Report) -> None:
        if self.on_report and isinstance(pending := self.on_report(report), Awaitable):
            await pending

    def _note_worst(self, case: Case, report: Report) -> None:
        if self._worst is None or report.queries > self._worst[1].queries:
            self._worst = case, report
            self.worst_file = self._save(case, report, "worst.txt")

    async def _note_first_failure(self) -> None:
        if self.failure is None and self.tally.failures:
            number, report = self.tally.failures[0]
            (case,) = self.plan.cases(range(number, number + 1), self.setup.problem)
            await recover_input(self.setup, case, report)
            self._fail(case, report)

    def _fail(self, case: Case, report: Report) -> None:
        failure = self.failure = Failure(
            report, case, case_text(self.setup.problem, case, report), report
        )
        if report.verdict is not Verdict.CE:
            failure.case_file = failure.original_file = self._save(case, report)

    def _save(self, case: Case, report: Report, name: str = "") -> Path | None:
        """A failure that cannot be saved is still worth showing."""
        try:
            return self._saved.save(case, report, name) if self._saved else None
        except UsageError as error:
            self.warnings[:] = [f"the case was not saved: {error}"]
            return None

    async def _examine(self, pool: Pool) -> None:
        failure = self.failure
        if failure is None or failure.report.verdict is Verdict.CE or not self.shrink:
            return
        case, report = failure.case, failure.report
        if (
            " at 0x" not in failure.text
            and case_text(self.setup.problem, case, report) != failure.text
        ):
            report.warnings += ("the generator gave two cases for one seed: draw only from rng",)
            failure.flaky = True
        if failure.flaky or not await _repeats(pool, case, report):
            failure.flaky = True
            return
        if case.value is not None or not failure.text:
            return
        shrinker = Shrinker(pool, self.setup.problem, case, report)
        await shrinker.shrink()
        if shrinker.case is case:
            return
        # A failure that comes only now and then may have been met by luck on the way down.
        for _ in range(2):
            if not await _repeats(pool, shrinker.case, report):
                failure.flaky = True
                return
        text = case_text(self.setup.problem, shrinker.case, shrinker.report)
        if text != failure.text:
            failure.case, failure.report, failure.text = shrinker.case, shrinker.report, text
            failure.case_file = self._save(failure.case, failure.report)


async def _repeats(pool: Pool, case: Case, report: Report) -> bool:
    (again,) = (await pool.run(Work([case], wants_reports=True))).reports
    return again.verdict is report.verdict
