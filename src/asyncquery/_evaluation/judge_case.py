"""Judges one solver on one case. Every command that has a problem gets its reports from here."""

from __future__ import annotations

import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import anyio

from .._core.case import Case
from .._core.errors import is_shortage
from .._core.interaction import Interaction, Observer
from .._core.limits import SettledLimits
from .._core.report import Report
from .._engine.stage import Entrant, Judge, Stage
from .._engine.watchdog import Watchdog
from .._programs.host import Host
from .._tasks.task import Task

if TYPE_CHECKING:
    from .direct_first import DirectFirst

_PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0)  # seconds between tries, after a shortage


@dataclass
class LoopContext:
    """What the cases that are judged on one event loop share."""

    host: Host
    watchdog: Watchdog | None  # only in a process of our own
    often: bool  # each program will run many times, so a costlier build pays
    running: int = 0
    retrying: anyio.Lock = field(default_factory=anyio.Lock)


@asynccontextmanager
async def open_context(
    watchdog: Watchdog | None, often: bool, concurrency: int = 1
) -> AsyncIterator[LoopContext]:
    """Get ready to judge cases on this loop. With a watchdog, the process is ours to block."""
    tempfile.gettempdir()  # its first call would mistake a shortage for an unusable folder
    async with Host(dedicated=watchdog is not None and concurrency == 1) as host:
        with watchdog or nullcontext():
            yield LoopContext(host, watchdog, often)


async def judge_case(
    task: Task,
    entrant: Entrant,
    case: Case,
    limits: SettledLimits,
    context: LoopContext,
    observe: Observer | None = None,
    direct: DirectFirst | None = None,
    number: int = 0,
) -> Report:
    """Judge a case that has been resolved, and return its report.

    `direct` may join the two programs without the relay. `number` is what the watchdog calls this
    case, so that the pool can blame it if the worker dies.
    """

    async def attempt(judge: Judge) -> tuple[Report, Interaction]:
        stage = Stage(limits, context.host, observe, context.often)
        running, dialogue = stage.interact(judge, entrant, case), stage.interaction
        watchdog = context.watchdog
        context.running += 1
        try:
            report = await (watchdog.guard(running, dialogue, number) if watchdog else running)
        finally:
            context.running -= 1
        if report.accepted and (fault := task.score_fault(report.score)):
            dialogue.fail(fault)
            report = dialogue.report(case, stage.generated)
        report.solver = entrant.name
        return report, dialogue

    try:
        if direct is not None:
            return await direct.judge(entrant, attempt)
        report, _ = await attempt(task.judge)
    except OSError as error:
        if not is_shortage(error):
            raise
    else:
        return report
    report, _ = await _retry(context, lambda: attempt(task.judge))
    return report


async def _retry(
    context: LoopContext, attempt: Callable[[], Awaitable[tuple[Report, Interaction]]]
) -> tuple[Report, Interaction]:
    """Try a case again after a shortage of descriptors, processes or memory."""
    # One at a time, or two that keep failing would each wait for the other for good.
    async with context.retrying:
        pauses = iter(_PAUSES)
        while True:
            try:
                return await attempt()
            except OSError as error:
                # Those that are still running will give back what the machine is short of.
                pause = _PAUSES[1] if context.running else next(pauses, None)
                if not is_shortage(error) or pause is None:
                    raise
            await anyio.sleep(pause)
