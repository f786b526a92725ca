from __future__ import annotations

from argparse import Namespace

from .._api.campaigns import compare
from .._core.errors import UsageError
from .._evaluation.summary import Summary
from .._loading.folders import solvers_in
from .options import problem_from, search_from, solver_from
from .process import Output, until_signal, warn
from .status import INTERRUPTED, status_of


def main(options: Namespace) -> int:
    output, problem = Output(options.json), problem_from(options)
    command, options.command = options.command, None
    solvers = {
        name: solver_from(options, name, problem)
        for given in options.solver
        for name in solvers_in(given, lambda path: warn(f"{path} is no solver, and is left out"))
    }
    if command:
        options.command = command
        solvers[" ".join(command)] = solver_from(options, None, problem)
    if not solvers:
        raise UsageError("name the solvers to compare, or a folder of them")
    done: dict[str, Summary] = {}
    unprinted = list(solvers)

    def note(summary: Summary) -> None:
        done[summary.solver] = summary
        # In the order given, whichever ends first.
        while output.as_json and unprinted and unprinted[0] in done:
            output.record(done[unprinted.pop(0)].to_dict())

    ending = until_signal(
        lambda: compare(
            problem, solvers, tests=options.tests, on_summary=note, **search_from(options)
        ),
        lambda _: (len(done) / len(solvers), f"{len(done)} of {len(solvers)} solvers"),
    )
    if not output.as_json:
        from .._views.summaries import comparison_view

        output.show(comparison_view([done[name] for name in solvers if name in done]))
    verdicts = [verdict for summary in done.values() for verdict in summary.verdicts]
    return INTERRUPTED if ending.signal else status_of(verdicts)
