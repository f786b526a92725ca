"""What `run` and `replay` share: cases judged one by one, with the dialogue shown or saved."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable

from .._core.case import Case
from .._core.log import Observer
from .._core.report import Exchange, Report
from .._stress.pools import open_pool
from .._stress.work import Setup, Work
from .options import placing_from
from .process import Output


def shown_live(options: Namespace, also: Observer | None = None) -> Observer | None:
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


async def judge_in_turn(
    options: Namespace,
    setup: Setup,
    cases: list[Case],
    observe: Observer | None,
    take: Callable[[Report], None],
) -> None:
    """Until one is rejected."""
    async with open_pool(setup, placing_from(options, shows_prints=True)) as pool:
        for case in cases:
            (report,) = (await pool.run(Work([case], wants_reports=True), observe)).reports
            take(report)
            if not report.accepted:
                return


def announce(output: Output, report: Report, about: str) -> None:
    if output.as_json:
        output.record(report.to_dict())
    else:
        from .._views.reports import report_view

        output.show(report_view(report, about))
