"""Judges many cases."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from .._core.limits import Limits
from .._core.report import Report
from .._loading.folders import solvers_in
from .._loading.solvers import FileSolver
from .._stress.campaign import Campaign
from .._stress.compare import compare_solvers
from .._stress.identity import solver_name
from .._stress.pools import Placing
from .._stress.scope import COMPARED, Scope
from .._stress.summary import Summary
from .._stress.work import Setup
from .arguments import AnyProblem, AnySolver, allowance, as_problem, as_solver, check_not_async


async def stress(
    problem: AnyProblem,
    solver: AnySolver | None = None,
    *,
    cases: int | None = None,
    duration: float | None = None,
    size: int | tuple[int, int] | None = None,
    seed: int = 0,
    families: Sequence[str] = (),
    exhaustive: bool = False,
    worst: bool = False,
    keep_going: bool = False,
    shrink: bool = True,
    limits: Limits | None = None,
    concurrency: int = 1,
    jobs: int = 1,
    scheduler: str | None = None,
    results: str | os.PathLike[str] | None = None,
    failures: str | os.PathLike[str] | None = None,
    on_report: Callable[[Report], object] | None = None,
) -> Summary:
    """Search for a case that the solver fails, and shrink it. With no bound, this takes 10 s.

    concurrency: interactions at once on each loop.
    jobs: worker processes. With 1, everything runs on the caller's loop.
    results: a JSON Lines file to append to, and to resume from.
    failures: a folder in which failing cases are saved, and from which they are tried first.
    on_report: gets each report in the order of the cases. If it is async, the search waits for it.
    """
    problem = as_problem(problem)
    scope = Scope(cases, duration, size, seed, families, exhaustive, worst)
    placing, solvers = Placing(jobs, scheduler), [as_solver(solver, problem)]
    setup = Setup(problem, solvers, await allowance(problem, limits, placing), None, concurrency)
    files = [None if path is None else Path(path) for path in (results, failures)]
    campaign = Campaign(setup, scope, placing, keep_going, shrink, files[0], files[1], on_report)
    return await campaign.run()


async def compare(
    problem: AnyProblem,
    solvers: Iterable[AnySolver] | str | os.PathLike[str],
    *,
    cases: int | None = None,
    size: int | tuple[int, int] | None = None,
    seed: int = 0,
    families: Sequence[str] = (),
    keep_going: bool = False,
    limits: Limits | None = None,
    concurrency: int = 1,
    jobs: int = 1,
    scheduler: str | None = None,
    on_summary: Callable[[Summary], object] | None = None,
) -> list[Summary]:
    """Judge each solver on the same cases: 50 by default, or a package's tests.

    solvers: a folder stands for the solvers in it.
    on_summary: gets each summary as soon as it is done.
    """
    check_not_async(on_summary, "on_summary")
    given: list[AnySolver] = []
    for each in [solvers] if isinstance(solvers, (str, os.PathLike)) else solvers:
        given += solvers_in(os.fspath(each)) if isinstance(each, (str, os.PathLike)) else [each]
    names = [each if isinstance(each, str) else solver_name(each) for each in given]
    problem = as_problem(problem)
    scope = Scope(cases, None, size, seed, families).bounded(problem, COMPARED)
    loaded = [as_solver(solver, problem) for solver in given]
    # One file that never yields must not hang a grader. Only the caller's own judge rules that out.
    can_travel = getattr(problem, "_origin", True) is not None
    has_files = any(isinstance(solver, FileSolver) for solver in loaded)
    placing = Placing(jobs, scheduler, needs_worker=can_travel and has_files)
    allowed = await allowance(problem, limits, placing)
    summaries: dict[int, Summary] = {}

    def note(index: int, summary: Summary) -> None:
        summaries[index] = summary
        if on_summary is not None:
            on_summary(summary)

    setup = Setup(problem, loaded, allowed, scope.plan(problem), concurrency)
    await compare_solvers(setup, names, scope.count(), placing, keep_going, note)
    return [summaries[index] for index in range(len(loaded))]


async def assert_accepted(
    problem: AnyProblem, solver: AnySolver | None = None, **options: Any
) -> Summary:
    """For tests: `stress`, on 500 cases by default, that fails with the shrunk case."""
    __tracebackhide__ = True
    if not (options.get("duration") or options.get("exhaustive")):
        options.setdefault("cases", 500)
    summary = await stress(problem, solver, **options)
    if summary.failure is not None:
        from .._views.summaries import failure_view
        from .._views.terminal import plain

        raise AssertionError(plain(failure_view(summary.failure)))
    return summary
