"""Serves `sample`, `play --as-judge` and --gdb, which run a program with no problem behind it."""

from __future__ import annotations

from .._building.build import build
from .._building.program import Program
from .._dialogue.judging import judge_case
from .._dialogue.paced_judges import PacedJudge
from .._problems.specs import spec_of
from .._process.host import Host
from .._process.launching import Built
from .._rules.case import Case
from .._rules.interaction import Interaction, Observer
from .._rules.limits import Limits, settle
from .._rules.report import Report


async def converse(
    judge: PacedJudge, program: Program, limits: Limits | None, observe: Observer | None
) -> Report:
    """Hold one dialogue between a program and a judge that has no problem behind it."""
    spec = spec_of(program)
    with Host(dedicated=True, runs_often=False) as host:
        settled = settle(limits, Limits())
        report = await judge_case(judge, spec, Case(), settled, host, Interaction(observe))
    report.solver = spec.name
    return report


async def build_alone(program: Program) -> Built:
    """Build a program for another tool to start. The cache keeps it while the result lives.

    Raises Fault for a compile error.
    """
    with Host(dedicated=True) as host:
        return await build(program, host, runs_often=False)
