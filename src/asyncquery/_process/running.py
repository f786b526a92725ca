"""Defines a running program: its pipes, its limits, and the fault, if any, with which it ends."""

from __future__ import annotations

import enum
import re
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from time import perf_counter
from typing import Self

import anyio

from .._rules.clock import Account, time_fault
from .._rules.errors import Fault, Verdict
from .._rules.limits import MIB, SettledLimits
from .._rules.solver_run import Stall
from .._rules.traffic import Excerpt
from .crashes import crash_headline, sanitizer_finding
from .host import Workspace
from .monitor import CHUNK, Channel, Monitor
from .own_thread import starved
from .placement import OPENING_LINES
from .system import Process, Usage

MAX_STDERR = 1024 * MIB
MAYBE_UNFLUSHED = "if it waits for a reply, flush after each line"
MAX_TASKS = 512  # processes and threads at once, in a sandbox
_LIKELY_AFTER = 0.7  # seconds of looking stalled, for runtimes whose threads never all rest
_ROOM_FOR_A_STRETCH = 16 * MIB  # of the output limit
_LONGEST_FINDING = 4096  # bytes
_DRAIN_TIME = 2.0  # for a descendant that escaped us and still holds the pipes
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


class Role(enum.Enum):
    """What a program is run for."""

    SOLVER = enum.auto()
    JUDGE = enum.auto()  # it holds a dialogue with a solver
    TOOL = enum.auto()  # such as a compiler, a checker or a generator
    WORKER = enum.auto()  # one of our own processes, which is held to no limits


class RunningProgram(Channel):
    """A program that `spawn` has started. It is killed when it passes a limit, or is closed.

    `overhead` is the memory that its runtime may use beyond the limit. A `wrapped` program runs
    under a shell, which reports signal n as status 128 + n.
    """

    def __init__(
        self,
        monitor: Monitor,
        process: Process,
        on_output: Callable[[bytes], object],
        limits: SettledLimits,
        role: Role,
        overhead: int = 0,
        wrapped: bool = False,
    ) -> None:
        super().__init__(monitor, process, on_output)
        self.process = process
        self.limits = limits
        self.account = Account(limits)
        self.used = Usage()  # as last measured
        self.status: int | None = None
        self.output_left = int(limits.output * MIB)
        self.own_workspace: Workspace | None = None  # to hand back at the end

        self.stderr = Excerpt(1 << 16 if role in (Role.SOLVER, Role.WORKER) else MIB)
        self.on_stderr: Callable[[bytes], object] = id
        self.heeds_stderr = True
        self.counts_stderr = False  # toward the output limit
        self.finding = ""  # a sanitizer's first, which a long stderr might otherwise cut out
        self.own_files: Sequence[str] = ()  # the sources in which a crash is looked for
        self._stderr_line = b""  # the start of a line, since a finding is written in pieces

        self._role = role
        self._wrapped = wrapped
        self._most_memory = limits.memory + overhead
        # Where the system cannot tell a small peak at the end, it is sampled at the first output.
        self._early_memory = 0.0 if process.reports_exact_peak else None
        self._broken: Fault | None = None  # the limit at which it was stopped
        self._we_starved: float | None = None  # our own time without a core, at the first review
        self._stalled_since: float | None = None
        self._reaped_at = 0.0
        self._open |= {process.stderr, process.exit}
        try:
            monitor.add(process.stdout, self._read_output)
            monitor.add(process.stderr, self._read_stderr)
            monitor.first.add(process.stderr)
            monitor.add(process.exit, self.kill)
        except BaseException:
            self._release()
            raise
        monitor.usages.append(self.measure)
        if role is not Role.WORKER:
            monitor.reviews.append(self._review)

    @property
    def cpu_time(self) -> float:
        return self.used.cpu

    @property
    def memory(self) -> float | None:
        return max(self._early_memory or 0.0, self.used.memory or 0.0) or None

    # Its output

    @property
    def can_go_in_step(self) -> bool:
        """Whether the pump may use its pipes for a stretch, bypassing `accept` and `give`."""
        return (
            self.monitor.may_block
            and self.account.round_trips >= OPENING_LINES
            and not self.backlog
            and self.output_left > _ROOM_FOR_A_STRETCH
            and self.takes_input
            and self.gives_output
        )

    def accept(self, data: bytes) -> None:
        if self._early_memory is None and data and self.status is None:
            self._early_memory = self.process.own_memory() or 0.0
        if not data:
            super().accept(data)
        elif allowed := self.within_limit(data):
            self.on_output(allowed)

    def within_limit(self, data: bytes, round_trips: int = 1) -> bytes:
        """Count some output, and return the part that the limit allows. Beyond it, it is killed."""
        room = max(0, self.output_left)
        self.count_output(len(data), round_trips)
        if self.output_left < 0:
            self._stop(Fault(Verdict.OLE, f"wrote more than {self.limits.output:g} MiB"))
        return data[:room]

    def count_output(self, size: int, round_trips: int) -> None:
        """Charge some bytes to its output limit, and note the round trips that they made."""
        self.output_left -= size
        if round_trips:
            self.account.round_trips += round_trips
            self._stalled_since = None
            if self.account.round_trips == OPENING_LINES and self._role is Role.SOLVER:
                self.monitor.placement.begin()

    def error_text(self) -> str:
        """Return the excerpt of its stderr that was kept."""
        return self.stderr.text().strip("\n")

    def _read_stderr(self) -> None:
        try:
            data = self.process.read(self.process.stderr, CHUNK)
        except BlockingIOError:
            return
        if not data:
            self._close(self.process.stderr)
        elif self.heeds_stderr:
            self.stderr.feed(data)
            self.on_stderr(data)
            self._look_for_finding(data)
            if self.counts_stderr:
                self.within_limit(data, 0)

    def _look_for_finding(self, data: bytes) -> None:
        if not self.finding:
            lines, _, unfinished = (self._stderr_line + data).rpartition(b"\n")
            self._stderr_line = unfinished[-_LONGEST_FINDING:]
            if b"runtime error: " in lines or b"Sanitizer" in lines:
                self.finding = sanitizer_finding(lines.decode("utf-8", "replace"))

    # Whether it waits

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

    # Its limits

    def measure(self) -> Usage:
        """Return what it has used so far."""
        if self.status is None:
            self.used = self.process.usage()
        return self.used

    def _review(self) -> None:
        """Measure it, and kill it if it is over a limit."""
        if self.status is not None:
            return
        used, ours = self.measure(), starved()
        self._we_starved = ours if self._we_starved is None else self._we_starved
        self.account.measure(used.cpu, used.starved, ours - self._we_starved)
        if fault := self._over_limit():
            self._stop(fault)
        elif fault := self.account.fault(who=""):
            fault.message += f"; {MAYBE_UNFLUSHED}" * (self.stall() is Stall.UNKNOWN)
            self._stop(fault)

    def _over_limit(self) -> Fault | None:
        """Find the limit that it was last measured to be over. The message lacks its subject."""
        limits, used = self.limits, self.used
        if (self.memory or 0) > self._most_memory:
            return Fault(Verdict.MLE, f"used more than {limits.memory:g} MiB of memory")
        if fault := time_fault(limits, used.cpu, who=""):
            return fault
        if used.written > limits.output or self._died_of_a_large_file():
            return Fault(Verdict.OLE, f"wrote more than {limits.output:g} MiB to files")
        if self._wrapped and used.tasks > MAX_TASKS:
            return Fault(Verdict.RTE, f"had more than {MAX_TASKS} processes and threads")
        if self.stderr.size > MAX_STDERR:
            return Fault(Verdict.OLE, f"wrote more than {MAX_STDERR // MIB:,} MiB to stderr")
        return None

    def _died_of_a_large_file(self) -> bool:
        number = _signal_of(self.status or 0, self._wrapped)
        return sys.platform != "win32" and number == signal.SIGXFSZ

    def _stop(self, fault: Fault) -> None:
        self._broken = self._broken or fault
        self.kill()

    def broke_a_limit(self) -> bool:
        """Tell whether it was stopped at a limit, or has been measured to be over one."""
        return self._broken is not None or self._over_limit() is not None

    # Its end

    @property
    def ended(self) -> bool:
        """Whether it is dead, and all that it wrote has been read."""
        if self.status is None:
            return False
        if self._open and perf_counter() > self._reaped_at + _DRAIN_TIME:
            return not self.monitor.catch_up()
        return not self._open

    async def finish(self) -> None:
        """Wait for its end, which is all its own time."""
        while not self.ended:
            await self.monitor.wait()
            self.account.charge(self.monitor.waited)

    def fault(self, who: str = "the solver") -> Fault | None:
        """Return the fault with which it has ended, or None if it ended cleanly."""
        if broken := self._broken or self._over_limit():
            verdict, what = broken.verdict, broken.message.strip()
        elif not self.status and self.finding:
            verdict, what = Verdict.RTE, f"ended, but a sanitizer found {self.finding}"
        elif not self.status:
            return None
        elif _OUT_OF_MEMORY.search(self.error_text()):
            verdict = Verdict.MLE
            what = f"ran out of memory; the limit is {self.limits.memory:g} MiB"
        else:
            verdict, what = Verdict.RTE, describe_status(self.status, self._wrapped)
            if headline := crash_headline(self.error_text(), self.own_files):
                what = f"{what.partition(':')[0]}: {headline}"
        return Fault(verdict, f"{who} {what}", self.error_text())

    def throttle(self, paused: bool) -> None:
        super().throttle(paused and self.status is None)

    def kill(self) -> None:
        """Kill whatever is left of it, and record its exit status and what it used."""
        if self.status is None:
            self.monitor.placement.remove(self.process)
            self._close(self.process.exit)  # first, since reaping may need a spare descriptor
            self.status, self.used = self.process.reap()
            self._reaped_at = perf_counter()
            self._close(self.process.stdin)
            self.backlog.clear()

    async def close(self) -> None:
        """Kill it and all that it started, and free what it holds."""
        try:
            if self.status is None and not self.monitor.host.dedicated:
                # The loop's other tasks can run while the system tears it down.
                self.process.kill()
                self.heeds_stderr, self.on_output = False, id
                with anyio.move_on_after(_DRAIN_TIME, shield=True):
                    await anyio.wait_readable(self.process.exit)
        finally:
            workspace, self.own_workspace = self.own_workspace, None
            async with workspace or nullcontext():
                self._release()

    def _release(self) -> None:
        try:
            self.kill()
        finally:
            self.close_pipes()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
