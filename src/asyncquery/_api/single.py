"""Judges one solver on one case, or on a task's own tests."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from anyio.abc import AnyByteStream, ByteStream, ObjectStream

from .._core.interaction import Observer
from .._core.limits import Limits
from .._core.report import Report
from .._engine.stage import Entrant
from .._evaluation.evaluation import Evaluation
from .._evaluation.one_solver import judge_one
from .._evaluation.plan import Listed, OwnTests
from .._evaluation.score_bar import with_score_bar
from .._evaluation.task_limits import limits_for
from .._evaluation.work import Setup
from .arguments import AnyProblem, AnySolver, load_entrant, load_task, python_problem, resolve_case
from .front_end import FRONT_END


async def run(
    problem: AnyProblem,
    solver: AnySolver | AnyByteStream | None = None,
    case: Any = None,
    *,
    limits: Limits | None = None,
    observe: Observer | None = None,
    tests: str | os.PathLike[str] | None = None,
    min_score: float | None = None,
    minimize: bool = False,
    jobs: int = 1,
) -> Report:
    """Judge one interaction. Faults of the solver or the judge are verdicts, and do not raise.

    Args:
        problem: A problem, its name, or the path of its file or package.
        solver: A function, a `Program`, a name or a path; or a stream with a solver at its far
            end. By default, the problem's own.
        case: A `Case`, the path of a case file, or the hidden value itself. By default, all of
            the problem's tests or subtasks, and if it has none, its largest case of seed 0.
        limits: Those that replace the problem's own.
        observe: Is called with each `Exchange`. If it is async, the dialogue waits for it.
        tests: A folder or a pattern of case files, all of which are judged.
        min_score: A case whose score is worse than this is WA.
        minimize: A lower score is better.
        jobs: The number of worker processes that share the tests. With 1, or for a single case,
            an observed dialogue or a stream, everything runs on the caller's loop.

    Raises:
        UsageError: An argument or a file is wrong.
    """
    workers, task = FRONT_END.get().workers(jobs), await load_task(problem, tests)
    task = task.graded() if case is None else task
    judges_all = case is None and task.has_fixed_cases
    plan = OwnTests() if judges_all else Listed([await resolve_case(task, case)])
    allowed = await limits_for(task, limits, workers)
    count = len(task.tests) if judges_all else 1
    entrant: Entrant
    if isinstance(solver, (ByteStream, ObjectStream)):
        from .._remote.links import LinkEntrant, StreamLink

        python_problem(task)
        entrant = LinkEntrant(StreamLink(solver), allowed.wall)
        jobs = 1
    else:
        entrant = await load_entrant(solver, task)
        if jobs > 1 and task.cases.editable is None:
            from .._evaluation.building_ahead import build_both_sides

            await build_both_sides(task, entrant, jobs)
    workers = replace(workers, jobs=1 if observe else min(jobs, count))
    setup = Setup(with_score_bar(task, min_score, minimize), [entrant], allowed, plan)
    evaluation = Evaluation(setup, workers, observe=observe)
    return await judge_one(evaluation, count)
