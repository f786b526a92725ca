"""Finds the line of a batch at which a judge program stopped, by counting the judge's replies.

A judge reads ahead into a buffer of its own, so how much it has read says nothing of that.
"""

from __future__ import annotations

from collections import deque


class Unanswered:
    """The solver's lines that have had no reply yet, if each line gets one line in reply."""

    def __init__(self) -> None:
        self.count = 0
        self._chunks: deque[tuple[bytes, int]] = deque()  # each with its number of lines
        self._answered = 0  # lines of the first chunk

    def add(self, text: bytes) -> None:
        """Note some whole lines that the solver has sent."""
        self._chunks.append((text, lines := text.count(b"\n")))
        self.count += lines

    def answer(self, lines: int) -> None:
        """Strike off the earliest lines, since the judge has replied to so many."""
        lines = min(lines, self.count)
        self.count -= lines
        self._answered += lines
        while self._chunks and self._chunks[0][1] <= self._answered:
            self._answered -= self._chunks.popleft()[1]

    def lose_track(self, more: int) -> None:
        """Keep only their number, with so many more, after lines have passed by another route."""
        count = self.count + more
        self.answer(self.count)
        self.add(b"\n" * count)

    def first(self) -> bytes:
        """Return the earliest of them, or nothing if it is not known."""
        self.answer(0)
        return self._chunks[0][0].split(b"\n")[self._answered].strip() if self.count else b""
