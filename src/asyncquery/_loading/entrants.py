"""Converts a solver of any kind to the form in which the engine starts it."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from .._engine.coroutine_party import CoroutineEntrant
from .._engine.stage import Entrant
from .._programs.program import Program
from .._programs.sources import with_dependencies
from .solvers import FileSolver

if TYPE_CHECKING:
    from .._protocol.speaker import Solver


@dataclass
class FileEntrant(CoroutineEntrant):
    """A coroutine solver whose file can be run again, to give it fresh globals."""

    function: FileSolver
    is_a_file = True

    def for_run(self, run: int) -> Solver:
        return self.afresh().function if run else self.function

    def afresh(self) -> FileEntrant:
        return replace(self, function=FileSolver(self.function.path, self.function.name))

    def files(self) -> list[Path]:
        return with_dependencies([self.function.path])

    def identity(self) -> object:
        return self.function.name


def entrant_of(solver: Solver | Program) -> Entrant:
    """Wrap a solver in the entrant of its kind, with a name for reports."""
    if isinstance(solver, Program):
        from .._engine.process_party import ProgramEntrant

        return ProgramEntrant(solver, str(solver))
    if isinstance(solver, FileSolver):
        return FileEntrant(solver, str(solver))
    function = solver if inspect.isroutine(solver) else type(solver)
    if (function.__module__ or "").startswith("asyncquery.solvers."):
        name = function.__module__.split(".")[2].replace("_", "-")
        return CoroutineEntrant(solver, name, can_hang_us=False)
    return CoroutineEntrant(solver, function.__name__)
