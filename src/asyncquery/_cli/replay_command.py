from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from .._core.case import Case
from .._core.limits import Limits, settle
from .._core.report import Report
from .._core.transcripts import read_transcript
from .._engine.replay import passes_of, transcript_judge
from .._stress.work import Setup
from .._views.text import safe
from .judging import announce, judge_in_turn, shown_live
from .options import limits_from, solver_from
from .process import Output, until_signal
from .status import ACCEPTED, INTERRUPTED, status_of

_DEBUGGING_TIME = 86_400  # a solver may sit at a breakpoint


def main(options: Namespace) -> int:
    output, exchanges = Output(options.json), read_transcript(Path(options.transcript))
    passes = passes_of(exchanges)
    if options.solver is None and options.command is None:
        for line in (line for exchange in exchanges for line in exchange.reply):
            print(safe(line) if output.file.isatty() else line, file=output.file)
        output.file.flush()
        return ACCEPTED
    limits = settle(limits_from(options), Limits(wall=_DEBUGGING_TIME, time=10))
    setup = Setup(
        transcript_judge, [solver_from(options, options.solver, transcript_judge)], limits
    )
    cases = [Case(value=each) for each in passes]
    reports: list[Report] = []
    if until_signal(
        lambda: judge_in_turn(options, setup, cases, shown_live(options), reports.append)
    ):
        return INTERRUPTED
    if reports[-1].accepted:
        reports[-1].message = "the solver keeps to the transcript"
    announce(output, reports[-1], "replay")
    return status_of([reports[-1].verdict])
