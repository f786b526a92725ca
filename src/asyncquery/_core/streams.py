"""A solver at the far end of a byte stream."""

from __future__ import annotations

from typing import Protocol

from .log import Log
from .peer import MAX_LINE, LineBuffer
from .shortcut import Shortcut

LINGER = 1.0  # how long a solver has, after the end, to close or to write too much


class Link(Protocol):
    async def send(self, data: bytes) -> None:
        """Wait until the data is taken. It is dropped if the other side has gone."""

    async def receive(self) -> bytes:
        """Empty at the end of input."""

    async def hang_up(self, last_words: bytes) -> None:
        """Send these, and then the end of input. Never fails."""


class StreamPeer:
    """Nothing more is read while replies wait to be sent, which bounds both buffers."""

    def __init__(self, link: Link, log: Log, max_line: int = MAX_LINE) -> None:
        self._link = link
        self._log = log
        self._incoming = LineBuffer(max_line)
        self._outgoing = bytearray()
        self._ended = self._hung_up = False

    def send(self, text: bytes) -> None:
        self._outgoing += text

    async def receive(self, shortcut: Shortcut | None) -> bytes | None:
        lines = self._incoming.lines
        while True:
            if shortcut and lines:
                self._outgoing += shortcut.answer_lines(lines)
            try:
                if self._outgoing and (not lines or len(self._outgoing) > 1 << 16):
                    await self._link.send(self._take_outgoing())
                if lines:
                    return lines.popleft()
                self._incoming.check()
                if self._ended:
                    return self._incoming.last_line()
                data = await self._link.receive()
            finally:
                self._log.waiting += self._log.lap()
            self._incoming.feed(data)
            self._ended = not data

    async def hang_up(self) -> None:
        if not self._hung_up:
            self._hung_up = True
            await self._link.hang_up(self._take_outgoing())

    def _take_outgoing(self) -> bytes:
        data = bytes(self._outgoing)
        self._outgoing.clear()
        return data
