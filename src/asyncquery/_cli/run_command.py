"""`asyncquery run`"""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path

from .._api.arguments import as_task
from .._api.single import run
from .._core.errors import UsageError
from .._core.interaction import Observer
from .._core.report import Exchange
from .._core.transcripts import TranscriptWriter
from .cases import case_from
from .options import limits_from, problem_from, solver_from
from .process import Output, until_signal
from .status import INTERRUPTED, status_of


def main(options: Namespace) -> int:
    output, problem = Output(options.json), problem_from(options)
    solver, case = solver_from(options, options.solver, problem), case_from(options)
    task, path, limits = as_task(problem, options.tests), options.transcript, limits_from(options)
    if path and case is None and task.has_fixed_cases and len(task.tests) > 1:
        raise UsageError(f"a transcript is of one test: add --case {task.tests[0].name}")
    with TranscriptWriter(Path(path)) if path else nullcontext() as transcript:
        observe = shown_live(options, transcript)
        report = until_signal(
            lambda: run(problem, solver, case, limits=limits, observe=observe, tests=options.tests),
            shows_prints=True,
        ).result
        if report is None:
            return INTERRUPTED
        if transcript is not None:
            transcript.finish(report)
    output.report(report, problem.name)
    return status_of([report.verdict])


def shown_live(options: Namespace, also: Observer | None = None) -> Observer | None:
    """Return an observer that shows the dialogue, if --show asks for that."""
    if not options.show:
        return also
    from .._views.reports import exchange_view
    from .._views.terminal import console, show

    terminal = console(sys.stderr)

    def observe(exchange: Exchange) -> None:
        show([exchange_view(exchange)], terminal)
        if also is not None:
            also(exchange)

    return observe
