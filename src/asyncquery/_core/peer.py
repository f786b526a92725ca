"""Presents one run of a solver to a judge in Python, as a source of lines."""

from __future__ import annotations

from collections import deque

from .errors import Fault, Verdict
from .interaction import Interaction
from .limits import MIB
from .shortcut import Shortcut

MAX_LINE = 16 * MIB
_MAX_QUEUED = 1 << 16  # bytes of replies that may wait for the end of a batch


class Peer:
    """Hands out a solver's lines. Each kind says how to `flush`, `listen` and `hang_up`."""

    def __init__(self, interaction: Interaction, max_line: int = MAX_LINE) -> None:
        self.interaction = interaction
        self.run = interaction.add_run()
        self.incoming = LineBuffer(max_line)
        self.outgoing = bytearray()  # what the judge has sent, until it next listens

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

    async def close(self, error: BaseException | None = None) -> None:
        """End the run and free what it holds. `error` is what cut the interaction short."""


class LineBuffer:
    """Cuts a solver's output into lines. The result never depends on how the bytes arrive."""

    def __init__(self, max_line: int = MAX_LINE) -> None:
        self.lines: deque[bytes] = deque()
        self.partial = bytearray()
        self._max_line = max_line
        self._overflowed = False

    def feed(self, data: bytes) -> None:
        """Take more output. Nothing is kept from the first overlong line on."""
        if self._overflowed:
            return
        *complete, rest = data.split(b"\n")
        might_overflow = len(self.partial) + len(data) > self._max_line
        if complete and self.partial:
            complete[0] = bytes(self.partial) + complete[0]
            self.partial.clear()
        self.partial += rest
        if might_overflow:
            for index, length in enumerate([*map(len, complete), len(self.partial)]):
                if length > self._max_line:
                    del complete[index:]
                    self.partial.clear()
                    self._overflowed = True
                    break
        self.lines.extend(complete)

    def check(self) -> None:
        """Raise OLE for an overlong line. Call it last, since the lines before that come first."""
        if self._overflowed:
            raise Fault(Verdict.OLE, f"a line is longer than {self._max_line:,} bytes")

    def last_line(self) -> bytes | None:
        """Take the text after the last newline, which counts as a line after a clean end."""
        line = bytes(self.partial)
        self.partial.clear()
        return line if line.strip() else None
