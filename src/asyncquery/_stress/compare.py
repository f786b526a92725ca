"""Many solvers on the same cases."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from time import perf_counter

from .._core.errors import Verdict
from .._core.report import Report
from .._engine.tasks import background
from .._programs.build import NotAProgram
from .pools import Placing, open_pool
from .saved import case_text
from .summary import Failure, Summary, Tally
from .sweep import sweep
from .work import Outcome, Pool, Setup, Work


async def for_each(pool: Pool, count: int, job: Callable[[int], Awaitable[None]]) -> None:
    """A few at a time, so that one's build or last slow case leaves no worker idle."""
    numbers = iter(range(count))

    async def lane() -> None:
        for number in numbers:
            await job(number)

    async with background(wait=True) as group:
        for _ in range(pool.width):
            group.start_soon(lane)


async def compare_solvers(
    setup: Setup,
    names: Sequence[str],
    count: int,
    placing: Placing,
    keep_going: bool,
    on_summary: Callable[[int, Summary], None],
) -> None:
    is_graded = getattr(setup.problem, "_is_scored", False)  # so a failed test is not the end

    async def judge(solver: int) -> None:
        tally, began = Tally(), perf_counter()
        reports: list[Report] = []

        async def take(outcome: Outcome) -> None:
            tally.merge(outcome.tally)
            reports.extend(outcome.reports)

        work = Work(range(count), solver, keep_going or is_graded, wants_reports=is_graded)
        try:
            await sweep(pool, work, take, fewest=setup.concurrency)
        except NotAProgram as error:
            tally.add(0, Report(Verdict.CE, str(error)))
        failure = None
        if tally.failures and setup.plan is not None:
            number, report = tally.failures[0]
            (case,) = setup.plan.cases(range(number, number + 1), setup.problem)
            failure = Failure(report, case, case_text(setup.problem, case, report), report)
        summary = tally.summary(perf_counter() - began, failure)
        if is_graded:
            from .._packages.grading import package_score

            summary.score = package_score(setup.problem, reports)
        on_summary(solver, replace(summary, solver=names[solver]))

    async with open_pool(setup, placing) as pool:
        await for_each(pool, len(setup.solvers), judge)
