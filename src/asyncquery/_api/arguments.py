"""Converts what the entry points accept, once, to the engine's tasks and solvers."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, TypeAlias

from .._build.program import Program
from .._dialogue.judging import SolverSpec
from .._problems.interactor import Interactor, task_of
from .._problems.loading import find_task
from .._problems.solvers import load_solver
from .._problems.specs import spec_of
from .._problems.task import Task, with_tests
from .._process.admission import admission
from .._process.concurrency import off_loop
from .._rules.case import Case
from .._rules.checking import check_kind
from .._rules.errors import UsageError
from .._rules.problem import Problem

if TYPE_CHECKING:
    from .._protocol.speaker import Solver

AnyProblem: TypeAlias = Problem | Interactor | str | os.PathLike[str]
AnySolver: TypeAlias = "Solver | Program | str | os.PathLike[str]"


def as_task(problem: AnyProblem, tests: str | os.PathLike[str] | None = None) -> Task:
    """Load and convert a problem. `tests` is a folder or a pattern of case files to judge it on."""
    check_kind("tests", tests, (str, os.PathLike), "a folder, or a pattern such as 'data/*.in'")
    if isinstance(problem, (str, os.PathLike)):
        task = find_task(problem)
    elif isinstance(problem, (Problem, Interactor)):
        task = task_of(problem)
    else:
        raise UsageError(f"{problem!r:.80} is not a problem: put @problem(...) on the judge")
    return task if tests is None else with_tests(task, os.fspath(tests))


async def load_task(problem: AnyProblem, tests: str | os.PathLike[str] | None = None) -> Task:
    """Do as `as_task` does, without keeping the caller's loop waiting while files are read."""
    await admission().pace()
    if isinstance(problem, (Problem, Interactor)) and tests is None:
        return as_task(problem)
    return await off_loop(lambda: as_task(problem, tests))


async def resolve_case(task: Task, case: object) -> Case:
    """Check a case, off the caller's loop if that means reading a file."""
    if isinstance(case, (str, os.PathLike)) or (isinstance(case, Case) and case.file):
        return await off_loop(lambda: task.resolve(case))
    return task.resolve(case)


def as_solver(solver: AnySolver | None, task: Task) -> Solver | Program:
    """Load a solver if it is given by name or path. None stands for the task's own."""
    if solver is None:
        if task.solver is None:
            raise UsageError(f"{task.name} has no solver of its own, so name one")
        return task.solver
    if isinstance(solver, (str, os.PathLike)):
        return load_solver(solver)
    if not (callable(solver) or isinstance(solver, Program)):
        raise UsageError(f"{solver!r} is not a solver: pass the function, without calling it")
    return solver


def as_spec(solver: AnySolver | None, task: Task) -> SolverSpec:
    """Load a solver, and set it to be built as the task builds its solvers."""
    loaded = as_solver(solver, task)
    return spec_of(task.adapt(loaded) if isinstance(loaded, Program) else loaded)


async def load_spec(solver: AnySolver | None, task: Task) -> SolverSpec:
    """Do as `as_spec` does, off the caller's loop unless the solver is a function."""
    if callable(solver or task.solver):
        return as_spec(solver, task)
    return await off_loop(lambda: as_spec(solver, task))


def python_problem(task: Task) -> Problem:
    """Return the problem of a task whose judge can face a stream."""
    if task.problem is None:
        raise UsageError(f"{task.name} has a judge program, and this needs a judge in Python")
    return task.problem
