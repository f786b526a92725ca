"""Anyio byte streams and socket addresses, as the engine uses them."""

from __future__ import annotations

from contextlib import suppress
from math import inf

import anyio
from anyio.abc import AnyByteStream, ByteStream

from .._core.errors import Fault, UsageError, Verdict
from .._core.streams import LINGER

# uvloop raises RuntimeError for a connection that was reset.
GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError, RuntimeError)


class StreamLink:
    """`idle` bounds the wait for each whole line, so a trickle of bytes does not reset it."""

    def __init__(self, stream: AnyByteStream, idle: float = inf) -> None:
        self._stream = stream
        self._idle = self._patience = idle
        self._hung_up = False

    async def send(self, data: bytes) -> None:
        with suppress(*GONE):
            if self._idle == inf:
                return await self._stream.send(data)
            with anyio.move_on_after(self._idle):
                return await self._stream.send(data)
            raise Fault(Verdict.ILE, f"the solver read no replies for {self._idle:g} s")
        return None

    async def receive(self) -> bytes:
        if self._patience == inf:
            return await self._receive()
        began = anyio.current_time()
        with anyio.move_on_after(self._patience):
            data = await self._receive()
            if self._hung_up or b"\n" not in data:
                self._patience -= anyio.current_time() - began
            else:
                self._patience = self._idle
            return data
        if self._hung_up:
            return b""
        raise Fault(Verdict.ILE, f"no line came for {self._idle:g} s: flush after each line")

    async def _receive(self) -> bytes:
        with suppress(anyio.EndOfStream, *GONE):
            while True:
                if data := await self._stream.receive():
                    return data
        return b""

    async def hang_up(self, last_words: bytes) -> None:
        self._hung_up, self._patience = True, LINGER
        with suppress(*GONE), anyio.move_on_after(LINGER):
            if last_words:
                await self._stream.send(last_words)
            await self._stream.send_eof()

    async def drain(self) -> None:
        """Closing a socket that has unread input resets it, and the farewell would be lost."""
        while self._patience > 0 and await self.receive():
            pass


def parse_address(address: str) -> str | tuple[str, int]:
    """A Unix socket's path, or a host and a port."""
    if address.startswith("unix:") and address[5:]:
        return address[5:]
    host, _, port = address.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536):
        raise UsageError(f"an address is HOST:PORT or unix:PATH, not {address!r}")
    return host.strip("[]") or "127.0.0.1", int(port)


async def connect(address: str) -> ByteStream:
    place = parse_address(address)
    try:
        return await (
            anyio.connect_unix(place) if isinstance(place, str) else anyio.connect_tcp(*place)
        )
    except OSError as error:
        cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
        raise UsageError(f"cannot connect to {address}: {cause.strerror or cause}") from None
