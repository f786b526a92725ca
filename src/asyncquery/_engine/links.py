"""Anyio byte streams and socket addresses, as the engine uses them."""

from __future__ import annotations

from contextlib import suppress

import anyio
from anyio.abc import AnyByteStream, ByteStream

from .._core.errors import UsageError
from .._core.streams import LINGER

# uvloop raises RuntimeError for a connection that was reset.
GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError, RuntimeError)


class StreamLink:
    """An anyio stream as a link. Once we have hung up, the other side has only a moment more."""

    def __init__(self, stream: AnyByteStream) -> None:
        self._stream = stream
        self._lingers_until: float | None = None

    async def send(self, data: bytes) -> None:
        with suppress(*GONE):
            await self._stream.send(data)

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

    async def drain(self) -> None:
        """Read to the end. Closing a socket with unread input resets it, and loses the farewell."""
        while self._lingers_until is not None and await self.receive():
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
