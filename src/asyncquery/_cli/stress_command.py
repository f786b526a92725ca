"""`asyncquery stress`: search for a case that a solver fails, and shrink it."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._api.campaigns import stress
from .._core.errors import counted
from .._core.textfiles import check_writable, write_whole
from .._evaluation.saved import file_name
from .._evaluation.summary import Summary
from .._loading.entrants import entrant_of
from .._views.text import safe
from .debugging import Debugging
from .options import problem_from, repeat_command, search_from, solver_from
from .process import Output, until_signal, warn
from .status import INTERRUPTED, status_of

if TYPE_CHECKING:
    from rich.console import RenderableType

_PASSED_ON = ("duration", "exhaustive", "worst", "results", "tests", "min_score", "minimize")


def main(options: Namespace) -> int:
    """Run the campaign, print what it found even if it was interrupted, and return the status."""
    output, problem = Output(options.json), problem_from(options)
    solver = solver_from(options, options.solver, problem)
    if options.report:
        check_writable(Path(options.report))
    debugging = Debugging(options, solver, problem)
    names = file_name(problem.name), file_name(entrant_of(solver).name)
    arguments: dict[str, Any] = search_from(options) | {
        **{name: vars(options)[name] for name in _PASSED_ON},
        "shrink": not options.no_shrink,
        "failures": Path(options.failures or ".asyncquery", *names),
    }
    _, signal, campaign = until_signal(
        lambda: stress(problem, solver, **arguments),
        lambda campaign: campaign.status() if campaign else (None, "timing the submissions"),
    )
    if campaign is None:
        return INTERRUPTED
    summary, interrupted = campaign.summary(), signal is not None
    command = repeat_command(options, summary.failure.case_file if summary.failure else None)
    for warning in summary.warnings:
        warn(warning)
    if output.as_json:
        data = summary.to_dict()
        data["failure"] = data["failure"] and {**data["failure"], "command": command}
        output.record({**data, "interrupted": interrupted})
    else:
        output.show(_view(options, summary, command, interrupted))
    if options.report:
        from .._views.page import stress_page

        title = f"{summary.solver} on {problem.name}"
        write_whole(Path(options.report), stress_page(title, summary, campaign.tally, command))
    if summary.failure is not None and not interrupted:
        debugging.examine(summary.failure.case, summary.failure.report, output)
    return INTERRUPTED if interrupted else status_of([*summary.verdicts, summary.verdict])


def _view(
    options: Namespace, summary: Summary, command: str | None, interrupted: bool
) -> Iterator[RenderableType]:
    from .._views.reports import case_name
    from .._views.summaries import failure_view, summary_view

    if interrupted:
        yield "Interrupted. So far:"
    if summary.resumed:
        yield f"Resumed after {counted(summary.resumed, 'case')}."
    if summary.retried:
        yield f"Tried {counted(summary.retried, 'saved failure')} first."
    yield from summary_view(summary)
    if summary.worst_file is not None and summary.worst is not None:
        yield safe(
            f"The costliest takes {summary.worst.queries:,} queries: {case_name(summary.worst)}."
        )
        yield safe(f"Repeat it with: {repeat_command(options, summary.worst_file)}")
    if summary.failure is not None:
        yield ""
        yield from failure_view(summary.failure, command)
