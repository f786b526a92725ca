"""Holds a running program to its limits, and finds the fault, if any, with which it ends."""

from __future__ import annotations

import re
import signal
import sys
from collections.abc import Callable, Sequence
from time import perf_counter

from .._core.clock import overtime
from .._core.errors import Fault, Verdict
from .._core.limits import MIB, SettledLimits
from .._core.party import Stall
from .._core.timing import FOLD_AT
from .._system.interface import Process
from .._system.own_thread import starved
from .._system.placement import OPENING_LINES
from .crashes import crash_headline, sanitizer_finding
from .running import CHUNK, Channel, Monitor, RunningProcess

MAX_STDERR = 1024 * MIB
MAYBE_UNFLUSHED = "if it waits for a reply, flush after each line"
MAX_TASKS = 512  # processes and threads at once, in a sandbox
_LIKELY_AFTER = 0.7  # seconds of looking stalled, for runtimes whose threads never all rest
_LONGEST_FINDING = 4096  # bytes
ROUND_TRIP = 200e-6  # the pipes' share of a query, which is not the program's wall time
_OUT_OF_MEMORY = re.compile(
    r"std::bad_alloc|^MemoryError|OutOfMemoryError: (Java heap|GC overhead|Requested array)"
    r"|heap out of memory|runtime: out of memory|memory allocation of \d+ bytes failed",
    re.MULTILINE,
)
_SIGNALS = {
    "SIGSEGV": "an invalid memory access",
    "SIGABRT": "an abort, such as a failed assertion or an uncaught exception",
    "SIGFPE": "an arithmetic error, such as division by zero",
    "SIGILL": "an illegal instruction, often from a missing return",
}


def _signal_of(status: int, wrapped: bool) -> int:
    """Return the number of the signal that an exit status would stand for."""
    return status - 128 if wrapped else -status


def describe_status(status: int, wrapped: bool = False) -> str:
    """Say how a program ended. A `wrapped` one reports signal n as status 128 + n."""
    number = _signal_of(status, wrapped)
    if number not in set(signal.Signals):
        return f"exited with status {status}"
    name = signal.Signals(number).name
    return f"was killed by {name}" + (f": {_SIGNALS[name]}" if name in _SIGNALS else "")


class LimitedProcess(RunningProcess):
    """A running program that is killed when it passes a limit."""

    def __init__(
        self,
        monitor: Monitor,
        process: Process,
        on_output: Callable[[bytes], object],
        limits: SettledLimits,
        overhead: int = 0,
        wrapped: bool = False,
    ) -> None:
        super().__init__(monitor, process, on_output)
        self.limits = limits
        self.output_left = int(limits.output * MIB)
        self.round_trips = 0
        self.is_solver = False
        self.counts_stderr = False  # toward the output limit
        self.finding = ""  # a sanitizer's first, which a long stderr might otherwise cut out
        self._stderr_line = b""  # the start of a line, since a finding is written in pieces
        self.own_files: Sequence[str] = ()  # the sources in which a crash is looked for
        self._needs_sample = not process.ends_with_its_peak  # of its memory, when it first writes
        self.waited = 0.0  # by the other side, for this program
        self._most_memory = limits.memory + overhead
        self._wrapped = wrapped  # in a shell, which reports signal n as status 128 + n
        self._memory: float | None = None
        self._broken: Fault | None = None
        self._silence = (0.0, 0.0, 0)  # waited, starved and round_trips when it began
        self._we_starved: float | None = None  # our own time without a core, at the first review
        self._stalled_since: float | None = None
        monitor.reviews.append(self.review)

    @property
    def cpu_time(self) -> float:
        return self.used.cpu

    @property
    def memory(self) -> float | None:
        return max(self._memory or 0.0, self.used.memory or 0.0) or None

    @property
    def can_go_in_step(self) -> bool:
        """Whether a fast route may use its pipes for a stretch, bypassing `accept` and `give`."""
        return (
            self.monitor.may_block
            and self.round_trips >= OPENING_LINES
            and not self.backlog
            and self.output_left > FOLD_AT * CHUNK
            and self.takes_input
            and self.gives_output
        )

    def accept(self, data: bytes) -> None:
        if self._needs_sample and data and self.status is None:
            self._needs_sample = False
            self._memory = max(self._memory or 0.0, self.process.own_memory() or 0.0)
        if not data:
            super().accept(data)
        elif allowed := self.within_limit(data):
            self.on_output(allowed)

    def within_limit(self, data: bytes, round_trips: int = 1) -> bytes:
        """Count some output, and return the part that the limit allows. Beyond it, it is killed."""
        room = max(0, self.output_left)
        self.count_output(len(data), round_trips)
        if self.output_left < 0:
            self._stop(Verdict.OLE, f"wrote more than {self.limits.output:g} MiB")
        return data[:room]

    def _take_stderr(self, data: bytes) -> None:
        super()._take_stderr(data)
        if not self.finding:
            lines, _, unfinished = (self._stderr_line + data).rpartition(b"\n")
            self._stderr_line = unfinished[-_LONGEST_FINDING:]
            if b"runtime error: " in lines or b"Sanitizer" in lines:
                self.finding = sanitizer_finding(lines.decode("utf-8", "replace"))
        if self.counts_stderr:
            self.within_limit(data, 0)

    def count_output(self, size: int, round_trips: int) -> None:
        """Charge some bytes to its output limit, and note the round trips that they made."""
        self.output_left -= size
        self.round_trips += round_trips
        if round_trips and self.round_trips == OPENING_LINES and self.is_solver:
            self.monitor.placement.begin()
        if round_trips:
            self._stalled_since = None

    def review(self) -> None:
        """Measure it, and kill it if it is over a limit."""
        if self.status is None:
            self.used = self.process.usage()
            if over := self._over_limit():
                self._stop(*over)
            elif why := overtime(self.limits, wall=self._wall_time()):
                cannot_tell = self.stall() is Stall.UNKNOWN
                self._stop(Verdict.TLE, f"{why}; {MAYBE_UNFLUSHED}" if cannot_tell else why)

    async def finish(self) -> None:
        """Wait for its end, which is all its own time."""
        while not self.ended:
            await self.monitor.wait()
            self.waited += self.monitor.waited

    def _wall_time(self) -> float:
        """Return the time waited for it, less what a busy machine and the pipes added."""
        ours = starved()
        self._we_starved = ours if self._we_starved is None else self._we_starved
        if self._silence[2] != self.round_trips:
            self._silence = self.waited, self.used.starved, self.round_trips
        silent = self.waited - self._silence[0] - (self.used.starved - self._silence[1])
        delays = self.used.starved + ours - self._we_starved + self.round_trips * ROUND_TRIP
        return max(silent, self.waited - delays)

    def stall(self, channels: Sequence[Channel] = ()) -> Stall:
        """Tell whether it waits for input that it does not have, on these channels or its own."""
        inputs = [each for channel in channels or [self] for each in channel.empty_inputs()]
        if self.status is not None or not inputs:
            return Stall.NO
        stall = self.process.stall(inputs)
        if stall is not Stall.LIKELY:
            self._stalled_since = None
        elif self._stalled_since is None:
            self._stalled_since = perf_counter()
        return stall

    def is_stuck(self, stall: Stall) -> bool:
        """Tell whether a stall is certain, or has looked likely for long enough."""
        if stall is Stall.LIKELY and self._stalled_since is not None:
            return perf_counter() > self._stalled_since + _LIKELY_AFTER
        return stall is Stall.CERTAIN

    def fault(self, who: str = "the solver") -> Fault | None:
        """Return the fault with which it has ended, or None if it ended cleanly."""
        if self._broken is not None:
            verdict, what = self._broken.verdict, self._broken.message
        elif over := self._over_limit():
            verdict, what = over
        elif not self.status and self.finding:
            verdict, what = Verdict.RTE, f"ended, but a sanitizer found {self.finding}"
        elif not self.status:
            return None
        elif _OUT_OF_MEMORY.search(self.error_text()):
            verdict, what = (
                Verdict.MLE,
                f"ran out of memory; the limit is {self.limits.memory:g} MiB",
            )
        else:
            verdict, what = Verdict.RTE, describe_status(self.status, self._wrapped)
            if headline := crash_headline(self.error_text(), self.own_files):
                what = (
                    f"{describe_status(self.status, self._wrapped).partition(':')[0]}: {headline}"
                )
        return Fault(verdict, f"{who} {what}", self.error_text())

    def broke_a_limit(self) -> bool:
        """Tell whether it was stopped at a limit, or has been measured to be over one."""
        return self._broken is not None or self._over_limit() is not None

    def _over_limit(self) -> tuple[Verdict, str] | None:
        if (self.memory or 0) > self._most_memory:
            return Verdict.MLE, f"used more than {self.limits.memory:g} MiB of memory"
        if why := overtime(self.limits, self.cpu_time):
            return Verdict.TLE, why
        if self.used.written > self.limits.output or self._died_of_a_large_file():
            return Verdict.OLE, f"wrote more than {self.limits.output:g} MiB to files"
        if self._wrapped and self.used.tasks > MAX_TASKS:
            return Verdict.RTE, f"had more than {MAX_TASKS} processes and threads"
        if self.stderr.size > MAX_STDERR:
            return Verdict.OLE, f"wrote more than {MAX_STDERR // MIB:,} MiB to stderr"
        return None

    def _died_of_a_large_file(self) -> bool:
        number = _signal_of(self.status or 0, self._wrapped)
        return sys.platform != "win32" and number == signal.SIGXFSZ

    def _stop(self, verdict: Verdict, what: str) -> None:
        self._broken = self._broken or Fault(verdict, what)
        self.kill()
