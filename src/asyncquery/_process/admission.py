"""Queues a burst of interactions on the caller's loop, so that the caller needs no semaphore.

Hundreds of programs at once would take the cores from the loop, and its descriptors. So only a few
may be at work, while those that merely wait make room for others.
"""

from __future__ import annotations

import sys
from time import perf_counter, thread_time

import anyio
from anyio.lowlevel import RunVar

from .concurrency import TimeSlice, core_count, for_this_loop
from .monitor import Monitor

_LOOK_EVERY = 0.1
_DESCRIPTORS = 16  # that an interaction may need


class Admission:
    """The queue in which one event loop's interactions wait to start their programs."""

    def __init__(self) -> None:
        self._door = anyio.Lock(fast_acquire=True)
        self._queue = anyio.Lock(fast_acquire=True)
        self._someone_left = anyio.Event()
        self._admitted: set[Monitor] = set()
        self._working: dict[Monitor, float] = {}  # each with its programs' effort at the last look
        self._places = 2 * core_count()

    async def pace(self) -> None:
        """Let one caller through on each turn of the loop, since each has work to do at first."""
        async with self._door:
            await TimeSlice().yield_now()

    async def enter(self, monitor: Monitor) -> None:
        """Wait for a place for the programs of this monitor."""
        async with self._queue:
            while len(self._working) >= self._places or len(self._admitted) >= _most_open():
                self._someone_left, began = anyio.Event(), (perf_counter(), thread_time())
                with anyio.move_on_after(_LOOK_EVERY) as waiting:
                    await self._someone_left.wait()
                if waiting.cancelled_caught:
                    self._pass_over_the_idle(perf_counter() - began[0], thread_time() - began[1])
            self._admitted.add(monitor)
            self._working[monitor] = -1.0

    def leave(self, monitor: Monitor) -> None:
        """Give up this monitor's place, and wake whoever is next."""
        self._admitted.discard(monitor)
        self._working.pop(monitor, None)
        self._someone_left.set()

    def _pass_over_the_idle(self, seconds: float, our_cpu: float) -> None:
        """Stop counting as at work those whose programs did next to nothing in these seconds."""
        # A program that talks to a busy loop waits only for us, and more of those would not help.
        counts_talk = our_cpu > seconds / 2
        for monitor, before in list(self._working.items()):
            effort = self._working[monitor] = monitor.effort() + counts_talk * monitor.dispatches
            if before >= 0 and abs(effort - before) < seconds / 5:
                del self._working[monitor]


def _most_open() -> int:
    """Return how many interactions the limit on descriptors leaves room for."""
    if sys.platform == "win32":
        return 100  # each has threads for its pipes
    import resource

    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return max(1, soft // _DESCRIPTORS) if soft > 0 else sys.maxsize


_ADMISSION: RunVar[Admission] = RunVar("asyncquery's admission")


def admission() -> Admission:
    """Return the running event loop's queue."""
    return for_this_loop(_ADMISSION, Admission)
