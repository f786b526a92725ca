"""Joins any kind of judge to any kind of solver, for one case."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._core.case import Case
from .._core.errors import Abort, Fault, Verdict
from .._core.limits import Allowance
from .._core.log import Log, Observer
from .._core.peer import LineBuffer, Peer
from .._core.problem import Problem
from .._core.referee import referee
from .._core.report import Report
from .._programs.host import Host
from .._programs.program import Program
from .deadline import Deadline
from .local import LocalPeer, LocalSolver
from .measures import add_measures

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
    try:
        ready = await _prepare(solver, case, log, host) if isinstance(solver, Program) else solver
        if not isinstance(problem, Problem):
            from .foreign import Trial

            report = await Trial(problem, ready, limits, log, host).judge(case)
        elif callable(ready):
            report = await _with_coroutine(problem, ready, case, limits, log, host)
        else:
            report = await _with_program(problem, ready, case, limits, log, host)
    except Fault as fault:
        report = log.report(fault)
    except Abort as abort:
        raise abort.error from None
    return report._about(case)


async def _prepare(program: Program, case: Case, log: Log, host: Host) -> Built:
    from .._programs.build import build

    built = await build(program, host)
    log.warnings += filter(None, [built.warning])
    secret = getattr(case.value, "input", case.file)
    if built.readable is not None and secret is not None:
        from .._programs.sandbox import check_hidden

        check_hidden(Path(secret), built.readable)
    return built


def _set_up(problem: Problem, case: Case, log: Log) -> Any:
    hidden = problem._hidden(case)
    log.lap()
    log.began = log.mark
    return hidden


async def judge_peer(problem: Problem, case: Case, peer: Peer, log: Log, seconds: float) -> Report:
    """For a peer that keeps its own time."""
    deadline = Deadline(log, seconds)
    with deadline.scope:
        hidden = _set_up(problem, case, log)
        return await deadline.watch(referee(problem._judge, hidden, problem._farewell, peer, log))
    return _judge_hung(log, seconds)


def _judge_hung(log: Log, seconds: float) -> Report:
    log.judge += log.lap()
    log.close_exchange()
    return log.report(Fault(Verdict.JE, f"{log.progress()}: the judge took over {seconds:g} s"))


async def _with_coroutine(
    problem: Problem, solver: Solver, case: Case, limits: Allowance, log: Log, host: Host
) -> Report:
    hidden = _set_up(problem, case, log)
    deadline = Deadline(log, limits.judge_time, host)
    with deadline.scope:
        async with LocalSolver(solver, log, limits, host, deadline) as local:
            peer = LocalPeer(local)
            return await deadline.watch(
                referee(problem._judge, hidden, problem._farewell, peer, log)
            )
    return _judge_hung(log, limits.judge_time)


async def _with_program(
    problem: Problem, built: Built, case: Case, limits: Allowance, log: Log, host: Host
) -> Report:
    from .._programs.launching import start
    from .._programs.running import Watch
    from .program_peer import ProgramPeer

    incoming = LineBuffer()
    with (
        host.workspace(built) as workspace,
        Watch(host) as watch,
        start(built, workspace, watch, incoming.feed, limits) as solver,
    ):
        peer = ProgramPeer(solver, incoming, log)
        report = await judge_peer(problem, case, peer, log, limits.judge_time)
        if not report.accepted and solver.status is None:
            solver.review()
    if host.placement:
        host.placement.finish(solver.round_trips)
    return add_measures(report, [solver])
