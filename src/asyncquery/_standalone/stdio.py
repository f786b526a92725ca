"""Implements a link over two descriptors, which may be pipes, files or terminals.

They are shared with other processes, so their flags are left alone. That rules out the event
loops' own readers, which also refuse files.
"""

from __future__ import annotations

import asyncio
import errno
import os
import select
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from time import perf_counter

from .._core.waits import LINGER


def take_stdout() -> int:
    """Return a descriptor for the real stdout. From now on, a stray print goes to stderr."""
    sys.stdout.flush()
    real = os.dup(1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return real


def is_broken_pipe(error: OSError) -> bool:
    """Tell whether a write failed because its reader has gone, which on Windows is EINVAL."""
    return isinstance(error, ConnectionError) or error.errno == errno.EINVAL


def is_only_task() -> bool:
    """Tell whether nothing else on the loop could run, so that blocking costs nothing."""
    return len(asyncio.all_tasks()) == 1


async def in_thread(read: Callable[[], bytes]) -> bytes:
    """Do a read that may block for good, in a thread that does not hold up our exit."""
    arrival: Future[bytes] = Future()
    arrival.set_running_or_notify_cancel()

    def fetch() -> None:
        try:
            arrival.set_result(read())
        except BaseException as error:
            arrival.set_exception(error)

    threading.Thread(target=fetch, daemon=True).start()
    return await asyncio.wrap_future(arrival)


class StdioLink:
    """A link to a solver on two descriptors. Once we have hung up, it has only a moment more."""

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
            except OSError as error:
                if not is_broken_pipe(error):
                    raise
                self.is_broken = True

    async def receive(self) -> bytes:
        return self._read() if is_only_task() else await in_thread(self._read)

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
