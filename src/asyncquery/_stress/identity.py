"""Names and fingerprints of problems and solvers, to tell one campaign from another."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .._core.problem import Problem
from .._loading.solvers import FileSolver
from .._programs.build import files_of
from .._programs.cache import fingerprint
from .._programs.program import Program
from .._programs.sources import with_dependencies
from .work import Setup


def solver_name(solver: object) -> str:
    if isinstance(solver, (Program, FileSolver)):
        return str(solver)
    module = str(getattr(solver, "__module__", ""))
    if module.startswith("asyncquery.solvers."):
        return module.split(".")[2].replace("_", "-")
    return str(getattr(solver, "__name__", type(solver).__name__))


def source_files(part: object) -> list[Path]:
    """The user's files that a problem or a solver is made of, tests aside."""
    if isinstance(part, Program):
        return files_of(part)
    if isinstance(part, FileSolver):
        return with_dependencies([part.path])
    if isinstance(part, Problem):
        return with_dependencies([part._origin[0]]) if isinstance(part._origin, tuple) else []
    programs = [getattr(part, name, None) for name in ("_judge", "_checker", "_generator")]
    return [path for program in programs if program for path in files_of(program)]


def identity(setup: Setup) -> dict[str, Any]:
    (solver,) = setup.solvers
    return {
        "problem": setup.problem.name,
        "solver": solver_name(solver),
        "code": fingerprint([], source_files(setup.problem) + source_files(solver)),
        "limits": {"time": setup.limits.time, "memory": setup.limits.memory},
    }
