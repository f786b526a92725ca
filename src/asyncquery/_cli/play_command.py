"""`asyncquery play`: let a person be the solver, or the judge."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from .._api.arguments import as_task, python_problem
from .._api.edit_loop import converse
from .._rules.case import Case
from .._rules.errors import UsageError
from .._rules.report import Exchange, Report
from .._rules.transcripts import TranscriptWriter
from .._views.reports import outcome_view, report_view
from .._views.text import safe
from . import flags
from .debugging import program_from, shown_live
from .judge_command import judge_link
from .options import case_from
from .people import END_OF_INPUT, PersonAsJudge, PersonAsSolver
from .process import Output, complete
from .status import status_of

_COMFORTABLE_SIZE = 5


def add_arguments(parser: ArgumentParser) -> None:
    flags.problem(parser, "?")
    parser.add_argument(
        "--as-judge", metavar="SOLVER", help="answer this solver's queries yourself"
    )
    flags.programs(parser)
    flags.case(parser)
    parser.add_argument("--transcript", metavar="FILE", help="save the dialogue")


def main(options: Namespace) -> int:
    """Play one dialogue with the person on the chosen side, and return the exit status."""
    if (options.problem is None) == (options.as_judge is None):
        raise UsageError("name either a PROBLEM to solve, or a solver to answer with --as-judge")
    play = _as_solver if options.as_judge is None else _as_judge
    return status_of([play(options, Output(False)).verdict])


def _transcript(options: Namespace) -> AbstractContextManager[TranscriptWriter | None]:
    return TranscriptWriter(Path(options.transcript)) if options.transcript else nullcontext()


def _as_solver(options: Namespace, output: Output) -> Report:
    task, case = as_task(options.problem), case_from(options) or Case()
    problem = python_problem(task)
    if case.file is None and case.size is None:
        case.size = max(problem.sizes[0], min(problem.sizes[1], _COMFORTABLE_SIZE))
    case = task.resolve(case)
    print(f"You are the solver of {safe(problem.name)}. {END_OF_INPUT} gives up.", file=sys.stderr)
    with _transcript(options) as saved:
        report = judge_link(problem, case, PersonAsSolver(output.file), saved)
        if saved is not None:
            saved.finish(report)
    report.recent = ()
    output.show(report_view(report, problem.name, brief=True))
    return report


def _as_judge(options: Namespace, output: Output) -> Report:
    if case_from(options) is not None:
        raise UsageError("with --as-judge the case is yours to make up, so no flag names one")
    program, judge = program_from(options, options.as_judge), PersonAsJudge(output.file)
    show = shown_live(output.file)
    roles = "You are the judge (<) of {} (>). {} ends its input."
    print(roles.format(safe(program), END_OF_INPUT), file=sys.stderr)
    with _transcript(options) as saved:

        def observe(exchange: Exchange) -> None:
            if not (exchange.reply and judge.is_echoed):
                show(exchange)
            if saved is not None:
                saved(exchange)

        report = complete(lambda: converse(judge, program, None, observe))
        if saved is not None:
            saved.finish(report)
    output.show(outcome_view(report))
    return report
