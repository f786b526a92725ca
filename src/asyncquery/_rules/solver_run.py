"""Defines one run of a solver as its judge sees it, and the kind of run that is behind a link."""

from __future__ import annotations

import enum
from collections import deque
from collections.abc import Callable
from math import inf
from pathlib import Path
from time import perf_counter

from .._protocol.inbox import split_lines
from .._protocol.shapes import quote
from .clock import Timeout
from .errors import Fault, Verdict
from .interaction import Interaction
from .limits import MIB
from .link import LINGER, Link
from .report import FOLD_AT
from .shortcut import Shortcut, Stretch
from .tasks import Job, Tasks
from .traffic import SHOWN

MAX_LINE = 16 * MIB
MAX_UNREAD = 64 * MIB  # of the judge's text that we hold for a solver
_MAX_QUEUED = 1 << 16  # bytes of replies that may wait for the end of a batch


def unread_fault() -> Fault:
    """Make the fault of a solver for which we hold more than MAX_UNREAD."""
    return Fault(Verdict.OLE, f"the solver left over {MAX_UNREAD // MIB} MiB of replies unread")


class Stall(enum.IntEnum):
    """Whether a program can do nothing until it gets more input."""

    NO = enum.auto()
    UNKNOWN = enum.auto()
    LIKELY = enum.auto()
    CERTAIN = enum.auto()


class SolverRun:
    """One run of a solver: a coroutine, a program, the caller, or whatever is behind a link.

    A judge in Python takes lines from `receive`, and leaves its replies in `outgoing`. For that,
    each kind defines `flush`, `listen` and `hang_up`. The other judges take its output as it comes
    (`redirect`), `give` it input, and call `advance` until it `has_ended`. The defaults suit a run
    that does nothing outside `advance`.
    """

    has_ended = False
    failure: Fault | None = None  # how it ended, if not cleanly
    folder: Path | None = None  # where it runs, if it has a folder of its own
    cpu_time = 0.0
    runs_by_itself = False
    patience = inf  # the longest that a silence may last before the relay looks at the judge

    def __init__(self, interaction: Interaction, max_line: int = MAX_LINE) -> None:
        self.interaction = interaction
        self.number = interaction.add_run()  # among the case's runs, counted from 0
        self.incoming = LineBuffer(max_line)
        self.outgoing = bytearray()  # what the judge has sent, until it next awaits

    async def start(self) -> None:
        """Set it going. It is closed even if this fails."""

    async def receive(self, shortcut: Shortcut | None) -> bytes | None:
        """Return the next line, or None if the solver ended cleanly. Raise Fault if it failed.

        Before that line, any number of queries may be answered through the shortcut.
        """
        lines = self.incoming.lines
        while True:
            if shortcut and lines:
                self.outgoing += shortcut.answer_lines(lines)
            if self.outgoing and (not lines or len(self.outgoing) > _MAX_QUEUED):
                await self.flush()
            if lines:
                return lines.popleft()
            self.incoming.check()
            if not await self.listen(shortcut):
                return self.incoming.last_line()

    def take_outgoing(self) -> bytes:
        """Return what the judge has sent and the solver has not been given, and forget it."""
        data = bytes(self.outgoing)
        self.outgoing.clear()
        return data

    async def flush(self) -> None:
        """Deliver what is outgoing."""
        raise NotImplementedError

    async def listen(self, shortcut: Shortcut | None) -> bool:
        """Wait a while for more text. Return False if it has ended, or raise its Fault."""
        raise NotImplementedError

    async def hang_up(self) -> None:
        """Deliver what is outgoing, and then the end of input."""
        raise NotImplementedError

    def post(self, tasks: Tasks) -> None:
        """Start to deliver what is outgoing, if the solver can run while the judge is busy."""

    async def hold_back_judge(self) -> None:
        """Keep the judge from writing more, for as long as much that was posted is undelivered."""

    async def read_ahead(self, tasks: Tasks) -> float:
        """Take more text, if some is ready, while the judge is busy with earlier lines.

        Return the seconds after which to ask again, unless a job ends first. Any fault of the
        solver's is left for `listen`, since those lines come before it.
        """
        return inf

    async def close(self, error: BaseException | None = None) -> None:
        """End the run and free what it holds. `error` is what cut the interaction short."""

    def redirect(self, on_output: Callable[[bytes], None]) -> None:
        """Pass its output to this function, and not to `receive`."""
        raise NotImplementedError

    def give(self, data: bytes) -> None:
        """Deliver input at once."""
        raise NotImplementedError

    async def advance(self) -> bool:
        """Run it for a moment, if it does not run by itself. Return whether it did anything."""
        return False

    def dismiss(self) -> None:
        """Note that the judge program has ended."""

    def unread(self) -> int:
        """Count the bytes of input that we are holding for it."""
        return 0

    def throttle(self, paused: bool) -> None:
        """Stop taking its output for now, or go on."""

    def charge(self, seconds: float) -> None:
        """Count time that the judge spent waiting for it."""

    def stall(self) -> Stall:
        """Tell how surely it can do nothing until it gets more input."""
        return Stall.CERTAIN

    def is_stuck(self, stall: Stall) -> bool:
        """Tell whether a stall is certain, or has looked likely for long enough."""
        return stall is Stall.CERTAIN

    async def explain_stall(self, stall: Stall, unfinished: bytes, hint: str) -> Fault | None:
        """Make the fault of a run that waits while its judge does, unless it then goes on."""
        return Fault(Verdict.ILE, f"the solver waits for a reply, and the judge for a line{hint}")


class LinkRun(SolverRun):
    """A solver at the far end of a link, which we can neither start nor measure.

    The judge reads no more while replies wait to be sent, which bounds both buffers. `idle` is the
    seconds that it may take over a whole line: a trickle or blank lines do not renew them.
    """

    def __init__(
        self, link: Link, interaction: Interaction, idle: float = inf, max_line: int = MAX_LINE
    ) -> None:
        super().__init__(interaction, max_line)
        self._link = link
        self._reading = Timeout(idle, self._silence_fault(idle))
        why = f"the solver read no replies for {idle:g} s"
        self._writing = Timeout(idle, Fault(Verdict.ILE, why))
        self._timed_from = self._place()  # where the dialogue was when `_reading` was restarted
        self._is_sending = False
        # Jobs that use the link while the judge is busy. A cancelled transfer could lose bytes, so
        # the judge's next use of the link waits for them.
        self._sender: Job | None = None
        self._reader: Job | None = None

    async def flush(self) -> None:
        clock = self.interaction.clock
        clock.timeout = self._writing
        if self._sender is not None:
            await self._sender.result()
            self._sender = None
        await self._send_all()
        clock.timeout = None
        clock.charge_waiting()

    async def _send_all(self) -> None:
        self._is_sending = True
        try:
            while self.outgoing:
                self._writing.restart()
                await self._link.send(self.take_outgoing())
        finally:
            self._is_sending = False

    def post(self, tasks: Tasks) -> None:
        if not (self._is_sending or self._link.has_hung_up):
            self._is_sending = True
            self._sender = tasks.start(self._send_all)
        elif len(self.outgoing) > MAX_UNREAD:  # only the judge's own task can be held back
            self.outgoing.clear()
            self.interaction.fail_here(unread_fault())

    async def hold_back_judge(self) -> None:
        sender, clock = self._sender, self.interaction.clock
        if sender is None or len(self.outgoing) <= _MAX_QUEUED:
            return
        clock.is_judges_turn, clock.timeout, began = False, self._writing, perf_counter()
        try:
            # The judge's own scopes must not cancel this. Any outer one ends the sender too.
            while not sender.is_done:
                await sender.tasks.wait(shielded=True)
        finally:
            clock.is_judges_turn, clock.timeout = True, None
            clock.excuse_judge(began)

    async def read_ahead(self, tasks: Tasks) -> float:
        link, reader = self._link, self._reader
        is_free = reader is None or (reader.is_done and reader.error is None)
        if is_free and link.can_read_ahead and not (self.has_ended or link.has_hung_up):

            async def read() -> None:
                self._take(await link.receive())

            self._reader = tasks.start(read)
        return 0.0 if self._reader is not reader else inf

    async def hang_up(self) -> None:
        if (sender := self._sender) is not None:
            self._sender, until = None, perf_counter() + LINGER
            while not sender.is_done and (left := until - perf_counter()) > 0:
                await sender.tasks.wait(left)
            if not sender.is_done:
                await sender.tasks.stop([sender])
                self.outgoing.clear()
        await self._link.hang_up(self.take_outgoing())
        if (reader := self._reader) is not None:
            self._reader = None
            await reader.tasks.stop([reader])

    async def listen(self, shortcut: Shortcut | None) -> bool:
        if self._sender is not None:
            await self.flush()
            return True
        if self.has_ended:
            return False
        link, clock = self._link, self.interaction.clock
        if self._timed_from != self._place():
            self._reading.restart()
        clock.timeout = None if link.has_hung_up else self._reading
        try:
            if self._reader is not None:
                data: bytes | None = await self._reader.result()
                self._reader = None
            elif link.has_hung_up:
                data = await link.linger()
            elif shortcut and shortcut.room() > 0 and not self.incoming.partial:
                data = await self._answer_queries(shortcut)
            else:
                data = await link.receive()
        finally:
            clock.timeout, self._timed_from = None, self._place()
        clock.charge_waiting()
        if data is not None:
            self._take(data)
        return not self.has_ended

    def _take(self, data: bytes) -> None:
        had_partial = bool(self.incoming.partial)
        self.incoming.feed(data)
        self.has_ended = not data
        if had_partial or self.incoming.partial:
            self._reading.fault = self._silence_fault(self._reading.seconds)

    def _silence_fault(self, idle: float) -> Fault:
        """Make the fault of a line that does not come, with the advice that fits what has come."""
        advice = "raise the `idle` limit if the solver needs longer, or else flush after each line"
        if start := bytes(self.incoming.partial[:SHOWN]).strip():
            advice = f"it sent {quote(start)} with no newline: end each line, and flush"
        return Fault(Verdict.ILE, f"no line came for {idle:g} s; {advice}")

    async def _answer_queries(self, shortcut: Shortcut) -> bytes | None:
        """Answer some plain queries as they come. Return the first bytes of any other kind."""
        link, clock, longest = self._link, self.interaction.clock, self.incoming.max_line
        reading, writing, stretch = self._reading, self._writing, Stretch(shortcut)
        try:
            for _ in range(min(shortcut.room(), FOLD_AT)):
                data = await link.receive()
                if len(data) > longest or not (reply := stretch.answer(data)):
                    return data
                reading.spent = writing.spent = None  # as `restart` does, without the calls
                clock.timeout = writing
                await link.send(reply)
                clock.timeout = reading
            return None
        finally:
            clock.charge_waiting(stretch.oracle_time)
            stretch.record()

    def _place(self) -> tuple[int, float]:
        """Return something that changes with each line, unless the line is blank."""
        return self.interaction.queries, self.interaction.began


class LineBuffer:
    """Cuts a solver's output into lines. The result never depends on how the bytes arrive."""

    def __init__(self, max_line: int = MAX_LINE) -> None:
        self.lines: deque[bytes] = deque()
        self.partial = bytearray()
        self.max_line = max_line
        self.has_overflowed = False

    def feed(self, data: bytes) -> None:
        """Take more output. Nothing is kept from the first overlong line on."""
        if self.has_overflowed:
            return
        might_overflow = len(self.partial) + len(data) > self.max_line
        complete = split_lines(self.partial, data)
        if might_overflow:
            for index, length in enumerate([*map(len, complete), len(self.partial)]):
                if length > self.max_line:
                    del complete[index:]
                    self.partial.clear()
                    self.has_overflowed = True
                    break
        self.lines.extend(complete)

    def check(self) -> None:
        """Raise OLE for an overlong line. Call it last, since the lines before that come first."""
        if self.has_overflowed:
            raise Fault(Verdict.OLE, f"a line is longer than {self.max_line:,} bytes")

    def last_line(self) -> bytes | None:
        """Take the text after the last newline, which counts as a line after a clean end."""
        line = bytes(self.partial)
        self.partial.clear()
        return line if line.strip() else None
