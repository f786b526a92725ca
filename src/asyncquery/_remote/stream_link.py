"""Adapts anyio's byte streams to the links that the engine talks through."""

from __future__ import annotations

from contextlib import suppress

import anyio
from anyio.abc import AnyByteStream, ByteStream

from .._core.waits import LINGER
from .addresses import BAD_ADDRESS, cannot, parse_address

# uvloop raises RuntimeError for a connection that was reset.
GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError, RuntimeError)


class StreamLink:
    """A link over an anyio stream. After we hang up, the other side has LINGER seconds."""

    def __init__(self, stream: AnyByteStream) -> None:
        self._stream = stream
        self._lingers_until: float | None = None
        self.is_broken = False  # something that we sent could not be delivered

    async def send(self, data: bytes) -> None:
        try:
            await self._stream.send(data)
        except GONE:
            self.is_broken = True

    async def receive(self) -> bytes:
        if self._lingers_until is None:
            return await self._receive()
        with anyio.CancelScope(deadline=self._lingers_until):
            return await self._receive()
        return b""

    async def _receive(self) -> bytes:
        with suppress(anyio.EndOfStream, *GONE):
            while True:
                if data := await self._stream.receive():
                    return data
        return b""

    async def hang_up(self, last_words: bytes) -> None:
        with suppress(*GONE), anyio.move_on_after(LINGER):
            if last_words:
                await self._stream.send(last_words)
            await self._stream.send_eof()
        self._lingers_until = anyio.current_time() + LINGER


async def connect(address: str) -> ByteStream:
    """Open a connection, or raise a UsageError that says why not."""
    place = parse_address(address)
    try:
        return await (
            anyio.connect_unix(place) if isinstance(place, str) else anyio.connect_tcp(*place)
        )
    except BAD_ADDRESS as error:
        raise cannot("connect to", address, error) from None
