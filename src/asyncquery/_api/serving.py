"""Judges every connection to a socket."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from math import ceil
from typing import Any

from .._dialogue.judging import judge_case
from .._dialogue.links import LinkSpec, OneRunOnly
from .._dialogue.server import SocketLink, listening
from .._rules.checking import check_callbacks, check_positive
from .._rules.errors import Fault, Verdict
from .._rules.interaction import report_of
from .._rules.limits import MIB, settle
from .._rules.report import Report
from .._runs.evaluation import call
from .arguments import AnyProblem, load_task, python_problem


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
    """Judge every connection while the block runs, and yield the address that was bound.

    Args:
        problem: A problem whose judge is in Python, or its name or path.
        address: `HOST:PORT` or `unix:PATH`. Port 0 takes a free one.
        case: What every client is judged on: a Case, a case file's path, or the hidden value.
        on_report: Is called with each connection's Report, and may be async.
        max_connections: How many are judged at once. Later ones wait for their turn.
        max_line: The bytes that a client's line may have.
        idle: The seconds that a client may take over a line. Blank lines do not count as lines.

    Raises:
        UsageError: An argument is wrong, or the address cannot be listened on.
    """
    check_positive("the idle time", idle, "seconds")
    check_positive("max_connections", max_connections)
    check_positive("max_line", max_line)
    check_callbacks(on_report=on_report)
    most, longest = (ceil(min(x, sys.maxsize)) for x in (max_connections, max_line))
    task = await load_task(problem)
    allowed, case = settle(None, python_problem(task).limits), task.resolve(case)

    async def attend(link: SocketLink) -> None:
        spec = LinkSpec(link, idle, longest)
        try:
            report = await judge_case(task.judge, spec, case, allowed, link.host)
        except OneRunOnly as error:  # it may depend on what this client said, so others go on
            report = report_of(Fault(Verdict.JE, str(error)), case)
        await call(on_report, report)

    async with listening(address, most, attend) as bound:
        yield bound
