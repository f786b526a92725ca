"""Judges cases on the current event loop. Every other pool passes its work to one of these."""

from __future__ import annotations

import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from time import perf_counter

import anyio

from .._core.errors import is_shortage
from .._core.interaction import Interaction, Observer, report_of
from .._core.report import Report
from .._engine.stage import Judge, Stage
from .._engine.task_groups import in_lanes
from .._engine.watchdog import Watchdog
from .._programs.host import Host
from .direct_first import direct_first
from .summary import Tally
from .work import Outcome, Setup, Work, ends_work

TICKET = 1 << 32  # a running case is known as its work's ticket times this, plus its place

_TURN = 0.002  # what each other interaction on the loop may add to one's waiting
_PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0)


class Runner:
    """Judges pieces of work, with up to the setup's `concurrency` of interactions at once."""

    width = 2
    stride = 0.1

    def __init__(self, setup: Setup, host: Host, watchdog: Watchdog | None = None) -> None:
        self._setup = setup
        self._host = host
        self._watchdog = watchdog
        self._lanes = anyio.Semaphore(setup.concurrency, fast_acquire=True)
        self._direct_first = direct_first(setup, host)
        self._running = 0
        self._retrying = anyio.Lock()
        tempfile.gettempdir()  # its first call would mistake a shortage for an unusable folder
        limits, slack = setup.limits, _TURN * (setup.concurrency - 1)
        self._limits = limits._replace(
            wall=limits.wall + slack, judge_time=limits.judge_time + slack
        )

    async def run(self, work: Work, observe: Observer | None = None, ticket: int = 0) -> Outcome:
        cases = work.given
        if cases is None:
            cases = await self._setup.cases(work.numbers, self._host)
        entrant = self._setup.entrants[work.entrant]
        entrant = entrant.afresh() if work.is_fresh else entrant
        limits = self._setup.limits if work.is_fresh else self._limits
        reports: dict[int, Report] = {}
        started, stop, began = 0, len(cases), 0.0
        is_last = len(cases) < len(work.numbers)

        async def interact(place: int, judge: Judge) -> tuple[Report, Interaction]:
            stage = Stage(limits, self._host, observe, self._setup.is_long)
            running = stage.interact(judge, entrant, cases[place])
            self._running += 1
            try:
                if self._watchdog is None:
                    return await running, stage.interaction
                number, dialogue = ticket * TICKET + place, stage.interaction
                return await self._watchdog.guard(running, dialogue, number), dialogue
            finally:
                self._running -= 1

        async def attempt(place: int) -> Report:
            if self._direct_first is None or observe or work.is_fresh:
                return (await interact(place, self._setup.task.judge))[0]
            return await self._direct_first.judge(entrant, partial(interact, place))

        async def judge(place: int) -> Report:
            try:
                return await attempt(place)
            except OSError as error:
                if not is_shortage(error):
                    raise
            return await self._retry(lambda: attempt(place))

        async def lane() -> None:
            nonlocal started, stop, is_last, began
            async with self._lanes:
                began = began or perf_counter()
                while started < stop:
                    place, started = started, started + 1
                    fault = work.decided.get(place)
                    report = report_of(fault, cases[place]) if fault else await judge(place)
                    report.solver, reports[place] = entrant.name, report
                    if ends_work(report, work.keep_going):
                        stop, is_last = min(stop, place + 1), True
                    now = perf_counter()
                    if now > began + work.patience and started < stop:
                        stop, is_last = started, False
                    if now > self._host.next_break:
                        await self._host.take_break()

        await in_lanes(min(self._setup.concurrency, len(cases)), lane)
        tally = Tally(work.keeps_scores)
        for place in range(stop):
            tally.add(work.numbers[place], reports[place])
        wanted = [reports[place] for place in range(stop)] if work.wants_reports else []
        return Outcome(tally, wanted, is_last, perf_counter() - began if began else 0.0)

    async def _retry(self, attempt: Callable[[], Awaitable[Report]]) -> Report:
        """Try a case again after a shortage, and give up once nothing is left to wait for."""
        # One at a time, or two that keep failing would each wait for the other for good.
        async with self._retrying:
            pauses = iter(_PAUSES)
            while True:
                try:
                    return await attempt()
                except OSError as error:
                    # Those that are still running will give back what the machine is short of.
                    pause = _PAUSES[1] if self._running else next(pauses, None)
                    if not is_shortage(error) or pause is None:
                        raise
                await anyio.sleep(pause)
