"""Ends an interaction whose judge or solver awaits something for too long.

The loops' own timeouts would not do: they also expire while the loop is blocked or the process is
stopped, which is nobody's fault. So one timer on each loop counts the ticks that really happen.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager
from time import perf_counter

import anyio
from anyio.lowlevel import RunVar

from .._process.concurrency import for_this_loop
from .._rules.clock import DEADLINE_TICK
from .._rules.interaction import Interaction
from .._rules.limits import SettledLimits

_TICKER: RunVar[_Ticker] = RunVar("asyncquery's deadlines")


class Deadline:
    """One cancel scope around a whole interaction, which is cancelled when a timeout expires.

    A scope around each step would corrupt the scope stack of a solver that holds one of its own.
    """

    def __init__(self, interaction: Interaction, limits: SettledLimits) -> None:
        self.scope = anyio.CancelScope()
        self._interaction = interaction
        self._limits = limits

    def tick(self, elapsed: float) -> None:
        """Tell the clock of a tick, and end the interaction if it finds something overdue."""
        if (fault := self._interaction.clock.tick(elapsed, self._limits)) is not None:
            self._interaction.fail_here(fault)
            self.scope.cancel()

    def __enter__(self) -> None:
        self._ticker = for_this_loop(_TICKER, _Ticker)
        self._ticker.add(self)
        self.scope.__enter__()

    def __exit__(self, *exception: object) -> bool:
        self._ticker.remove(self)
        return self.scope.__exit__(*exception)  # type: ignore[arg-type]


class _Ticker:
    """One loop's timer. On asyncio it stops only at an idle tick, which spares short cases."""

    def __init__(self) -> None:
        self.deadlines: set[Deadline] = set()
        self._last: float | None = None  # when it last ticked, if it is running
        self._stop_trios_task: Callable[[], None] | None = None

    def add(self, deadline: Deadline) -> None:
        """Tick this deadline until it is removed."""
        self.deadlines.add(deadline)
        if self._last is not None:
            return
        self._last = perf_counter()
        try:
            asyncio.get_running_loop().call_later(DEADLINE_TICK, self._tick_on_asyncio)
        except RuntimeError:
            import trio

            scope = trio.CancelScope()
            self._stop_trios_task = scope.cancel
            trio.lowlevel.spawn_system_task(self._tick_on_trio, scope)

    def remove(self, deadline: Deadline) -> None:
        """Stop ticking this deadline. After the last one, no task is left running."""
        self.deadlines.remove(deadline)
        if self._stop_trios_task is not None and not self.deadlines:
            self._stop_trios_task()
            self._last = None

    def _tick(self) -> bool:
        """Tick every deadline, and tell whether there was any."""
        then, now = self._last or 0.0, perf_counter()
        self._last = now if self.deadlines else None
        for deadline in self.deadlines:
            deadline.tick(now - then)
        return bool(self.deadlines)

    def _tick_on_asyncio(self) -> None:
        if self._tick():
            asyncio.get_running_loop().call_later(DEADLINE_TICK, self._tick_on_asyncio)

    async def _tick_on_trio(self, scope: AbstractContextManager[object]) -> None:
        with scope:
            while True:
                await anyio.sleep(DEADLINE_TICK)
                self._tick()
