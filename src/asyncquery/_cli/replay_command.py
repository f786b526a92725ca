"""`asyncquery replay`: give a solver the replies that a transcript recorded."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from .._api.arguments import as_spec, as_task
from .._dialogue.transcript_judge import transcript_judge
from .._rules.case import Case
from .._rules.errors import UsageError
from .._rules.limits import Limits
from .._rules.transcripts import read_transcript
from .._views.text import safe
from . import flags
from .debugging import Debugging, judge_by_flags, shown_live
from .options import check_written, solver_from
from .process import Output
from .status import ACCEPTED, status_of

_DEBUGGING_TIME = 86_400  # a solver may sit at a breakpoint


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("transcript", metavar="TRANSCRIPT", help="an .interaction or .jsonl file")
    flags.solver(parser, "?")
    parser.add_argument("--show", action="store_true", help="show the dialogue as it happens")
    flags.debugging(parser, watch=False)
    flags.json(parser)
    flags.limits(parser)
    flags.programs(parser)


def main(options: Namespace) -> int:
    """Replay a transcript to the solver, or with none print its replies. Return the status."""
    output, exchanges = Output(options.json), read_transcript(Path(options.transcript))
    if options.solver is None and options.command is None:
        if options.gdb or options.stderr:
            raise UsageError("--gdb and --stderr need a solver: name one after the transcript")
        for line in (line for exchange in exchanges for line in exchange.reply):
            print(safe(line) if output.file.isatty() else line, file=output.file)
        output.file.flush()
        return ACCEPTED
    task = replace(as_task(transcript_judge), limits=Limits(wall=_DEBUGGING_TIME, time=10))
    solver = solver_from(options, options.solver, task)
    check_written(options, None, [as_spec(solver, task)], stderr=options.stderr)
    case, debugging = Case(value=exchanges), Debugging(options, solver)
    with debugging.observer(shown_live() if options.show else None) as observe:
        report = judge_by_flags(options, task, solver, case, observe)
    if report.accepted:
        report.message = "the solver keeps to the transcript"
    output.report(report, "replay")
    debugging.finish(report, output)
    return status_of([report.verdict])
