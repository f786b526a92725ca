from __future__ import annotations

from argparse import Namespace
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from .._api.arguments import allowance, as_case
from .._core.case import Case
from .._core.errors import UsageError, counted
from .._core.problem import Problem
from .._core.report import Report
from .._core.transcripts import TranscriptWriter
from .._engine.interactor import Interactor
from .._stress.plan import ENDLESS, PackageTests
from .._stress.pools import core_count
from .._stress.work import Setup
from .cases import case_from
from .judging import announce, judge_in_turn, shown_live
from .options import limits_from, placing_from, problem_from, solver_from
from .process import Output, until_signal
from .status import INTERRUPTED, status_of


def main(options: Namespace) -> int:
    output, problem = Output(options.json), problem_from(options)
    solver, cases = solver_from(options, options.solver, problem), _cases(options, problem)
    reports: list[Report] = []

    async def judge() -> None:
        placing = replace(placing_from(options), jobs=core_count())
        setup = Setup(problem, [solver], await allowance(problem, limits_from(options), placing))
        path = options.transcript
        with TranscriptWriter(Path(path)) if path else nullcontext() as transcript:
            observe = shown_live(options, transcript)
            await judge_in_turn(options, setup, cases, observe, reports.append)
            if transcript is not None:
                transcript.finish(reports[-1])

    if until_signal(judge):
        return INTERRUPTED
    report = reports[-1]
    if len(cases) > 1 and report.accepted:
        from .._packages.grading import package_score

        report = max(reports, key=lambda each: each.cpu_time or each.timing.solver)
        report.message = f"accepted on all {counted(len(cases), 'test')}; this was the slowest"
        report.score = package_score(problem, reports)
    announce(output, report, problem.name)
    return status_of([report.verdict])


def _cases(options: Namespace, problem: Problem | Interactor) -> list[Case]:
    """A package with no case named is judged on all of its tests."""
    case = case_from(options)
    if isinstance(problem, Problem) or not problem._tests or case != Case() or problem.generator:
        return [as_case(case, problem)]
    cases = list(PackageTests().cases(range(ENDLESS), problem))
    if options.transcript and len(cases) > 1:
        raise UsageError(f"a transcript is of one test: add --case {cases[0].file}")
    return cases
