"""`asyncquery serve`: judge every connection, and print each report as JSON."""

from __future__ import annotations

import gc
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from itertools import count

import anyio

from .._api.arguments import as_task
from .._api.remote import serve
from .._process.host import current_system
from .._rules.case import Case
from .._rules.errors import UsageError
from .._rules.report import Report
from . import flags
from .options import case_from
from .process import Output, until_signal
from .status import ACCEPTED, INTERRUPTED

_QUIET = 0.5  # seconds
_CROWD = 100  # connections


def add_arguments(parser: ArgumentParser) -> None:
    flags.problem(parser)
    add = parser.add_argument
    add("--listen", metavar="ADDRESS", default="127.0.0.1:0", help="HOST:PORT or unix:PATH")
    flags.case(parser)
    add("--next-seed", action="store_true", help="give each connection the next seed's case")
    add("--max-connections", metavar="K", type=int, default=10_000, help="default: 10,000")
    add("--max-line", metavar="BYTES", type=int, default=1 << 20, help="default: 1 MiB")
    add("--idle", metavar="SECONDS", type=float, default=30, help="for each line; default: 30")
    add("--json", action="store_true", help="reports are JSON with or without this")


def _seeds_from(first: Case, problem: str) -> Callable[[str], Case]:
    """Return a function that gives this case, and then the same with each later seed."""
    if first.file is not None:
        raise UsageError("--next-seed is for generated cases, so leave out --case")
    as_task(problem).resolve(first)  # a wrong size or family is refused before any client comes
    seeds = count(first.seed or 0)
    return lambda peer: replace(first, seed=next(seeds))


def main(options: Namespace) -> int:
    """Serve until a signal comes, and return the exit status."""
    system = current_system()
    if "serve" in sys.orig_argv:  # and not some program that has called us
        system.restart_with_trimmable_heap()
    output = Output(as_json=True)
    judged = 0
    case, choose_case = case_from(options), None
    if options.next_seed:
        case, choose_case = None, _seeds_from(case or Case(), options.problem)

    def announce(report: Report) -> None:
        nonlocal judged
        judged += 1
        output.record(report.to_dict())

    async def tidy_when_quiet() -> None:
        """Free memory after each burst, or the allocators would keep its peak for good."""
        tidied = 0
        while True:
            before = judged
            await anyio.sleep(_QUIET)
            if judged == before and judged > tidied + _CROWD:
                tidied = judged
                gc.collect()
                system.trim_heap()

    async def listen() -> None:
        async with serve(
            options.problem,
            options.listen,
            case,
            choose_case=choose_case,
            on_report=announce,
            max_connections=options.max_connections,
            max_line=options.max_line,
            idle=options.idle,
        ) as address:
            print(f"listening on {address}", file=sys.stderr, flush=True)
            await tidy_when_quiet()

    # SIGTERM is how a service is meant to end.
    return ACCEPTED if until_signal(listen).signal == signal.SIGTERM else INTERRUPTED
