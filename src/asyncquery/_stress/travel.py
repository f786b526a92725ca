"""Pickles a setup for another process, which loads named problems and files for itself."""

from __future__ import annotations

import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._core.errors import UsageError
from .._core.problem import Problem
from .._loading.problems import load_problem, load_problem_file
from .work import Setup


def pack(setup: Setup, pickler: Any = None) -> bytes:
    problem: Any = setup.problem
    solvers: list[Any] = list(setup.solvers)
    if isinstance(problem, Problem) and problem._origin is not None:
        solvers = [None if solver is problem.solver else solver for solver in solvers]
        problem = problem._origin
    try:
        # Functions of the caller's own script or closures can only travel by value.
        import cloudpickle

        return bytes(
            (pickler or cloudpickle.dumps)(replace(setup, problem=problem, solvers=solvers))
        )
    except Exception as error:
        raise UsageError(
            f"the problem and the solver must be sent to other processes, and cannot be: {error}; "
            "pass them as files, or use jobs=1"
        ) from None


def unpack(data: bytes) -> Setup:
    setup = pickle.loads(data)
    if isinstance(setup.problem, str):
        setup.problem = load_problem(setup.problem)
    elif isinstance(setup.problem, tuple):
        path, name = setup.problem
        setup.problem = load_problem_file(Path(path), name)
    setup.solvers = [solver or setup.problem.solver for solver in setup.solvers]
    return setup  # type: ignore[no-any-return]
