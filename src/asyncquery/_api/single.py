"""Judges one interaction, or one for each connection."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from anyio.abc import AnyByteStream, ByteStream, ObjectStream

from .._core.errors import UsageError
from .._core.limits import MIB, Limits, settle
from .._core.log import Observer
from .._core.report import Report
from .._core.timing import Timing
from .._engine.interact import interact
from .._engine.links import StreamLink
from .._engine.server import judge_link, listening
from .._engine.solving import face_judge
from .._loading.problems import python_problem
from .._loading.solvers import load_solver
from .._programs.host import Host
from .arguments import (
    AnyProblem,
    AnySolver,
    allowance,
    as_case,
    as_problem,
    as_solver,
    check_not_async,
)


async def run(
    problem: AnyProblem,
    solver: AnySolver | AnyByteStream | None = None,
    case: Any = None,
    *,
    limits: Limits | None = None,
    observe: Observer | None = None,
) -> Report:
    """Judge one interaction. Faults of the solver or the judge are verdicts, and do not raise.

    solver: a function, a Program, a name or a path; or a stream with a solver at its far end.
    case: a Case, the path of a case file, or the hidden value itself.
    observe: is called with each Exchange.
    """
    check_not_async(observe, "observe")
    problem = as_problem(problem)
    case = as_case(case, problem)
    if isinstance(solver, (ByteStream, ObjectStream)):
        allowed = settle(limits, problem.limits)
        link = StreamLink(solver, allowed.wall)
        return await judge_link(python_problem(problem), case, link, allowed.judge_time, observe)
    solver = as_solver(solver, problem)
    with Host() as host:
        return await interact(
            problem, solver, case, await allowance(problem, limits), host, observe
        )


async def solve(
    solver: AnySolver, stream: AnyByteStream | str, *, observe: Observer | None = None
) -> Timing:
    """Run a solver until it ends, the judge sends its farewell, or the stream does.

    `stream` may be an address. A stream stays open. The solver's exceptions are raised as they are.
    """
    check_not_async(observe, "observe")
    loaded = load_solver(solver) if isinstance(solver, (str, os.PathLike)) else solver
    if not callable(loaded):
        raise UsageError(f"solve takes a coroutine solver, and {loaded} is not one")
    return await face_judge(loaded, stream, observe)


@asynccontextmanager
async def serve(
    problem: AnyProblem,
    address: str = "127.0.0.1:0",
    case: Any = None,
    *,
    on_report: Callable[[Report], object] | None = None,
    max_connections: int = 10_000,
    max_line: int = MIB,
    idle: float = 30.0,
) -> AsyncIterator[str]:
    """Judge every connection while the block runs. Yields the address that was bound.

    on_report: is called as each connection ends, and may be async.
    idle: the seconds that a client may take over a line.
    """
    judged = python_problem(as_problem(problem))
    case = as_case(case, judged)
    if not (max_connections > 0 and max_line > 0 and idle > 0):
        raise UsageError("the limits on connections, line length and idle time must be positive")
    judge_time = settle(None, judged.limits).judge_time

    async def attend(stream: AnyByteStream) -> None:
        link = StreamLink(stream, idle)
        report = await judge_link(judged, case, link, judge_time, max_line=max_line)
        if on_report and isinstance(pending := on_report(report), Awaitable):
            await pending
        await link.drain()

    async with listening(address, max_connections, attend) as bound:
        yield bound
