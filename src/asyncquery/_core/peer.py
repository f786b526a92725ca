"""The solver as a judge sees it: a source of lines."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, Protocol

from .errors import Fault, Verdict
from .limits import MIB

if TYPE_CHECKING:
    from .shortcut import Shortcut

MAX_LINE = 16 * MIB


class Peer(Protocol):
    def send(self, text: bytes) -> None:
        """Queue text for the solver."""

    async def receive(self, shortcut: Shortcut | None) -> bytes | None:
        """The solver's next line, or None if it ended cleanly. Raises Fault if it failed.

        Before that line, the peer may answer any number of queries through the shortcut.
        """

    async def hang_up(self) -> None:
        """Deliver what is queued, and then the end of input."""


class LineBuffer:
    """Cuts a solver's output into lines. The result never depends on how the bytes arrive."""

    def __init__(self, max_line: int = MAX_LINE) -> None:
        self.lines: deque[bytes] = deque()
        self.partial = bytearray()
        self._max_line = max_line
        self._overflowed = False

    def feed(self, data: bytes) -> None:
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
        """Call when the lines have run out: an overlong one counts only after those before it."""
        if self._overflowed:
            raise Fault(Verdict.OLE, f"a line is longer than {self._max_line:,} bytes")

    def last_line(self) -> bytes | None:
        """After a clean end, text with no newline counts as a line."""
        line = bytes(self.partial)
        self.partial.clear()
        return line if line.strip() else None
