"""The running record of one dialogue: counts, clocks and the last exchanges."""

from __future__ import annotations

from collections import deque
from time import perf_counter
from typing import Any, Callable

from .._protocol.shapes import format_line
from .errors import Abort, Fault, Verdict, counted
from .report import Exchange, Report
from .timing import Latencies, Timing

Observer = Callable[[Exchange], object]

RECENT = 8
_SHOWN = 200  # bytes of each line, and lines of each reply, that a report keeps


class Log:
    """Each moment is charged to one of `solver`, `judge` and `waiting`, by calling `lap`."""

    def __init__(self, observe: Observer | None = None) -> None:
        self.observe = observe
        self.queries = 0
        self.budget: int | None = None
        self.margin: int | None = None
        self.solver = self.judge = self.waiting = 0.0
        self.mark = perf_counter()  # time is charged up to here
        self.began = self.mark  # when the last exchange ended
        self.latencies = Latencies()
        self.warnings: list[str] = []
        # (number, line, reply). Shortcuts put in tokens and an int, which cost no formatting.
        self.recent: deque[tuple[int | None, Any, Any]] = deque(maxlen=RECENT)
        self.line: bytes | None = None  # the solver's line in the open exchange
        self.is_query = False
        self.listening = False  # the judge waits for the solver
        self._reply: list[bytes] = []
        self._observed = (0.0, 0.0, 0.0)
        self._observing = 0.0

    def unobserved_time(self) -> float:
        """A clock that stands still while the observer runs."""
        return perf_counter() - self._observing

    def lap(self) -> float:
        then, self.mark = self.mark, perf_counter()
        return self.mark - then

    def count_query(self) -> None:
        self.queries += 1
        self.is_query = True

    def said(self, text: bytes) -> None:
        if self.observe or len(self._reply) < _SHOWN:
            self._reply.append(text if self.observe else text[: _SHOWN * _SHOWN])

    def close_exchange(self) -> None:
        if self.line is None and not self._reply:
            return
        number = self.queries if self.is_query else None
        line, reply = self.line, b"".join(self._reply)
        if self.is_query:
            self.latencies.add(self.mark - self.began)
        self.recent.append((number, line and line[: _SHOWN + 1], reply[: _SHOWN * _SHOWN]))
        self.line, self.is_query, self._reply = None, False, []
        if self.observe:
            self._show(self.observe, number, line, reply)
        self.began = self.mark

    def _show(self, observe: Observer, number: int | None, line: bytes | None, text: bytes) -> None:
        solver, judge, waiting = self._observed
        self._observed = self.solver, self.judge, self.waiting
        sent = None if line is None else _decode(line)
        reply = tuple(map(_decode, _split(text)))
        spent = self.solver - solver, self.judge - judge, self.waiting - waiting
        began = perf_counter()
        try:
            observe(Exchange(number, sent, reply, *spent))
        except Exception as error:
            self.observe = None
            raise Abort(error) from None
        observing = perf_counter() - began
        self._observing += observing
        self.judge += observing
        self.mark += observing

    def progress(self) -> str:
        return f"after {counted(self.queries, 'query', 'queries')}"

    def report(self, fault: Fault | None, score: float | None = None) -> Report:
        solver, judge, waiting = self.solver, self.judge, self.waiting
        timing = Timing(solver + judge + waiting, solver, judge, waiting, *self.latencies.summary())
        report = Report(Verdict.AC, "accepted", self.queries, score, None, timing)
        report.budget, report.margin = self.budget, self.margin
        report.warnings = tuple(self.warnings)
        if fault is not None:
            report.verdict = fault.verdict
            report.message, report.detail = fault.message, fault.detail
            report.recent = tuple(_shortened(*entry) for entry in self.recent)
        return report


def _shortened(number: int | None, line: Any, reply: Any) -> Exchange:
    if isinstance(line, tuple):
        line = format_line(line)
    if isinstance(reply, int):
        reply = format_line((reply,))
    sent = None if line is None else _clip(line)
    return Exchange(number, sent, tuple(map(_clip, _split(reply))))


def _split(text: bytes) -> list[bytes]:
    return text.removesuffix(b"\n").split(b"\n") if text else []


def _clip(line: bytes) -> str:
    return _decode(line[:_SHOWN]) + ("..." if len(line) > _SHOWN else "")


def _decode(line: bytes) -> str:
    return line.rstrip(b"\r\n").decode("utf-8", "backslashreplace")
