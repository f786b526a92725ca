"""Judges many cases."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from .._core.limits import Limits
from .._core.problem import rules_of
from .._core.report import Report
from .._evaluation.campaign import Campaign
from .._evaluation.evaluation import Evaluation
from .._evaluation.presets import judge_many
from .._evaluation.scope import COMPARED, Scope
from .._evaluation.summary import Summary
from .._evaluation.verify import allowance
from .._evaluation.work import Setup
from .._loading.folders import solvers_in
from .arguments import AnyProblem, AnySolver, as_entrant, load_task
from .front_end import FRONT_END

Solvers: TypeAlias = "Iterable[AnySolver] | Mapping[str, AnySolver] | str | os.PathLike[str]"


async def stress(
    problem: AnyProblem,
    solver: AnySolver | None = None,
    *,
    cases: int | None = None,
    duration: float | None = None,
    size: int | tuple[int, int] | None = None,
    seed: int = 0,
    families: Sequence[str] = (),
    tests: str | os.PathLike[str] | None = None,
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
    task, front_end = await load_task(problem, tests), FRONT_END.get()
    scope = Scope(cases, duration, size, seed, families, exhaustive, worst)
    workers, entrant, plan = (
        front_end.workers(jobs, scheduler),
        as_entrant(solver, task),
        scope.plan(task),
    )
    setup = Setup(task, [entrant], await allowance(task, limits, workers), plan, concurrency)
    evaluation = Evaluation(setup, workers, keep_going, _path(results), on_report)
    campaign = Campaign(evaluation, scope, shrink, _path(failures))
    front_end.on_start(campaign)
    return await campaign.run()


async def compare(
    problem: AnyProblem,
    solvers: Solvers,
    *,
    cases: int | None = None,
    size: int | tuple[int, int] | None = None,
    seed: int = 0,
    families: Sequence[str] = (),
    tests: str | os.PathLike[str] | None = None,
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
    task, named = await load_task(problem, tests), _named(solvers)
    entrants = [as_entrant(solver, task) for _, solver in named]
    for entrant, (name, _) in zip(entrants, named):
        entrant.name = name or entrant.name
    scope = Scope(cases, None, size, seed, families).bounded(task, COMPARED)
    # One file that never yields must not hang a grader. Only the caller's own judge rules that out.
    can_travel = not task.cases.editable or rules_of(task.cases.editable).origin is not None
    workers = FRONT_END.get().workers(jobs, scheduler)
    workers = replace(workers, needs_worker=can_travel and any(x.is_a_file for x in entrants))
    setup = Setup(
        task, entrants, await allowance(task, limits, workers), scope.plan(task), concurrency
    )
    evaluation = Evaluation(setup, workers, keep_going, excuses_trouble=True)
    return await judge_many(evaluation, scope.count(), on_summary)


def _named(solvers: Solvers) -> list[tuple[str, AnySolver]]:
    """List the solvers, each after the name that the caller gave it, if any."""
    if isinstance(solvers, Mapping):
        return [(str(name), solver) for name, solver in solvers.items()]
    named: list[tuple[str, AnySolver]] = []
    for each in [solvers] if isinstance(solvers, (str, os.PathLike)) else solvers:
        is_path = isinstance(each, (str, os.PathLike))
        named += [(x, x) for x in solvers_in(os.fspath(each))] if is_path else [("", each)]  # type: ignore[arg-type]
    return named


def _path(given: str | os.PathLike[str] | None) -> Path | None:
    return None if given is None else Path(given)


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
