"""`asyncquery run`: judge a solver on one case, or on all of a problem's tests."""

from __future__ import annotations

from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path

from .._api.arguments import as_task
from .._core.case import Case
from .._core.errors import UsageError
from .._core.transcripts import TranscriptWriter
from .case_options import case_from
from .debugging import Debugging, judge_case, shown_live
from .options import problem_from, solver_from
from .process import Output
from .status import INTERRUPTED, status_of


def main(options: Namespace) -> int:
    """Judge the solver, print its report, and return the exit status."""
    output, problem = Output(options.json), problem_from(options)
    solver, case = solver_from(options, options.solver, problem), case_from(options)
    graded, path = as_task(problem, options.tests).graded(), options.transcript
    has_many_tests = case is None and graded.has_fixed_cases and len(graded.tests) > 1
    if path and has_many_tests:
        raise UsageError(f"a transcript is of one test: add --case {graded.tests[0].name}")
    debugging, shown = Debugging(options, solver, problem), shown_live() if options.show else None
    with TranscriptWriter(Path(path)) if path else nullcontext() as transcript:
        observe = shown if has_many_tests else debugging.observer(shown, transcript)
        report = judge_case(options, problem, solver, case, observe)
        if report is None:
            return INTERRUPTED
        if transcript is not None:
            transcript.finish(report)
    output.report(report, problem.name)
    if has_many_tests:
        generated = Case(report.size, report.seed, report.family)
        debugging.examine(Path(report.test) if report.test else generated, report, output)
    else:
        debugging.finish(report, output)
    return status_of([report.verdict])
