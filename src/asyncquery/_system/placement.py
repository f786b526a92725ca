"""Keeps us and the threads that we talk to on one core.

In lock-step only one side can work at a time, and waking an idle core costs far more than a query.
Only the threads that talk are pinned, and only while they do, so busy ones keep every core.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from time import perf_counter

from . import procfs
from .interface import Process

_LEASE = 0.05
_CHATTY = 1000  # round trips a second
_ENOUGH = 30  # round trips to judge that by


class SharedCore:
    def __init__(self) -> None:
        self._allowed = os.sched_getaffinity(0)
        self._core: int | None = None
        self._since = self._looked = perf_counter()
        self._counted = 0  # round trips of the running conversation at that time
        self._turns: dict[int, int] = {}
        self._idle: dict[int, float] = {}
        self._touched = False

    def review(self, processes: Sequence[Process], round_trips: int) -> None:
        now = perf_counter()
        trips, elapsed = round_trips - self._counted, now - self._since
        if elapsed < _LEASE and (self._core is not None or trips < _ENOUGH):
            return
        self._since, self._counted = now, round_trips
        was_pinned, self._touched = self._core is not None, True
        if trips < _CHATTY * elapsed:
            self.release()
            if not was_pinned:
                return
        else:
            self._choose_core()
        for process in processes:
            for pid, threads in procfs.family(process.pid).items():
                for thread in threads:
                    turns = procfs.schedule(f"{pid}/task/{thread}")[1]
                    talks = turns - self._turns.get(thread, 0) >= trips / 4
                    self._turns[thread] = turns
                    self._set(thread, self._core if talks else None)

    def finish(self, round_trips: int) -> None:
        """After a short run we stay pinned, so that the next program starts beside us."""
        now = perf_counter()
        if self._touched:
            self.release()
        elif self._core is None or now - self._looked >= _LEASE:
            self._choose_core()
        self._since, self._counted, self._touched = now, 0, False
        self._turns.clear()

    def release(self) -> None:
        if self._core is not None:
            self._core = None
            self._set(0, None)

    def _choose_core(self) -> None:
        """Move to an idle core on a coin's toss, which parts two commands that share one."""
        now, idle = perf_counter(), procfs.idle_time()
        half = (now - self._looked) / 2
        free = [c for c in self._allowed if idle.get(c, 0) - self._idle.get(c, 1e18) > half]
        self._looked, self._idle = now, idle
        toss, pick = os.urandom(2)
        if self._core is None:
            self._core = int(procfs.stat("thread-self")[36])
        elif free and toss % 2:
            self._core = free[pick % len(free)]
        self._set(0, self._core)

    def _set(self, thread: int, core: int | None) -> None:
        with suppress(OSError):  # it has ended, or the core was taken away
            os.sched_setaffinity(thread, self._allowed if core is None else {core})
