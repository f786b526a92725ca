"""Runs a solver against a judge that is somewhere else."""

from __future__ import annotations

import os

from anyio.abc import AnyByteStream

from .._core.errors import UsageError
from .._core.interaction import Observer
from .._core.timing import Timing
from .._engine.solving import face_judge
from .._loading.solvers import load_solver
from .arguments import AnySolver


async def solve(
    solver: AnySolver, stream: AnyByteStream | str, *, observe: Observer | None = None
) -> Timing:
    """Run a solver until it ends, the judge sends its farewell, or the stream does.

    `stream` may be an address. A stream stays open. The solver's exceptions are raised as they are.
    """
    loaded = load_solver(solver) if isinstance(solver, (str, os.PathLike)) else solver
    if not callable(loaded):
        raise UsageError(f"solve takes a coroutine solver, and {loaded} is not one")
    return await face_judge(loaded, stream, observe)
