"""A running program held to its limits, and the fault, if any, with which it ends."""

from __future__ import annotations

import re
import signal
from collections.abc import Callable
from time import perf_counter, thread_time

from .._core.errors import Fault, Verdict
from .._core.limits import MIB, Allowance
from .._core.timing import FOLD_AT
from .._system.interface import Process, Stall
from .running import CHUNK, Running, Watch

MAX_STDERR = 1024 * MIB
_REVIEW_EVERY = 0.02
_LIKELY_AFTER = 0.7  # seconds of looking stalled, for runtimes whose threads never all rest
_ROUND_TRIP = 200e-6  # the pipes' share of a query, which is not the program's wall time
_OUT_OF_MEMORY = re.compile(
    rb"std::bad_alloc|^MemoryError|OutOfMemoryError: (Java heap|GC overhead|Requested array)"
    rb"|heap out of memory|runtime: out of memory|memory allocation of \d+ bytes failed",
    re.MULTILINE,
)
_UNCAUGHT = re.compile(
    r'^(?:Exception in thread ".*" )?([\w.]+(?:Error|Exception)\b.*)', re.MULTILINE
)
_SIGNALS = {
    "SIGSEGV": "an invalid memory access",
    "SIGABRT": "an abort, such as a failed assertion or an uncaught exception",
    "SIGFPE": "an arithmetic error, such as division by zero",
    "SIGILL": "an illegal instruction, often from a missing return",
}


def describe_status(status: int, wrapped: bool = False) -> str:
    number = status - 128 if wrapped else -status
    if number not in set(signal.Signals):
        return f"exited with status {status}"
    name = signal.Signals(number).name
    return f"was killed by {name}" + (f": {_SIGNALS[name]}" if name in _SIGNALS else "")


class Limited(Running):
    def __init__(
        self,
        watch: Watch,
        process: Process,
        on_output: Callable[[bytes], None],
        limits: Allowance,
        overhead: int = 0,
        wrapped: bool = False,
    ) -> None:
        super().__init__(watch, process, on_output)
        self.limits = limits
        self.output_left = int(limits.output * MIB)
        self.round_trips = 0
        self._needs_sample = not process.ends_with_its_peak  # of its memory, when it first writes
        self.waited = 0.0  # by the other side, for this program
        self.next_review = perf_counter() + _REVIEW_EVERY / 4
        self._most_memory = limits.memory + overhead
        self._wrapped = wrapped  # in a shell, which reports signal n as status 128 + n
        self._cpu = 0.0
        self._memory: float | None = None
        self._broken: Fault | None = None
        self._silence = (0.0, 0.0, 0)  # waited, starved and output_left when it began
        self._our_clocks: tuple[float, float] | None = None
        self._stalled_since: float | None = None

    @property
    def cpu_time(self) -> float:
        return max(self._cpu, self.final.cpu)

    @property
    def memory(self) -> float | None:
        return max(self._memory or 0.0, self.final.memory or 0.0) or None

    @property
    def can_go_in_step(self) -> bool:
        """Whether a fast route may use its pipes for a stretch, bypassing `accept` and `give`."""
        return (
            not (self._needs_sample or self.backlog)
            and self.output_left > FOLD_AT * CHUNK
            and self.takes_input
            and self.gives_output
        )

    def accept(self, data: bytes) -> None:
        if self._needs_sample and data and self.status is None:
            self._needs_sample = False
            self._memory = max(self._memory or 0.0, self.process.own_memory() or 0.0)
        room = self.output_left
        self.count_output(len(data), 1)
        if self.output_left < 0 and data:
            self._stop(Verdict.OLE, f"wrote more than {self.limits.output:g} MiB")
            if room > 0:
                self.on_output(data[:room])
        else:
            super().accept(data)

    def count_output(self, size: int, round_trips: int) -> None:
        self.output_left -= size
        self.round_trips += round_trips
        if round_trips:
            self._stalled_since = None

    def review(self) -> None:
        """Measure it, and kill it if it is over a limit. Call this when `next_review` has come."""
        began = perf_counter()
        if self.status is None:
            used = self.process.usage()
            self._cpu = max(self._cpu, used.cpu)
            self.final = used
            self._memory = max(self._memory or 0.0, used.memory or 0.0)
            if over := self._over_limit():
                self._stop(*over)
            elif self._wall_time(used.starved) > self.limits.wall:
                self._stop(
                    Verdict.TLE,
                    f"ran for more than {self.limits.wall:g} s of wall time, "
                    "without using up its CPU time",
                )
        now = perf_counter()
        self.next_review = now + min(0.1, max(_REVIEW_EVERY, 100 * (now - began)))

    def _wall_time(self, starved: float) -> float:
        """The time waited for it, less what a busy machine or a busy event loop added."""
        clocks = thread_time(), self.watch.host.system.starved()
        self._our_clocks = self._our_clocks or clocks
        our_delay = clocks[1] - self._our_clocks[1]
        if not self.watch.host.dedicated:
            our_delay += clocks[0] - self._our_clocks[0]
        if self._silence[2] != self.output_left:
            self._silence = self.waited, starved, self.output_left
        silent = self.waited - self._silence[0] - (starved - self._silence[1])
        return max(silent, self.waited - starved - our_delay - self.round_trips * _ROUND_TRIP)

    def stall(self) -> Stall:
        """Whether, at this moment, it waits for input that it does not have."""
        if self.status is not None or self.backlog or not self.takes_input:
            return Stall.NO
        stall = self.process.stall([self.process.stdin])
        if stall is not Stall.LIKELY:
            self._stalled_since = None
        elif self._stalled_since is None:
            self._stalled_since = perf_counter()
        return stall

    def is_stuck(self, stall: Stall) -> bool:
        """Whether a stall is certain, or has looked likely for long enough."""
        if stall is Stall.LIKELY and self._stalled_since is not None:
            return perf_counter() > self._stalled_since + _LIKELY_AFTER
        return stall is Stall.CERTAIN

    def fault(self, who: str = "the solver") -> Fault | None:
        """How it failed, once it has ended."""
        if self._broken is not None:
            verdict, what = self._broken.verdict, self._broken.message
        elif over := self._over_limit():
            verdict, what = over
        elif not self.status:
            return None
        elif _OUT_OF_MEMORY.search(self.stderr):
            verdict, what = (
                Verdict.MLE,
                f"ran out of memory; the limit is {self.limits.memory:g} MiB",
            )
        else:
            verdict, what = Verdict.RTE, describe_status(self.status, self._wrapped)
            if uncaught := _UNCAUGHT.findall(self.error_text()):
                what += f": {uncaught[-1][:200]}"
        return Fault(verdict, f"{who} {what}", self.error_text())

    def broke_a_limit(self) -> bool:
        return self._broken is not None or self._over_limit() is not None

    def _over_limit(self) -> tuple[Verdict, str] | None:
        if (self.memory or 0) > self._most_memory:
            return Verdict.MLE, f"used more than {self.limits.memory:g} MiB of memory"
        if self.cpu_time > self.limits.time:
            return Verdict.TLE, f"used more than {self.limits.time:g} s of CPU time"
        if self.final.written > self.limits.output or self.status == -signal.SIGXFSZ:
            return Verdict.OLE, f"wrote more than {self.limits.output:g} MiB to files"
        if self._wrapped and self.final.tasks > 512:
            return Verdict.RTE, "had more than 512 processes and threads"
        if self.stderr_size > MAX_STDERR:
            return Verdict.OLE, f"wrote more than {MAX_STDERR // MIB:,} MiB to stderr"
        return None

    def _stop(self, verdict: Verdict, what: str) -> None:
        self._broken = self._broken or Fault(verdict, what)
        self.kill()
