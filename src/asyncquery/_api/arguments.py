"""Converts what the entry points accept, once, to the engine's tasks and entrants."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, TypeAlias

import anyio.to_thread

from .._core.case import Case
from .._core.errors import UsageError
from .._core.problem import Problem
from .._engine.stage import Entrant
from .._loading.entrants import entrant_of
from .._loading.problems import load_problem
from .._loading.solvers import load_solver
from .._programs.admission import admission
from .._programs.program import Program
from .._tasks.interactor import Interactor, task_of
from .._tasks.task import Task
from .front_end import FRONT_END

if TYPE_CHECKING:
    from .._protocol.speaker import Solver

AnyProblem: TypeAlias = Problem | Interactor | str | os.PathLike[str]
AnySolver: TypeAlias = "Solver | Program | str | os.PathLike[str]"


def as_problem(problem: AnyProblem) -> Problem | Interactor:
    """Load a problem if it is given by name or path, and refuse what is not a problem."""
    if isinstance(problem, (str, os.PathLike)):
        return load_problem(problem)
    if not isinstance(problem, (Problem, Interactor)):
        raise UsageError(f"{problem!r:.80} is not a problem: put @problem(...) on the judge")
    return problem


def as_task(problem: AnyProblem, tests: str | os.PathLike[str] | None = None) -> Task:
    """Load and convert a problem. `tests` is a folder or a pattern of case files to judge it on."""
    if not isinstance(tests, (str, os.PathLike, type(None))):
        raise UsageError(f"tests is a folder, or a pattern such as 'data/*.in', not {tests!r:.80}")
    task = task_of(as_problem(problem))
    if tests is None:
        return task
    from .._tasks.test_files import with_tests

    return with_tests(task, os.fspath(tests))


async def load_task(problem: AnyProblem, tests: str | os.PathLike[str] | None = None) -> Task:
    """Do as `as_task` does, without keeping the caller's loop waiting while files are read."""
    await admission().pace()
    is_in_memory = isinstance(problem, (Problem, Interactor)) and tests is None
    if is_in_memory or FRONT_END.get().owns_process:
        return as_task(problem, tests)
    return await anyio.to_thread.run_sync(as_task, problem, tests)


async def resolve_case(task: Task, case: object) -> Case:
    """Check a case, off the caller's loop if that means reading a file."""
    is_file = isinstance(case, (str, os.PathLike)) or (isinstance(case, Case) and case.file)
    if is_file and not FRONT_END.get().owns_process:
        return await anyio.to_thread.run_sync(task.resolve, case)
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


def as_entrant(solver: AnySolver | None, task: Task) -> Entrant:
    """Load a solver, and set it to be built as the task builds its solvers."""
    loaded = as_solver(solver, task)
    return entrant_of(task.adapt(loaded) if isinstance(loaded, Program) else loaded)


async def load_entrant(solver: AnySolver | None, task: Task) -> Entrant:
    """Do as `as_entrant` does, off the caller's loop unless the solver is a function."""
    if callable(solver or task.solver) or FRONT_END.get().owns_process:
        return as_entrant(solver, task)
    return await anyio.to_thread.run_sync(as_entrant, solver, task)


def python_problem(task: Task) -> Problem:
    """Return the problem of a task whose judge can face a stream."""
    if task.cases.editable is None:
        raise UsageError(f"{task.name} has a judge program, and this needs a judge in Python")
    return task.cases.editable
