"""Serves `sample`, `play --as-judge` and --gdb, which run a program with no problem behind it."""

from __future__ import annotations

from .._core.case import Case
from .._core.interaction import Interaction, Observer
from .._core.limits import Limits, settle
from .._core.report import Report
from .._engine.stage import judge_case
from .._judges.paced_judge import PacedJudge
from .._loading.entrants import entrant_of
from .._programs.build import build
from .._programs.host import Host
from .._programs.launching import Built
from .._programs.program import Program


async def converse(
    judge: PacedJudge, program: Program, limits: Limits | None, observe: Observer | None
) -> Report:
    """Hold one dialogue between a program and a judge that has no problem behind it."""
    entrant = entrant_of(program)
    with Host(dedicated=True, runs_often=False) as host:
        settled = settle(limits, Limits())
        report = await judge_case(judge, entrant, Case(), settled, host, Interaction(observe))
    report.solver = entrant.name
    return report


async def build_alone(program: Program) -> Built:
    """Build a program for another tool to start. The cache keeps it while the result lives.

    Raises Fault for a compile error.
    """
    with Host(dedicated=True) as host:
        return await build(program, host, often=False)
