"""Bounds the real awaits of a judge and of a coroutine solver."""

from __future__ import annotations

import types
from collections.abc import Coroutine, Generator
from math import inf
from time import perf_counter
from typing import Any, TypeVar

import anyio

from .._core.log import Log

T = TypeVar("T")
_SLACK = 0.1  # a deadline that would move by less is left alone, since moving it costs a timer


class Deadline:
    """One scope around the whole run, whose deadline moves.

    A scope around each step would corrupt the scope stack of a solver that holds one of its own.
    """

    def __init__(self, log: Log, judge_time: float) -> None:
        self.scope = anyio.CancelScope()
        self.solver_patience = inf  # set while the solver awaits something of its own
        self._log = log
        self._judge_time = judge_time
        self._due = inf

    @types.coroutine
    def watch(self, coroutine: Coroutine[Any, Any, T]) -> Generator[Any, Any, T]:
        resume: Any = coroutine.send
        value = None
        while True:
            try:
                awaited = resume(value)
            except StopIteration as stop:
                return stop.value  # type: ignore[no-any-return]
            log = self._log
            due = log.mark + (self.solver_patience if log.listening else self._judge_time)
            if not self._due - _SLACK <= due <= self._due:
                self._due = due + _SLACK
                self.scope.deadline = anyio.current_time() + self._due - perf_counter()
            try:
                resume, value = coroutine.send, (yield awaited)
            except BaseException as error:
                resume, value = coroutine.throw, error
