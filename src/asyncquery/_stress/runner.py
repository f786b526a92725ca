"""The pool that judges cases on the current event loop. Every other pool ends in one of these."""

from __future__ import annotations

from collections.abc import Sequence
from time import perf_counter

import anyio

from .._core.case import Case
from .._core.errors import UsageError, Verdict, crash, is_shortage
from .._core.log import Observer
from .._core.report import Report
from .._engine.interact import interact
from .._engine.tasks import background
from .._engine.watchdog import Watchdog
from .._programs.host import Host
from .summary import Tally
from .work import Outcome, Setup, Work

TICKET = 1 << 32  # a running case is known as its work's ticket times this, plus its place

_TURN = 0.002  # what each other interaction on the loop may add to one's waiting
_PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0)


class Runner:
    width = 2
    stride = 0.1

    def __init__(self, setup: Setup, host: Host, watchdog: Watchdog | None = None) -> None:
        self._setup = setup
        self._host = host
        self._watchdog = watchdog
        self._lanes = anyio.Semaphore(setup.concurrency, fast_acquire=True)
        self._running = 0
        limits, slack = setup.limits, _TURN * (setup.concurrency - 1)
        self._limits = limits._replace(
            wall=limits.wall + slack, judge_time=limits.judge_time + slack
        )

    async def run(self, work: Work, observe: Observer | None = None, ticket: int = 0) -> Outcome:
        cases = self._cases(work)
        solver, problem = self._setup.solvers[work.solver], self._setup.problem
        reports: dict[int, Report] = {}
        started, stop, began = 0, len(cases), 0.0
        is_last = len(cases) < len(work.cases)

        async def judge(place: int) -> Report:
            pauses = iter(_PAUSES)
            while True:
                running = interact(problem, solver, cases[place], self._limits, self._host, observe)
                self._running += 1
                try:
                    if self._watchdog is None:
                        return await running
                    return await self._watchdog.guard(running, ticket * TICKET + place)
                except OSError as error:
                    # Those that are still running will give back what the machine is short of.
                    pause = _PAUSES[1] if self._running > 1 else next(pauses, None)
                    if not is_shortage(error) or pause is None:
                        raise
                finally:
                    self._running -= 1
                await anyio.sleep(pause)

        async def lane() -> None:
            nonlocal started, stop, is_last
            try:
                while started < stop:
                    place, started = started, started + 1
                    report = work.decided.get(place) or await judge(place)
                    reports[place] = report._about(cases[place])
                    if report.verdict is not Verdict.AC and (
                        not work.keep_going or report.verdict is Verdict.CE
                    ):
                        stop, is_last = min(stop, place + 1), True
                    now = perf_counter()
                    if now > began + work.patience and started < stop:
                        stop, is_last = started, False
                    if now > self._host.next_break:
                        await self._host.take_break()
            finally:
                self._lanes.release()

        async with background(wait=True) as group:
            for _ in range(min(self._setup.concurrency, len(cases))):
                await self._lanes.acquire()
                began = began or perf_counter()
                group.start_soon(lane)
        tally = Tally()
        first = work.cases.start if isinstance(work.cases, range) else 0
        for place in range(stop):
            tally.add(first + place, reports[place])
        wanted = [reports[place] for place in range(stop)] if work.wants_reports else []
        return Outcome(tally, wanted, is_last, perf_counter() - began if began else 0.0)

    def _cases(self, work: Work) -> Sequence[Case]:
        if not isinstance(work.cases, range):
            return work.cases
        assert self._setup.plan is not None
        try:
            return self._setup.plan.cases(work.cases, self._setup.problem)
        except Exception as error:
            fault = crash(Verdict.JE, "listing the cases", error)
            raise UsageError(f"{fault.message}\n{fault.detail}".rstrip()) from None
