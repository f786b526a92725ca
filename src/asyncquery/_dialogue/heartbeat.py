"""Measures the time in which our own process could not run, for code that holds on to the loop.

A solver that calls `time.sleep` looks just like a process that has been stopped. Only a second
thread, which would have gone on beating, can tell them apart.
"""

from __future__ import annotations

import threading
from contextlib import suppress
from time import perf_counter, process_time, sleep

from .._process.own_thread import mark_housekeeper, starved
from .._rules.clock import chargeable

_BEAT = 0.05


class _Heartbeat:
    """Beats while it has users, each of which holds it in a `with` block."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._thread: threading.Thread | None = None
        self._last = (0.0, 0.0, 0.0)  # the time stopped so far, and both clocks at the last beat
        self._starved = (0.0, -1.0)  # with when it was read

    def lost_time(self, staleness: float = 0.0) -> float:
        """Return the seconds spent stopped or without a core, since some moment in the past."""
        if perf_counter() - self._starved[1] >= staleness:
            with suppress(OSError):  # we are out of descriptors
                self._starved = starved(), perf_counter()
        return self._measure()[0] + self._starved[0]

    def _measure(self) -> tuple[float, float, float]:
        (stopped, then, cpu_then), now, cpu = self._last, perf_counter(), process_time()
        return stopped + now - then - chargeable(now - then, _BEAT, cpu - cpu_then), now, cpu

    def _beat(self) -> None:
        mark_housekeeper()
        while self._thread is threading.current_thread():
            sleep(_BEAT)
            with self._lock:
                self._last = self._measure()
                self._thread = self._thread if self._users else None

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._thread is None or not self._thread.is_alive():  # as after a fork
                self._last = self._last[0], perf_counter(), process_time()
                self._thread = threading.Thread(target=self._beat, daemon=True)
                self._thread.start()

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1


HEARTBEAT = _Heartbeat()
