from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from .._api.arguments import allowance
from .._core.errors import counted
from .._core.textfiles import check_writable, write_whole
from .._stress.campaign import Campaign
from .._stress.identity import solver_name
from .._stress.saved import file_name
from .._stress.scope import Scope
from .._stress.summary import Summary
from .._stress.work import Setup
from .._views.progress import progress
from .._views.text import safe
from .options import limits_from, placing_from, problem_from, repeat_command, solver_from
from .process import Output, until_signal
from .status import INTERRUPTED, status_of

if TYPE_CHECKING:
    from rich.console import RenderableType


def main(options: Namespace) -> int:
    output, problem = Output(options.json), problem_from(options)
    solver, placing = solver_from(options, options.solver, problem), placing_from(options)
    bounds = options.cases, options.duration, options.size, options.seed
    scope = Scope(*bounds, options.family, options.exhaustive, options.worst)
    if options.report:
        check_writable(Path(options.report))
    names = file_name(problem.name), file_name(solver_name(solver))
    campaigns: list[Campaign] = []

    async def search() -> None:
        limits = await allowance(problem, limits_from(options), placing)
        campaign = Campaign(
            Setup(problem, [solver], limits, None, options.concurrency),
            scope,
            placing,
            options.keep_going,
            not options.no_shrink,
            options.results and Path(options.results),
            Path(options.failures or ".asyncquery", *names),
        )
        campaigns.append(campaign)
        async with progress(campaign.status):
            await campaign.run()

    interrupted = until_signal(search) is not None
    if not campaigns:
        return INTERRUPTED
    campaign, summary = campaigns[0], campaigns[0].summary()
    command = repeat_command(options, summary.failure.case_file if summary.failure else None)
    for warning in campaign.warnings:
        print(f"asyncquery: {safe(warning)}", file=sys.stderr)
    if output.as_json:
        data = summary.to_dict()
        data["failure"] = data["failure"] and {**data["failure"], "command": command}
        output.record({**data, "interrupted": interrupted})
    else:
        output.show(_view(options, campaign, summary, command, interrupted))
    if options.report:
        from .._views.page import page

        title = f"{solver_name(solver)} on {problem.name}"
        write_whole(Path(options.report), page(title, summary, campaign.tally, command))
    return INTERRUPTED if interrupted else status_of([*summary.verdicts, summary.verdict])


def _view(
    options: Namespace, campaign: Campaign, summary: Summary, command: str | None, interrupted: bool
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
