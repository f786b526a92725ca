"""One dialogue's record: its counts, its clock, its last exchanges and its first fault.

Every change to the record is made here, and so is every report.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Awaitable, Iterator, Sequence
from typing import Any, Callable

from .._protocol.shapes import format_line
from .case import Case
from .clock import Clock
from .errors import Abort, Fault, Verdict, counted
from .report import Exchange, Report
from .timing import Latencies, Timing

Observer = Callable[[Exchange], object]
Served = tuple[Any, Any]  # a line and its reply; fast routes leave them as tokens and an integer

RECENT = 8  # exchanges that a report keeps
_SHOWN = 200  # bytes of each line, and lines of each reply, that a report keeps
_QUERY = re.compile(rb"^[ \t]*[^!\s]", re.MULTILINE)


class Budget:
    """A limit on queries, and how many of them are left."""

    def __init__(self, limit: int) -> None:
        self.limit = self.left = limit


class Interaction:
    """Records the dialogue between one judge and every run of one solver on one case."""

    def __init__(self, observe: Observer | None = None) -> None:
        self.clock = Clock()
        self.observe = observe
        self.unseen: list[Exchange] = []  # what `show` has yet to give the observer
        self.fault: Fault | Abort | None = None
        self.queries = 0
        self.runs = 0
        self.run = 0  # the run of the solver that the open exchange is with, counted from 0
        self.line: bytes | None = None  # the solver's line in the open exchange
        self.is_query = False
        self.began = self.clock.mark  # when the last exchange ended
        self._reply: list[bytes] = []
        # Each entry has a run, the number of its last query, and some exchanges in a row.
        self._recent: deque[tuple[int, int | None, Sequence[Served]]] = deque(maxlen=RECENT)
        self._latencies = Latencies()
        self._budgets: list[Budget] = []
        self._observed = (0.0, 0.0, 0.0)
        self._cpu_times: list[float] = []
        self._report = Report(Verdict.AC, "accepted")

    def begin(self) -> None:
        """Start the clock afresh, since building programs and making the case cost nobody time."""
        self.clock.lap()
        self.began = self.clock.mark

    def add_run(self) -> int:
        """Return the number of a new run of the solver."""
        self.runs += 1
        return self.runs - 1

    def add_budget(self, limit: int) -> Budget:
        self._budgets.append(Budget(limit))
        return self._budgets[-1]

    def add_usage(self, cpu_time: float, memory: float | None, stderr: str) -> None:
        """Note what one process used. Limits hold for each alone, so the most counts."""
        report = self._report
        self._cpu_times.append(cpu_time)
        report.cpu_time = max(self._cpu_times)
        report.memory = max(report.memory or 0.0, memory or 0.0) or None
        report.detail = report.detail if self.fault is None and report.detail else stderr

    def warn(self, warning: str) -> None:
        if warning and warning not in self._report.warnings:
            self._report.warnings += (warning,)

    def heard(self, line: bytes | None, run: int) -> None:
        """Open an exchange with a line of the solver's."""
        self.line, self.run = line, run

    def count_query(self) -> None:
        self.queries += 1
        self.is_query = True

    def overheard(self, text: bytes, run: int = 0) -> None:
        """Record whole lines that no judge of ours reads. Those that start with `!` are answers."""
        lines = text.rstrip().rsplit(b"\n", -1 if self.observe else RECENT)
        if len(lines) > RECENT and not self.observe:
            self.close_exchange()
            unlisted = len(_QUERY.findall(lines.pop(0)))
            self.queries += unlisted
            self._latencies.add(0.0, unlisted)
        for line in lines:
            if first := line.lstrip()[:1]:
                self.close_exchange()
                self.heard(line, run)
                if first != b"!":
                    self.count_query()

    def said(self, text: bytes, run: int = 0) -> None:
        """Record what the judge sent."""
        if run != self.run:
            self.close_exchange()
            self.run = run
        if self.observe or len(self._reply) < _SHOWN:
            self._reply.append(text if self.observe else text[: _SHOWN * _SHOWN])

    def close_exchange(self) -> None:
        if self.line is None and not self._reply:
            return
        clock, number = self.clock, self.queries if self.is_query else None
        line, reply = self.line, b"".join(self._reply)
        if self.is_query:
            self._latencies.add(clock.mark - self.began)
        kept = line and line[: _SHOWN + 1], reply[: _SHOWN * _SHOWN]
        self._recent.append((self.run, number, (kept,)))
        self.line, self.is_query, self._reply, self.began = None, False, [], clock.mark
        if self.observe:
            solver, judge, waiting = self._observed
            self._observed = clock.solver, clock.judge, clock.waiting
            spent = clock.solver - solver, clock.judge - judge, clock.waiting - waiting
            sent, lines = None if line is None else _decode(line), map(_decode, _split(reply))
            self.unseen.append(Exchange(number, sent, tuple(lines), *spent, self.run))

    def next_pass(self, run: int) -> None:
        """Mark that a fresh run of the solver takes the place of this one, which has ended."""
        self.close_exchange()
        if self.observe:
            self.unseen.append(Exchange(None, None, (), run=run))

    def add_batch(self, run: int, last: Sequence[Served], latencies: list[float] | int) -> None:
        """Record the queries that a fast route has answered, of which `last` are the last.

        Each has its latency. Or else their count is given, and they share the time that they took.
        """
        if isinstance(latencies, int):
            count = latencies
            self._latencies.add((self.clock.mark - self.began) / count, count)
            self.began = self.clock.mark
        else:
            count = len(latencies)
            self._latencies.extend(latencies)
            self.began += sum(latencies)
        self.queries += count
        self._recent.append((run, self.queries, last[-RECENT:]))

    async def show(self) -> None:
        """Give the observer what it has not seen. The solver is not charged for its time."""
        while self.unseen and self.observe:
            exchanges, self.unseen = self.unseen, []
            try:
                for exchange in exchanges:
                    pending = self.observe(exchange)
                    if pending is not None and isinstance(pending, Awaitable):
                        await pending
            except Exception as error:
                self.observe, self.fault = None, Abort(error)
                raise self.fault from None
            self.clock.charge_judge()
            self.began = self.clock.mark

    def place(self, is_about_line: bool = False) -> str:
        """Say how far the dialogue has come, for the start of a message."""
        run = f"run {self.run + 1}, " if self.runs > 1 else ""
        if is_about_line and self.is_query:
            return f"{run}query {self.queries:,}"
        return f"{run}after {counted(self.queries, 'query', 'queries')}"

    def fail(self, fault: Fault | Abort) -> Fault | Abort:
        """Latch a fault unless there was an earlier one, and return the first."""
        self.fault = self.fault or fault
        return self.fault

    def fail_here(self, fault: Fault) -> Fault | Abort:
        """Latch a fault, with a message that starts with the place in the dialogue."""
        return self.fail(Fault(fault.verdict, f"{self.place()}: {fault.message}", fault.detail))

    def check(self) -> None:
        """Raise the latched fault, if there is one."""
        if self.fault is not None:
            raise self.fault

    def rule(self, score: float | None, message: str = "", detail: str = "") -> None:
        """Take the judge's score, and its words on accepting the solver."""
        report = self._report
        report.score, report.message = score, message or report.message
        report.detail = detail or report.detail

    def report(self, case: Case, generated: bytes | None = None) -> Report:
        """Make the report, or raise the error that aborted the interaction.

        `generated` is a generator program's text, which a failure keeps for saving.
        """
        if isinstance(self.fault, Abort):
            raise self.fault.error from None
        report, clock = self._report, self.clock
        # We only see a process wait, so its CPU time is what it gets of the waiting.
        used = min(clock.waiting, sum(self._cpu_times))
        wall = clock.solver + clock.judge + clock.waiting
        solver, waiting = clock.solver + used, clock.waiting - used
        report.timing = Timing(wall, solver, clock.judge, waiting, *self._latencies.summary())
        report.queries = self.queries
        report.size, report.family, report.seed = case.size, case.family, case.seed
        report.test = None if case.file is None else str(case.file)
        if self._budgets:
            report.budget = sum([budget.limit for budget in self._budgets])
            report.margin = min([budget.left for budget in self._budgets])
        if self.fault is not None:
            report.verdict, report.message = self.fault.verdict, self.fault.message
            report.detail = self.fault.detail or report.detail
            report.recent = tuple(self._last_exchanges())[-RECENT:]
            report._input = generated
        return report

    def _last_exchanges(self) -> Iterator[Exchange]:
        for run, last, served in self._recent:
            for behind, (line, reply) in zip(range(len(served) - 1, -1, -1), served):
                line = format_line(line) if isinstance(line, tuple) else line
                reply = format_line((reply,)) if isinstance(reply, int) else reply
                sent, lines = None if line is None else _clip(line), map(_clip, _split(reply))
                yield Exchange(last and last - behind, sent, tuple(lines), run=run)


def report_of(fault: Fault, case: Case) -> Report:
    """Make the report of an interaction that never began, or whose process was lost."""
    interaction = Interaction()
    interaction.fail(fault)
    return interaction.report(case)


def _split(text: bytes) -> list[bytes]:
    return text.removesuffix(b"\n").split(b"\n") if text else []


def _clip(line: bytes) -> str:
    line = line.rstrip(b"\r\n")
    return _decode(line[:_SHOWN]) + ("..." if len(line) > _SHOWN else "")


def _decode(line: bytes) -> str:
    return line.rstrip(b"\r\n").decode("utf-8", "backslashreplace")
