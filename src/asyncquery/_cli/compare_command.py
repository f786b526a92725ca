from __future__ import annotations

import sys
from argparse import Namespace
from pathlib import Path

from .._api.arguments import allowance
from .._core.errors import UsageError
from .._loading.folders import solvers_in
from .._stress.compare import compare_solvers
from .._stress.scope import COMPARED, Scope
from .._stress.summary import Summary
from .._stress.work import Setup
from .._views.progress import progress
from .._views.text import safe
from .options import limits_from, placing_from, problem_from, solver_from
from .process import Output, until_signal
from .status import INTERRUPTED, status_of


def main(options: Namespace) -> int:
    output, problem, placing = Output(options.json), problem_from(options), placing_from(options)
    names = [name for given in options.solver for name in solvers_in(given, _left_out)]
    command, options.command = options.command, None
    solvers = [solver_from(options, name, problem) for name in names]
    if command:
        options.command = command
        solvers.append(solver_from(options, None, problem))
        names.append(str(solvers[-1]))
    if not solvers:
        raise UsageError("name the solvers to compare, or a folder of them")
    scope = Scope(options.cases, None, options.size, options.seed, options.family)
    scope = scope.bounded(problem, COMPARED)
    done: dict[int, Summary] = {}
    printed = 0

    def note(index: int, summary: Summary) -> None:
        nonlocal printed
        done[index] = summary
        while output.as_json and printed in done:  # in the order given, whichever ends first
            output.record(done[printed].to_dict())
            printed += 1

    async def judge() -> None:
        limits = await allowance(problem, limits_from(options), placing)
        setup = Setup(problem, solvers, limits, scope.plan(problem), options.concurrency)
        async with progress(
            lambda: (len(done) / len(names), f"{len(done)} of {len(names)} solvers")
        ):
            await compare_solvers(setup, names, scope.count(), placing, options.keep_going, note)

    interrupted = until_signal(judge)
    if not output.as_json:
        from .._views.summaries import comparison_view

        output.show(comparison_view([done[index] for index in sorted(done)]))
    verdicts = [verdict for summary in done.values() for verdict in summary.verdicts]
    return INTERRUPTED if interrupted else status_of(verdicts)


def _left_out(path: Path) -> None:
    print(f"asyncquery: {safe(path)} is no solver, and is left out", file=sys.stderr)
