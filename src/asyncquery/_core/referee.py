"""Runs a judge against a peer, and turns the first fault into the report."""

from __future__ import annotations

from collections.abc import Awaitable
from typing import Any, Callable

from .._protocol.shapes import format_line, quote
from .errors import Fault, Verdict, crash, is_shortage
from .log import Log
from .peer import Peer
from .report import Report
from .wire import Rejection, Wire

Judge = Callable[[Wire, Any], Awaitable[Any]]


async def referee(
    judge: Judge, hidden: Any, farewell: int | str | None, peer: Peer, log: Log
) -> Report:
    wire = Wire(peer, log)
    fault = score = None
    try:
        try:
            score = _checked_score(await judge(wire, hidden))
        finally:
            wire._check_awaited()
        await wire._expect_end()
    except Rejection as rejection:
        # The farewell takes the place of a reply, so a wrong final answer gets none.
        if farewell is not None and (log.is_query or rejection.verdict is not Verdict.WA):
            wire._send(format_line((farewell,)))
        place = f"query {log.queries:,}" if log.is_query else log.progress()
        line = "" if log.line is None else f", {quote(log.line)}"
        fault = Fault(rejection.verdict, f"{place}{line}: {rejection.message}")
    except Fault as failure:
        fault = Fault(failure.verdict, f"{log.progress()}: {failure.message}", failure.detail)
    except (Exception, SystemExit) as error:
        if is_shortage(error):
            raise
        fault = crash(Verdict.JE, "the judge", error)
        if hidden is None and "NoneType" in fault.message:
            fault.message += "; the generator returned None"
    log.judge += log.lap()
    log.close_exchange()
    wire._note_margin()
    if fault is None:
        return log.report(None, score)
    await peer.hang_up()
    return log.report(fault)


def _checked_score(score: Any) -> float | None:
    if score is None:
        return None
    if isinstance(score, bool) or not hasattr(score, "__float__") or not abs(score) < 1e300:
        raise TypeError(f"a judge returns a score or nothing, not {score!r}; reject with require()")
    return score if isinstance(score, int) else float(score)
