"""Ends an interaction whose judge or solver awaits something for too long.

The loops' own timeouts would not do: they also expire while the loop is blocked or the process is
stopped, which is nobody's fault. So one timer on each loop counts the ticks that really happen.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from time import perf_counter

import anyio
from anyio.lowlevel import RunVar

from .._core.clock import Timeout, chargeable
from .._core.errors import Fault
from .._core.interaction import Interaction
from .._core.limits import SettledLimits

TICK = 0.05

_OPEN: RunVar[tuple[set[Deadline], Callable[[], None]] | None] = RunVar("deadlines", None)


class Deadline:
    """One cancel scope around a whole interaction, which is cancelled when a timeout expires.

    A scope around each step would corrupt the scope stack of a solver that holds one of its own.
    """

    def __init__(self, interaction: Interaction, limits: SettledLimits) -> None:
        self.scope = anyio.CancelScope()
        self._interaction = interaction
        self._limits = limits
        self._turn_began = 0.0  # the clock's mark at the start of the judge's last turn
        self._judges_timeout: Timeout | None = None

    def _tick(self, seconds: float) -> None:
        clock = self._interaction.clock
        timeout = clock.timeout
        if clock.is_judges_turn:
            if self._turn_began != clock.mark:  # most turns end before a second tick
                self._turn_began, self._judges_timeout = clock.mark, None
                return
            timeout = self._judges_timeout = self._judges_timeout or Timeout.of_judge(self._limits)
        if timeout is not None and timeout.is_expired_after(seconds):
            clock.charge_judge() if clock.is_judges_turn else clock.charge_waiting()
            self._interaction.fail_here(Fault(timeout.verdict, timeout.message))
            self.scope.cancel()

    def __enter__(self) -> None:
        if (ticking := _OPEN.get()) is None:
            deadlines: set[Deadline] = set()
            _OPEN.set(ticking := (deadlines, _start_ticking(deadlines)))
        self._ticking = ticking
        ticking[0].add(self)
        self.scope.__enter__()

    def __exit__(self, *exception: object) -> bool:
        deadlines, stop = self._ticking
        deadlines.remove(self)
        if not deadlines:
            stop()
            _OPEN.set(None)
        return self.scope.__exit__(*exception)  # type: ignore[arg-type]


def _start_ticking(deadlines: set[Deadline]) -> Callable[[], None]:
    """Tick these deadlines until the function that is returned is called. No task is owned."""
    last = perf_counter()
    timer: asyncio.TimerHandle

    def tick() -> None:
        nonlocal last
        elapsed, last = perf_counter() - last, perf_counter()
        # A late tick still counts for a little, or a loop that is always busy would hide a hang.
        seconds = elapsed if chargeable(elapsed, 1.5 * TICK) == elapsed else TICK / 5
        for deadline in deadlines:
            deadline._tick(seconds)

    def tick_on_asyncio() -> None:
        nonlocal timer
        timer = loop.call_later(TICK, tick_on_asyncio)
        tick()

    async def tick_on_trio() -> None:
        with scope:
            while True:
                await anyio.sleep(TICK)
                tick()

    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        import trio

        scope = trio.CancelScope()
        trio.lowlevel.spawn_system_task(tick_on_trio)
        return scope.cancel
    timer = loop.call_later(TICK, tick_on_asyncio)
    return lambda: timer.cancel()
