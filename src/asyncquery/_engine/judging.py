"""Runs a Python judge on its case, within the judge's own time limit."""

from __future__ import annotations

from typing import Any

from .._core.case import Case
from .._core.errors import Fault, Verdict
from .._core.log import Log
from .._core.peer import Peer
from .._core.problem import Problem
from .._core.referee import referee
from .._core.report import Report
from .deadline import Deadline


async def judge_peer(problem: Problem, case: Case, peer: Peer, log: Log, seconds: float) -> Report:
    """For a peer that keeps its own time."""
    deadline = Deadline(log, seconds)
    with deadline.scope:
        hidden = set_up(problem, case, log)
        return await deadline.watch(referee(problem._judge, hidden, problem._farewell, peer, log))
    return judge_hung(log, seconds)


def set_up(problem: Problem, case: Case, log: Log) -> Any:
    hidden = problem._hidden(case)
    log.lap()
    log.began = log.mark
    return hidden


def judge_hung(log: Log, seconds: float) -> Report:
    log.judge += log.lap()
    log.close_exchange()
    return log.report(Fault(Verdict.JE, f"{log.progress()}: the judge took over {seconds:g} s"))
