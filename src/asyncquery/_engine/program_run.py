"""One run of a solver program, from its build to its report."""

from __future__ import annotations

from pathlib import Path

from .._core.case import Case
from .._core.limits import Allowance
from .._core.log import Log
from .._core.peer import LineBuffer
from .._core.problem import Problem
from .._core.report import Report
from .._programs.build import build
from .._programs.host import Host
from .._programs.launching import Built, start
from .._programs.program import Program
from .._programs.running import Watch
from .._programs.warming import note_run
from .judging import judge_peer
from .measures import add_measures
from .program_peer import ProgramPeer


async def prepare(program: Program, case: Case, log: Log, host: Host) -> Built:
    built = await build(program, host)
    await note_run(built, host)
    if built.warning:
        log.warnings.append(built.warning)
    return built


async def judge_program(
    problem: Problem, built: Built, case: Case, limits: Allowance, log: Log, host: Host
) -> Report:
    incoming = LineBuffer()
    hidden = [Path(case.file)] if case.file else []
    with (
        host.workspace(built) as workspace,
        Watch(host) as watch,
        start(built, workspace, watch, incoming.feed, limits, hidden=hidden) as solver,
    ):
        peer = ProgramPeer(solver, incoming, log)
        report = await judge_peer(problem, case, peer, log, limits.judge_time)
        if not report.accepted and solver.status is None:
            solver.review()
    return add_measures(report, [solver])
