"""Keeps long stretches of our own work from holding up the other tasks on the caller's loop."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter
from typing import TypeVar

import anyio.lowlevel

from .._programs.offloading import off_loop

T = TypeVar("T")

_TURN = 0.002
_LARGE = 1000  # from this size on, making a case costs far more than handing it to a thread


class Pacer:
    """Gives the loop's other tasks a turn every so often, at little cost in between."""

    def __init__(self) -> None:
        self._next_break = perf_counter() + _TURN

    async def breathe(self) -> None:
        """Yield to the event loop, if we have held it for long enough."""
        if perf_counter() > self._next_break:
            await anyio.lowlevel.checkpoint()
            self._next_break = perf_counter() + _TURN

    async def make(self, size: int | None, work: Callable[[], T]) -> T:
        """Do work whose cost grows with the size of a case, in a thread if that is large."""
        if (size or 0) >= _LARGE:
            return await off_loop(None, work)
        await self.breathe()
        return work()
