"""Stops Python code that never yields. Only for our own processes: it takes over SIGALRM."""

from __future__ import annotations

import io
import os
import signal
import sys
import threading
import traceback
import types
from collections.abc import Coroutine, Generator, MutableSequence
from contextlib import suppress
from functools import partial
from time import perf_counter, process_time, sleep
from typing import Any, Self, TextIO, TypeVar

from .._process.own_thread import mark_housekeeper, starved
from .._protocol.scheduler import Scheduler
from .._protocol.speaker import Pipeline
from .._protocol.stepping import requests_of
from .._rules.calls import Calls
from .._rules.clock import chargeable, hang_fault
from .._rules.errors import Fault, Verdict, is_users
from .._rules.interaction import Interaction
from .._rules.limits import SettledLimits
from .._rules.problem import hidden_value
from .._rules.shortcut import Shortcut, Stretch

_BEAT = 0.05

T = TypeVar("T")

# The pulse, which another process may share: the case now running, and a count that moves as long
# as the case is not to be killed.
RUNNING, BEAT = 0, 1
NONE = -1
GAVE_UP = 117  # the exit status when a solver swallows the alarm

_INTERVAL = 0.05
SOLVER_ENTRY_POINTS = tuple(
    x.__code__ for x in (requests_of, Pipeline.window, Scheduler.draw, Shortcut.pull)
)
# Generators, and the oracles that fast routes call, run while it is not the judge's turn.
_JUDGES_WORK = {
    x.__code__
    for x in (
        hidden_value,
        Shortcut.answer_lines,
        Shortcut.answer_solver,
        Stretch.answer,
        Calls.make,
    )
}
_MAX_ALARMS = 10


class _Heartbeat:
    """Measures the time in which our process could not run, while it is held in a `with` block.

    A solver that calls `time.sleep` looks just like a process that has been stopped. Only a second
    thread, which would have gone on beating, can tell them apart.
    """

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


class Watchdog:
    """Looks at the stack on a timer, and raises a fault in code that has run for too long.

    While it is entered, it also takes what a coroutine solver prints.
    """

    def __init__(self, limits: SettledLimits, pulse: MutableSequence[int] | None = None) -> None:
        self._limits = limits
        self._pulse = pulse if pulse is not None else [NONE, 0]
        self._pulse[RUNNING] = NONE
        self._seen = -1
        self._interaction = Interaction()
        self._clocks = (0.0, 0.0)
        self._held: dict[bool, tuple[float, float]] = {}  # CPU and wall time, by `in_solver_code`
        self._alarms = 0

    @types.coroutine
    def guard(
        self, coroutine: Coroutine[Any, Any, T], interaction: Interaction, number: int = 0
    ) -> Generator[Any, Any, T]:
        """Await an interaction, and show its `number` in the pulse whenever its code runs."""
        pulse = self._pulse
        interaction.guard = interaction.guard or partial(self.guard, number=number)
        resume: Any = coroutine.send
        value = None
        while True:
            pulse[BEAT] += 1
            pulse[RUNNING], self._interaction = number, interaction
            try:
                awaited = resume(value)
            except StopIteration as stop:
                return stop.value  # type: ignore[no-any-return]
            finally:
                pulse[RUNNING] = NONE
            try:
                resume, value = coroutine.send, (yield awaited)
            except BaseException as error:
                resume, value = coroutine.throw, error

    def _look(self, number: int, frame: types.FrameType | None) -> None:
        """Handle the timer's signal: measure whoever holds the loop, and stop them if overdue."""
        pulse, limits = self._pulse, self._limits
        (wall, cpu), self._clocks = self._clocks, _read_clocks()
        is_new = pulse[RUNNING] == NONE or pulse[BEAT] != self._seen
        self._seen = pulse[BEAT] = pulse[BEAT] + 1
        callers = {each.f_code for each, _ in traceback.walk_stack(frame)}
        in_solver_code = not callers.isdisjoint(SOLVER_ENTRY_POINTS)
        if is_new or not (
            in_solver_code or self._interaction.clock.is_judges_turn or callers & _JUDGES_WORK
        ):
            self._held, self._alarms = {}, 0
            return
        held_cpu, held_wall = self._held.get(in_solver_code, (0.0, 0.0))
        held = held_cpu + self._clocks[1] - cpu, held_wall + self._clocks[0] - wall
        self._held[in_solver_code] = held
        if (fault := hang_fault(limits, in_solver_code, *held)) is not None:
            self._ring(fault, frame)

    def _ring(self, fault: Fault, frame: types.FrameType | None) -> None:
        """Raise a fault in the running code. Exit if the solver has swallowed too many."""
        self._alarms += 1
        if self._alarms > _MAX_ALARMS and fault.verdict is Verdict.TLE:
            os._exit(GAVE_UP)
        stack = traceback.extract_stack(frame, limit=12)
        while stack and not is_users(stack[-1].filename):
            stack.pop()
        start = max(
            (i + 1 for i, entry in enumerate(stack) if not is_users(entry.filename)), default=0
        )
        where = "".join(traceback.format_list(stack[start:]))
        fault.detail = where and f"It was stopped here:\n{where}"
        if self._interaction.clock.is_judges_turn:
            self._interaction.fail_here(fault)  # or the judge's `except` could swallow it
        raise fault

    def __enter__(self) -> Self:
        HEARTBEAT.__enter__()
        self._streams = sys.stdout, sys.stderr
        sys.stdout = sys.stderr = io.TextIOWrapper(
            _Prints(self, sys.stderr), "utf-8", "backslashreplace", write_through=True
        )
        self._clocks = _read_clocks()
        if sys.platform != "win32":
            self._handler = signal.signal(signal.SIGALRM, self._look)
            signal.setitimer(signal.ITIMER_REAL, _INTERVAL, _INTERVAL)
        return self

    def __exit__(self, *exception: object) -> None:
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, self._handler)
        sys.stdout, sys.stderr = self._streams
        HEARTBEAT.__exit__()

    def running_solver(self) -> Interaction | None:
        """Return the interaction whose coroutine solver is the caller, if one is."""
        frames = traceback.walk_stack(sys._getframe())
        is_solver = any(frame.f_code in SOLVER_ENTRY_POINTS for frame, _ in frames)
        return self._interaction if is_solver else None


class _Prints(io.RawIOBase):
    """Takes what a coroutine solver prints as its debug output, and passes all else on."""

    def __init__(self, watchdog: Watchdog, stderr: TextIO) -> None:
        self._watchdog = watchdog
        self._stderr = stderr
        self.isatty, self.fileno = stderr.isatty, stderr.fileno  # type: ignore[method-assign]

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if (interaction := self._watchdog.running_solver()) is not None:
            interaction.printed(bytes(data))
        else:
            self._stderr.write(bytes(data).decode("utf-8", "replace"))
            self._stderr.flush()
        return len(data)


def _read_clocks() -> tuple[float, float]:
    """Return a wall clock that stands still while we cannot run, and our CPU time."""
    return perf_counter() - HEARTBEAT.lost_time(), process_time()
