"""`asyncquery compare`: judge several solvers on the same cases, and rank them."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from .._api.campaigns import compare
from .._api.candidates import Unloadable, distinct
from .._core.errors import UsageError
from .._core.problem import Problem
from .._core.textfiles import check_writable, write_whole
from .._evaluation.summary import Summary
from .._loading.folders import solvers_in
from .._loading.solvers import load_solver
from .._tasks.interactor import Interactor
from .options import problem_from, search_from, solver_from
from .process import Output, until_signal, warn
from .status import INTERRUPTED, status_of


def main(options: Namespace) -> int:
    """Compare the solvers, print their results, and return the exit status."""
    output, problem = Output(options.json), problem_from(options)
    solvers = _solvers(options, problem)
    if options.report:
        check_writable(Path(options.report))
    arguments = search_from(options) | {
        name: vars(options)[name] for name in ("tests", "min_score", "minimize", "results")
    }
    final: dict[str, Summary] = {}
    unprinted = list(solvers)

    def print_in_order(summary: Summary) -> None:
        final[summary.solver] = summary
        while output.as_json and unprinted and unprinted[0] in final:
            output.record(final[unprinted.pop(0)].to_dict())

    summaries, signal, comparison = until_signal(
        lambda: compare(problem, solvers, on_summary=print_in_order, **arguments),
        lambda comparison: comparison.status() if comparison else (None, "timing the submissions"),
    )
    if comparison is None:
        return INTERRUPTED
    summaries = summaries or comparison.summaries()
    for warning in dict.fromkeys(warning for each in summaries for warning in each.warnings):
        warn(warning)
    if output.as_json:
        for summary in summaries:
            if summary.solver in unprinted:
                output.record(summary.to_dict())
    else:
        from .._views.comparisons import comparison_view

        output.show(comparison_view(summaries, options.minimize))
    if options.report:
        from .._views.page import comparison_page

        page = comparison_page(f"Solvers of {problem.name}", summaries, options.minimize)
        write_whole(Path(options.report), page)
    verdicts = [verdict for each in summaries for verdict in [*each.verdicts, each.verdict]]
    return INTERRUPTED if signal else status_of(verdicts)


def _solvers(options: Namespace, problem: Problem | Interactor) -> dict[str, Any]:
    """Load the solvers that are named or in folders, and then the command after `--`."""
    named = Namespace(**vars(options) | {"command": None})
    names = [
        name
        for given in options.solver
        for name in solvers_in(given, lambda path: warn(f"{path} is no solver, and is left out"))
    ]
    solvers = [_unloadable(name) or solver_from(named, name, problem) for name in names]
    if options.command:
        names.append(" ".join(options.command))
        solvers.append(solver_from(options, None, problem))
    if not solvers:
        raise UsageError("name the solvers to compare, or a folder of them")
    return dict(zip(distinct(names), solvers))


def _unloadable(name: str) -> Unloadable | None:
    """Return a stand-in that gets CE, if this file exists and cannot be loaded.

    Such a file then costs only its own row, while a mistyped name is still refused.
    """
    try:
        if os.path.lexists(name):
            load_solver(name)
    except UsageError as error:
        return Unloadable(str(error))
    return None
