"""What the entry points accept in place of a problem, a solver or a case."""

from __future__ import annotations

import inspect
import os
from typing import TYPE_CHECKING, Any, TypeAlias

from .._core.case import Case
from .._core.casefiles import resolve, takes_text
from .._core.errors import UsageError
from .._core.limits import Allowance, Limits, settle
from .._core.problem import Problem
from .._engine.interactor import Interactor
from .._loading.problems import load_problem
from .._loading.solvers import load_solver
from .._programs.program import Program

if TYPE_CHECKING:
    from .._protocol.speaker import Solver
    from .._stress.pools import Placing

AnyProblem: TypeAlias = Problem | Interactor | str | os.PathLike[str]
AnySolver: TypeAlias = "Solver | Program | str | os.PathLike[str]"


def as_problem(problem: AnyProblem) -> Problem | Interactor:
    if isinstance(problem, (str, os.PathLike)):
        return load_problem(problem)
    if not isinstance(problem, (Problem, Interactor)):
        raise UsageError(f"{problem!r} is not a problem: put @problem(...) on the judge")
    return problem


def as_solver(solver: AnySolver | None, problem: Problem | Interactor) -> Solver | Program:
    if solver is None:
        if problem.solver is None:
            raise UsageError(f"{problem.name} has no solver of its own, so name one")
        return problem.solver
    if isinstance(solver, (str, os.PathLike)):
        return load_solver(solver)
    if not (callable(solver) or isinstance(solver, Program)):
        raise UsageError(f"{solver!r} is not a solver: pass the function, without calling it")
    return solver


def check_not_async(callback: object, name: str) -> None:
    if inspect.iscoroutinefunction(callback):
        raise UsageError(f"{name} is called and not awaited, so it cannot be async")


def as_case(case: Any, problem: Problem | Interactor) -> Case:
    """Resolved."""
    is_text = isinstance(case, str) and isinstance(problem, Problem) and takes_text(problem)
    if isinstance(case, (str, os.PathLike)) and not is_text:
        case = Case(file=os.fspath(case))
    elif not isinstance(case, Case):
        case = Case(value=case)
    return resolve(problem, case) if isinstance(problem, Problem) else problem._resolve(case)


async def allowance(
    problem: Problem | Interactor, asked: Limits | None, placing: Placing | None = None
) -> Allowance:
    """A package that states no time limit has its submissions timed first."""
    allowed = settle(asked, problem.limits)
    if not (problem.limits.time or (asked and asked.time)) and getattr(problem, "_tests", None):
        from .._stress.verify import with_time_limit

        return settle(asked, await with_time_limit(problem, placing))
    return allowed
