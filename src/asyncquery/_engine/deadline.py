"""Bounds the real awaits of a judge and of a coroutine solver."""

from __future__ import annotations

import types
from collections.abc import Coroutine, Generator
from math import inf
from time import perf_counter
from typing import Any, TypeVar

import anyio

from .._core.log import Log
from .._programs.host import Host

T = TypeVar("T")
_SLACK = 0.05  # a deadline may be late by this share, since moving it costs a timer


class Deadline:
    """One scope around the whole run, whose deadline moves.

    A scope around each step would corrupt the scope stack of a solver that holds one of its own.
    """

    def __init__(self, log: Log, judge_time: float, host: Host | None = None) -> None:
        self.scope = anyio.CancelScope()
        self.solver_patience = inf  # set while the solver awaits something of its own
        self._host = host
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
            patience = self.solver_patience if log.listening else self._judge_time
            earliest, latest = log.mark + patience, log.mark + patience * (1 + _SLACK) + _SLACK
            if not earliest <= self._due <= latest:
                self._due = latest
                self.scope.deadline = anyio.current_time() + self._due - perf_counter()
            try:
                resume, value = coroutine.send, (yield awaited)
            except BaseException as error:
                resume, value = coroutine.throw, error
            if self._host is not None:
                self._host.start_turn()
