"""Judges every connection to a socket."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from anyio.abc import AnyByteStream

from .._core.errors import UsageError
from .._core.limits import MIB, settle
from .._core.report import Report
from .._engine.links import StreamLink
from .._engine.server import listening
from .._engine.stage import Stage
from .._engine.stream_party import StreamEntrant
from .._evaluation.evaluation import call
from .._programs.host import Host
from .arguments import AnyProblem, as_task, python_problem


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
