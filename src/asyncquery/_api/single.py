"""Judges one interaction, or one for each connection."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from anyio.abc import AnyByteStream, ByteStream, ObjectStream

from .._core.errors import UsageError
from .._core.interaction import Observer
from .._core.limits import MIB, Limits, settle
from .._core.report import Report
from .._core.timing import Timing
from .._engine.links import StreamLink
from .._engine.server import listening
from .._engine.solving import face_judge
from .._engine.stage import Entrant, Stage
from .._engine.stream_party import StreamEntrant
from .._evaluation.evaluation import Evaluation, call
from .._evaluation.plan import Listed, OwnTests
from .._evaluation.pools import core_count
from .._evaluation.presets import judge_one
from .._evaluation.verify import allowance
from .._evaluation.work import Setup
from .._loading.solvers import load_solver
from .._programs.host import Host
from .arguments import AnyProblem, AnySolver, as_entrant, as_task, python_problem
from .front_end import FRONT_END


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
    task, front_end = as_task(problem), FRONT_END.get()
    judges_all = case is None and task.has_fixed_cases
    plan = OwnTests() if judges_all else Listed([task.resolve(case)])
    allowed = await allowance(
        task, limits, front_end.workers(core_count() if front_end.owns_process else 1)
    )
    entrant: Entrant
    if isinstance(solver, (ByteStream, ObjectStream)):
        python_problem(task)
        entrant = StreamEntrant(StreamLink(solver), allowed.wall)
    else:
        entrant = as_entrant(solver, task)
    setup = Setup(task, [entrant], allowed, plan)
    evaluation = Evaluation(setup, front_end.workers(), observe=observe)
    return await judge_one(evaluation, len(task.tests) if judges_all else 1)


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
    task = as_task(problem)
    allowed, case = settle(None, python_problem(task).limits), task.resolve(case)
    if not (max_connections > 0 and max_line > 0 and idle > 0):
        raise UsageError("the limits on connections, line length and idle time must be positive")

    async def attend(stream: AnyByteStream) -> None:
        link = StreamLink(stream)
        entrant = StreamEntrant(link, idle, max_line)
        await call(on_report, await Stage(allowed, Host()).interact(task.judge, entrant, case))
        await link.drain()

    async with listening(address, max_connections, attend) as bound:
        yield bound
