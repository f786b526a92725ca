"""Serves the flags that do more with a dialogue than judge it: --show, --stderr and --gdb."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING

from .._api.arguments import as_spec, as_task
from .._building.program import Program
from .._dialogue.transcript_judge import transcript_judge
from .._problems.task import Task
from .._rules.errors import UsageError, Verdict
from .._rules.interaction import Observer
from .._rules.report import Exchange, Report
from .._rules.textfiles import Draft
from .._runs.one_solver import judge_solver
from .._runs.pools import Workers
from .options import as_process, confined, limits_from, solver_from, workers_from
from .process import Output, complete, print_safely, warn

if TYPE_CHECKING:
    from .._protocol.speaker import Solver


class Debugging:
    """Serves --stderr and --gdb for one command. Make it first, so that it can refuse early."""

    def __init__(
        self, options: Namespace, solver: Solver | Program, task: Task | None = None
    ) -> None:
        self._options = options
        self._solver = solver
        self._task = task
        self._dialogue: list[Exchange] = []
        self._for_gdb: Program | None = None
        self._stderr = None if options.stderr is None else Path(options.stderr)
        if options.gdb:
            from .gdb import check_debuggable, check_judge

            if options.json:
                raise UsageError("--gdb is for a person at a terminal: leave out --json")
            if task is not None and isinstance(solver, Program):
                check_judge(task.judge, as_spec(solver, task))
                solver = task.adapt(solver)
            self._for_gdb = check_debuggable(solver)

    @contextmanager
    def observer(self, *others: Observer | None) -> Iterator[Observer | None]:
        """Give one observer that does our work and that of the others, if there is any."""
        observers = [each for each in others if each is not None]

        def observe(exchange: Exchange) -> None:
            for each in observers:
                each(exchange)
            if stderr is not None and exchange.stderr:
                stderr.write(exchange.stderr)
            if self._for_gdb is not None:
                self._dialogue.append(Exchange(None, None, exchange.reply, run=exchange.run))

        with Draft(self._stderr, is_log=True) if self._stderr else nullcontext() as stderr:
            yield observe if observers or stderr or self._for_gdb else None

    def finish(self, report: Report, output: Output, case: object = None) -> None:
        """Open the case that was observed in gdb, if that was asked for."""
        if self._for_gdb is not None and report.verdict is not Verdict.CE:
            from .gdb import feed_of, open_in_gdb

            feed = feed_of(report, self._dialogue, self._task, case)
            open_in_gdb(self._for_gdb, report, feed, output.file)

    def examine(self, case: object, found: Report | None, output: Output) -> None:
        """Run one case of many again, this time to observe it, and then call `finish`.

        With no report to examine, the file of --stderr is left empty.
        """
        with self.observer() as observe:
            if not (self._task and observe and found) or found.verdict is Verdict.CE:
                return
            report = judge_by_flags(self._options, self._task, self._solver, case, observe)
        if report.verdict is not found.verdict:
            warn(f"the case was run again to be recorded, and this time it got {report.verdict}")
        self.finish(report, output, case)


def judge_by_flags(
    options: Namespace, task: Task, solver: Solver | Program, case: object, observe: Observer | None
) -> Report:
    """Judge as `run` does, on this machine, and pass on what the solver prints."""
    spec, resolved = as_spec(solver, task), None if case is None else task.resolve(case)
    workers = Workers(workers_from(options).jobs, owns_process=True, on_print=print_safely)
    limits = limits_from(options)
    return complete(lambda: judge_solver(task, spec, resolved, limits, workers, observe))


def shown_live(stream: IO[str] | None = None) -> Observer:
    """Return an observer that shows each exchange as it happens, on stderr by default."""
    from .._views.reports import exchange_view
    from .._views.terminal import console, show

    terminal, last_run = console(stream or sys.stderr), 0

    def observe(exchange: Exchange) -> None:
        nonlocal last_run
        show([exchange_view(exchange, last_run)], terminal)
        last_run = exchange.run

    return observe


def program_from(options: Namespace, name: str | None) -> Program:
    """Return the solver of a command that has no problem, always as a process of its own."""
    return confined(as_process(solver_from(options, name, as_task(transcript_judge))), options)
