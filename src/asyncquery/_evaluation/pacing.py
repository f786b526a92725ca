"""Keeps long stretches of our own work from holding up the other tasks on the caller's loop."""

from __future__ import annotations

from time import perf_counter

import anyio.lowlevel

_TURN = 0.002


class Pacer:
    """Gives the loop's other tasks a turn every so often, at little cost in between."""

    def __init__(self) -> None:
        self._next_break = perf_counter() + _TURN

    async def breathe(self) -> None:
        if perf_counter() > self._next_break:
            await anyio.lowlevel.checkpoint()
            self._next_break = perf_counter() + _TURN
