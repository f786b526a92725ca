"""Judges one solver on one case, or on a task's own tests."""

from __future__ import annotations

import os
from typing import Any

from anyio.abc import AnyByteStream, ByteStream, ObjectStream

from .._dialogue.judging import SolverSpec
from .._rules.checking import check_callbacks, check_positive
from .._rules.errors import UsageError
from .._rules.interaction import Observer
from .._rules.limits import Limits, settle
from .._rules.report import Report
from .._runs.one_solver import judge_solver
from .._runs.pools import Workers
from .arguments import AnyProblem, AnySolver, load_spec, load_task, python_problem, resolve_case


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
    idle: float | None = None,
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
        idle: The seconds that the far end of a stream may take over each line. By default, the
            limit on wall time.

    Raises:
        UsageError: An argument or a file is wrong.
    """
    check_callbacks(observe=observe)
    workers = Workers(jobs)
    task = (await load_task(problem, tests)).with_score_bar(min_score, minimize)
    resolved = None if case is None else await resolve_case(task, case)
    spec: SolverSpec
    if isinstance(solver, (ByteStream, ObjectStream)):
        from .._dialogue.links import LinkSpec, StreamLink

        allowed = settle(limits, python_problem(task).limits)
        check_positive("the idle time", idle := allowed.wall if idle is None else idle, "seconds")
        if case is None and (count := len(task.graded().tests)) > 1:
            why = f"a stream carries only one run of a solver, and there are {count:,} tests"
            raise UsageError(f"{why}: name one case, or give the solver itself to `run`")
        spec, workers = LinkSpec(StreamLink(solver), idle), Workers()
    elif idle is not None:
        raise UsageError("idle is for a stream: bound any other solver with Limits(wall=...)")
    else:
        spec = await load_spec(solver, task)
    return await judge_solver(task, spec, resolved, limits, workers, observe)
