"""Converts a solver of any kind to the form in which the engine starts it."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from .._building.program import Program
from .._building.sources import with_dependencies
from .._dialogue.coroutine_run import CoroutineSpec
from .._dialogue.judging import SolverSpec
from .solvers import FileSolver

if TYPE_CHECKING:
    from .._protocol.speaker import Solver


@dataclass
class FileSpec(CoroutineSpec):
    """A coroutine solver whose file can be run again, to give it fresh globals."""

    function: FileSolver
    is_a_file = True

    def for_run(self, run: int) -> Solver:
        return self.afresh().function if run else self.function

    def afresh(self) -> FileSpec:
        return replace(self, function=FileSolver(self.function.path, self.function.name))

    def files(self) -> list[Path]:
        return with_dependencies([self.function.path])

    def identity(self) -> object:
        return self.function.name


def spec_of(solver: Solver | Program) -> SolverSpec:
    """Wrap a solver in the solver of its kind, with a name for reports."""
    if isinstance(solver, Program):
        from .._dialogue.program_run import ProgramSpec

        return ProgramSpec(solver, str(solver))
    if isinstance(solver, FileSolver):
        return FileSpec(solver, str(solver))
    function = solver if inspect.isroutine(solver) else type(solver)
    if (function.__module__ or "").startswith("asyncquery.solvers."):
        name = function.__module__.split(".")[2].replace("_", "-")
        return CoroutineSpec(solver, name, can_hang_us=False)
    return CoroutineSpec(solver, function.__name__)
