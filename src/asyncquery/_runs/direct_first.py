"""Chooses when a solver is joined directly to a judge program, which is faster than the relay.

Nobody then sees the dialogue, so this is only for reports that would not show it: those of
`verify`, and those of binary dialogues, which have no queries to count.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from .._dialogue.judging import Judge, SolverSpec, Undecided
from .._problems.task import Task
from .._process.host import Host
from .._rules.report import Report
from .work import Setup

LONG = 2000  # queries

Attempt = Callable[[Task, SolverSpec], Awaitable[Report]]


class DirectFirst:
    """Tries the direct route for the solvers that are likely to pass on it.

    A test that does not pass in that way is judged again through the relay, as are all later ones.
    """

    def __init__(self, setup: Setup, direct: Judge) -> None:
        self._relayed = setup.task
        self._direct = replace(setup.task, judge=direct)
        self._counts_queries = setup.counts_queries
        self._is_joined = {} if setup.counts_queries else dict.fromkeys(setup.should_pass, True)

    async def judge(self, spec: SolverSpec, attempt: Attempt) -> Report:
        """Judge one case, by calling `attempt` on either route or on both in turn."""
        failed = None
        if self._is_joined.get(spec.name) and spec.can_be_joined:
            with suppress(Undecided):
                report = await attempt(self._direct, spec)
                if report.accepted:
                    return report
                failed = report
            self._is_joined[spec.name] = False
        report = await attempt(self._relayed, spec)
        if not report.accepted:
            return report
        if report._is_binary or (report.queries >= LONG and not self._counts_queries):
            self._is_joined.setdefault(spec.name, True)
        return failed or report  # a solver that fails only at times gets no second chance


def direct_first(setup: Setup, host: Host) -> DirectFirst | None:
    """Return the route, if the setup's judge and this system can take it."""
    direct = setup.task.judge.joined_directly()
    return DirectFirst(setup, direct) if direct and host.system.can_join else None
