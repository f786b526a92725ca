"""Stops Python code that never yields. Only for our own processes: it takes over SIGALRM."""

from __future__ import annotations

import os
import signal
import traceback
import types
from collections.abc import Coroutine, Generator, MutableSequence
from time import perf_counter, process_time
from typing import Any, Self, TypeVar

from .._core.errors import Fault, Verdict, is_users
from .._core.limits import Allowance
from .._core.shortcut import Shortcut
from .._protocol.speaker import Pipeline, requests_of

T = TypeVar("T")

# The pulse, which another process may share: the case now running, and a count that moves as long
# as the case is not to be killed.
RUNNING, BEAT = 0, 1
NONE = -1
GAVE_UP = 117  # the exit status when a solver swallows the alarm

_INTERVAL = 0.05
ENTRANCES = (requests_of.__code__, Pipeline.window.__code__, Shortcut.pull.__code__)
_MAX_ALARMS = 10


class Watchdog:
    def __init__(self, limits: Allowance, pulse: MutableSequence[int] | None = None) -> None:
        self._limits = limits
        self._pulse = pulse if pulse is not None else [NONE, 0]
        self._pulse[RUNNING] = NONE
        self._seen = -1
        self._clocks = (perf_counter(), process_time())
        self._solver_wall = self._solver_cpu = self._judge_wall = 0.0
        self._alarms = 0

    @types.coroutine
    def guard(self, coroutine: Coroutine[Any, Any, T], number: int = 0) -> Generator[Any, Any, T]:
        pulse = self._pulse
        resume: Any = coroutine.send
        value = None
        while True:
            pulse[BEAT] += 1
            pulse[RUNNING] = number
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
        pulse, limits = self._pulse, self._limits
        (wall, cpu), self._clocks = self._clocks, (perf_counter(), process_time())
        if pulse[RUNNING] == NONE or pulse[BEAT] != self._seen:
            self._seen = pulse[BEAT]
            self._solver_wall = self._solver_cpu = self._judge_wall = 0.0
            self._alarms = 0
            return
        self._seen = pulse[BEAT] = pulse[BEAT] + 1
        cpu = self._clocks[1] - cpu
        # A longer gap with no work in it means that we were suspended, or had no core.
        wall = min(self._clocks[0] - wall, cpu + 2 * _INTERVAL)
        if not any(each.f_code in ENTRANCES for each, _ in traceback.walk_stack(frame)):
            self._judge_wall += wall
            if self._judge_wall > limits.judge_time:
                self._ring(Verdict.JE, f"the judge took over {limits.judge_time:g} s", frame)
            return
        self._solver_wall += wall
        self._solver_cpu += cpu
        if self._solver_cpu > limits.time:
            self._ring(
                Verdict.TLE, f"the solver used more than {limits.time:g} s of CPU time", frame
            )
        if self._solver_wall > limits.wall:
            why = f"the solver ran for more than {limits.wall:g} s of wall time"
            self._ring(Verdict.TLE, why, frame)

    def _ring(self, verdict: Verdict, message: str, frame: types.FrameType | None) -> None:
        self._alarms += 1
        if self._alarms > _MAX_ALARMS and verdict is Verdict.TLE:
            os._exit(GAVE_UP)
        stack = traceback.extract_stack(frame, limit=12)
        while stack and not is_users(stack[-1].filename):
            stack.pop()
        start = max(
            (i + 1 for i, entry in enumerate(stack) if not is_users(entry.filename)), default=0
        )
        where = "".join(traceback.format_list(stack[start:]))
        raise Fault(verdict, message, where and f"It was stopped here:\n{where}")

    def __enter__(self) -> Self:
        if hasattr(signal, "setitimer"):
            self._handler = signal.signal(signal.SIGALRM, self._look)
            signal.setitimer(signal.ITIMER_REAL, _INTERVAL, _INTERVAL)
        return self

    def __exit__(self, *exception: object) -> None:
        if hasattr(signal, "setitimer"):
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, self._handler)
