"""A link over two descriptors that may be pipes, files or terminals.

They are shared with other processes, so their flags are left alone. That rules out the event
loops' own readers, which also refuse files.
"""

from __future__ import annotations

import asyncio
import os
import select
import sys
import threading
from contextlib import suppress
from time import perf_counter

from .._core.streams import LINGER


def take_stdout() -> int:
    """A descriptor for the real stdout. From now on, a stray print goes to stderr."""
    sys.stdout.flush()
    real = os.dup(1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return real


class StdioLink:
    def __init__(self, reading: int, writing: int) -> None:
        self._reading = reading
        self._writing = writing
        self._lingers_until: float | None = None
        self.is_broken = False

    async def send(self, data: bytes) -> None:
        while data and not self.is_broken:
            try:
                data = data[os.write(self._writing, data) :]
            except BlockingIOError:
                select.select([], [self._writing], [])
            except ConnectionError:
                self.is_broken = True

    async def receive(self) -> bytes:
        if len(asyncio.all_tasks()) == 1:  # nothing else could run, so blocking costs nothing
            return self._read()
        loop = asyncio.get_running_loop()
        arrival: asyncio.Future[bytes] = loop.create_future()

        def fetch() -> None:
            loop.call_soon_threadsafe(arrival.set_result, self._read())

        threading.Thread(target=fetch, daemon=True).start()
        return await arrival

    def _read(self) -> bytes:
        if self._lingers_until is not None and sys.platform != "win32":
            left = max(0.0, self._lingers_until - perf_counter())
            if not select.select([self._reading], [], [], left)[0]:
                return b""
        while True:
            try:
                return os.read(self._reading, 1 << 16)
            except BlockingIOError:
                select.select([self._reading], [], [])
            except OSError:  # a closed descriptor, or a terminal that has gone
                return b""

    async def hang_up(self, last_words: bytes) -> None:
        with suppress(OSError):
            await self.send(last_words)
            os.close(self._writing)
        self.is_broken = True
        self._lingers_until = perf_counter() + LINGER
