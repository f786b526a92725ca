"""Implements the server's end of a connection, and its fast route for a client in lock-step.

Anyio's socket streams would do, but each of their reads registers the socket with the loop and
removes it again, which costs several times as much as the query itself.
"""

from __future__ import annotations

import asyncio
import socket
import sys
from collections.abc import Awaitable
from contextlib import suppress
from time import perf_counter

import anyio
import anyio.lowlevel

from .._core.interaction import Served
from .._core.peer import Peer
from .._core.shortcut import Shortcut
from .._core.timing import FOLD_AT
from .._core.waits import LINGER
from .._engine.deadline import TICK

SHORT_LINE = 256  # bytes; the fast route takes no longer line
_CHUNK = 1 << 16
_TURN = 0.001  # seconds for which one client may keep the loop to itself


class SocketLink:
    """A link over a socket, which it owns. After we hang up, the client has LINGER seconds."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self.socket = connection
        self._lingers_until: float | None = None
        self._has_read_last = False
        self._turn_ends = 0.0
        self._loop = _loop_with_readers()
        self._is_watched = False
        self._waiter: asyncio.Future[None] | None = None

    def _readable(self) -> Awaitable[None]:
        """Let other tasks run, until there is probably something to read."""
        if self._loop is None:
            return anyio.wait_readable(self.socket)
        if not self._is_watched:
            self._loop.add_reader(self.socket.fileno(), self._wake)
            self._is_watched = True
        self._waiter = self._loop.create_future()
        return self._waiter

    def _wake(self) -> None:
        if self._waiter is None or self._waiter.done():
            self._unwatch()  # or the loop would spin until someone reads
        else:
            self._waiter.set_result(None)

    def _unwatch(self) -> None:
        if self._is_watched and self._loop is not None:
            self._loop.remove_reader(self.socket.fileno())
            self._is_watched = False

    async def send(self, data: bytes) -> None:
        unsent = memoryview(data)
        while unsent:
            try:
                unsent = unsent[self.socket.send(unsent) :]
            except BlockingIOError:
                await anyio.wait_writable(self.socket)
            except OSError:
                return

    async def receive(self) -> bytes:
        if self._lingers_until is None:
            return await self.read(_CHUNK)
        with anyio.CancelScope(deadline=self._lingers_until):
            return await self.read(_CHUNK)
        # What came in time while the loop was blocked still counts, so there is one last read.
        is_spent, self._has_read_last = self._has_read_last, True
        with suppress(OSError):
            return b"" if is_spent else self.socket.recv(_CHUNK)
        return b""

    async def read(self, size: int) -> bytes:
        """Wait for some bytes, or return none at the end. Other tasks get their turns meanwhile."""
        if perf_counter() > self._turn_ends:
            await anyio.lowlevel.checkpoint()
            self._turn_ends = perf_counter() + _TURN
        while True:
            # The read must come before the wait, since uvloop reports a reset only once.
            try:
                return self.socket.recv(size)
            except BlockingIOError:
                pass
            except OSError:
                return b""
            await self._readable()
            self._turn_ends = perf_counter() + _TURN

    async def hang_up(self, last_words: bytes) -> None:
        with suppress(OSError), anyio.move_on_after(LINGER):
            await self.send(last_words)
            self.socket.shutdown(socket.SHUT_WR)
        self._lingers_until = anyio.current_time() + LINGER

    async def drain(self) -> None:
        """Read to the end. Closing a socket with unread input resets it, and loses the farewell."""
        while self._lingers_until is not None and await self.receive():
            pass

    def close(self) -> None:
        self._unwatch()
        self.socket.close()


def _loop_with_readers() -> asyncio.AbstractEventLoop | None:
    """Return the running loop, unless it is trio's or may be one of Windows' that lack readers."""
    with suppress(RuntimeError):
        if sys.platform != "win32" and asyncio.current_task() is not None:
            return asyncio.get_running_loop()
    return None


async def answer_socket(link: SocketLink, shortcut: Shortcut, peer: Peer) -> None:
    """Answer a stretch of plain queries that come one at a time.

    The first thing of any other kind goes to the peer's buffers, for the plain route. A stretch
    lasts one tick at the most, so that the plain route is also the one to time a silence.
    """
    match, reply_to = shortcut.matcher(b"\n"), shortcut.reply_to
    read, send = link.read, link.socket.send
    served: list[Served] = []
    latencies: list[float] = []
    began, judging = peer.interaction.began, 0.0
    with anyio.move_on_after(TICK):
        try:
            for _ in range(min(shortcut.room(), FOLD_AT)):
                line = await read(SHORT_LINE)
                asked = perf_counter()
                if (found := match(line)) is not None:
                    reply = reply_to(found)
                answered = perf_counter()
                judging += answered - asked
                if found is None or shortcut.deferred:
                    peer.incoming.feed(line)
                    break
                served.append((line, reply))
                latencies.append(answered - began)
                began, text = answered, b"%d\n" % reply
                try:
                    sent = send(text)
                except OSError:
                    sent = 0
                if sent < len(text):
                    peer.outgoing += text[sent:]
                    break
        finally:
            peer.interaction.clock.charge_waiting(judging)
            shortcut.record(served, latencies)
