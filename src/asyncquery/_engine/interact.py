"""Joins any kind of judge to any kind of solver, for one case."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core.case import Case
from .._core.errors import Abort, Fault
from .._core.limits import Allowance
from .._core.log import Log, Observer
from .._core.problem import Problem
from .._core.referee import referee
from .._core.report import Report
from .._programs.host import Host
from .._programs.program import Program
from .deadline import Deadline
from .judging import judge_hung, set_up
from .local import LocalPeer, LocalSolver

if TYPE_CHECKING:
    from .._programs.launching import Built
    from .._protocol.speaker import Solver
    from .interactor import Interactor


async def interact(
    problem: Problem | Interactor,
    solver: Solver | Program,
    case: Case,
    limits: Allowance,
    host: Host,
    observe: Observer | None = None,
) -> Report:
    """`case` is already resolved."""
    log = Log(observe)
    ready: Solver | Built
    try:
        if isinstance(solver, Program):
            from . import program_run

            ready = await program_run.prepare(solver, case, log, host)
        else:
            ready = solver
        if not isinstance(problem, Problem):
            from .foreign import Trial

            report = await Trial(problem, ready, limits, log, host).judge(case)
        elif callable(ready):
            report = await _judge_coroutine(problem, ready, case, limits, log, host)
        else:
            report = await program_run.judge_program(problem, ready, case, limits, log, host)
    except Fault as fault:
        report = log.report(fault)
    except Abort as abort:
        raise abort.error from None
    return report._about(case)


async def _judge_coroutine(
    problem: Problem, solver: Solver, case: Case, limits: Allowance, log: Log, host: Host
) -> Report:
    hidden = set_up(problem, case, log)
    deadline = Deadline(log, limits.judge_time, host)
    with deadline.scope:
        async with LocalSolver(solver, log, limits, host, deadline) as local:
            peer = LocalPeer(local)
            return await deadline.watch(
                referee(problem._judge, hidden, problem._farewell, peer, log)
            )
    return judge_hung(log, limits.judge_time)
