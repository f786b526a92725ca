"""Implements the link of a process that is only one side of a dialogue, and so may block.

Its descriptors may be shared with other processes, so their flags are left alone. That rules out
the event loops' own readers, which also refuse files.
"""

from __future__ import annotations

import asyncio
import errno
import os
import select
import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from math import inf
from time import perf_counter
from typing import Any

from .clock import chargeable
from .link import Idle, Link

_TICK = 0.05  # seconds; with an idle time, no wait blocks for longer
_CHUNK = 1 << 16
_SHORT = 256  # bytes; a read of more would allocate a large buffer, and shrink it, for each query
_READS_ALONE = 256  # after which we look for tasks that were made without our factory
_ATOMIC = getattr(select, "PIPE_BUF", 4096)  # bytes, which a ready pipe takes without blocking


def take_stdout() -> int:
    """Return a descriptor for the real stdout. From now on, a stray print goes to stderr."""
    sys.stdout.flush()
    real = os.dup(1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return real


def read_in_thread(read: Callable[[], bytes]) -> Future[bytes]:
    """Start a read that may block for good, in a thread that does not hold up our exit."""
    arrival: Future[bytes] = Future()
    arrival.set_running_or_notify_cancel()

    def fetch() -> None:
        try:
            arrival.set_result(read())
        except BaseException as error:
            arrival.set_exception(error)

    threading.Thread(target=fetch, daemon=True).start()
    return arrival


class BlockingLink(Link):
    """A link over two descriptors: pipes, files or a terminal.

    A read blocks the loop, unless that has other tasks. Idle is raised once `idle` seconds have
    been spent on one reply; on Windows, only a socket can have such a limit.
    """

    # Input may stay open for good after the output has broken, as in `solve | head` at a terminal.
    ends_both_ways = False

    def __init__(self, reading: int, writing: int, idle: float = inf) -> None:
        self.has_sent = False
        self._reading, self._writing = reading, writing
        self._read: Callable[[int], bytes] = partial(os.read, reading)
        self._write: Callable[[bytes], int] = partial(os.write, writing)
        self._idle = self._time_left = idle
        self._is_closed = False
        self._read_size = _SHORT
        self._reads_alone = 0  # that may still block before we look for other tasks again

    def restart_idle_time(self) -> None:
        self._time_left = self._idle

    async def send(self, data: bytes) -> bool:
        self.has_sent = True
        while data and not self._is_closed:
            try:
                if self._time_left == inf:
                    data = data[self._write(data) :]
                else:
                    self._wait([], [self._writing])
                    data = data[self._write(data[:_ATOMIC]) :]
            except BlockingIOError:
                self._wait([], [self._writing])
            except OSError as error:
                # Windows reports a broken pipe as EINVAL.
                if not (isinstance(error, ConnectionError) or error.errno == errno.EINVAL):
                    raise
                self._is_closed = True
        return not data

    async def receive(self) -> bytes:
        self._reads_alone -= 1
        if self._reads_alone > 0 or self._is_only_task():
            return self._receive()
        return await asyncio.wrap_future(read_in_thread(self._receive))

    async def send_last(self, data: bytes) -> None:
        with suppress(OSError):
            await self.send(data)
            os.close(self._writing)
        self._is_closed = True

    async def receive_within(self, seconds: float) -> bytes | None:
        self._time_left = inf if sys.platform == "win32" else seconds
        with suppress(Idle):
            return await self.receive()
        return None

    def _is_only_task(self) -> bool:
        """Tell whether blocking would hold up no other task.

        Listing the tasks costs a quarter of a query. So the answer is kept for a while, and a task
        factory drops it when a task is started.
        """
        if len(asyncio.all_tasks()) > 1:
            return False
        loop = asyncio.get_running_loop()
        if loop.get_task_factory() in (None, self._make_task):
            loop.set_task_factory(self._make_task)
            self._reads_alone = _READS_ALONE
        return True

    def _make_task(self, loop: Any, coroutine: Any, /, **options: Any) -> asyncio.Task[Any]:
        self._reads_alone = 0
        return asyncio.Task(coroutine, loop=loop, **options)

    def _receive(self) -> bytes:
        must_wait = self._time_left < inf
        while True:
            try:
                if must_wait:
                    self._wait([self._reading], [])
                data = self._read(self._read_size)
                self._read_size = _SHORT if len(data) < _SHORT else _CHUNK
                return data
            except BlockingIOError:
                must_wait = True
            except OSError:  # a reset, a closed descriptor, or a terminal that has gone
                return b""

    def _wait(self, to_read: list[int], to_write: list[int]) -> None:
        """Block until a descriptor is ready, or raise Idle. Time spent stopped does not count."""
        while self._time_left > 0:
            began = perf_counter()
            ready = select.select(to_read, to_write, [], _TICK)
            self._time_left -= chargeable(perf_counter() - began, _TICK)
            if any(ready):
                return
        raise Idle


class BlockingSocketLink(BlockingLink):
    """A blocking link over a socket, which on Windows cannot be read as a descriptor."""

    ends_both_ways = True

    def __init__(self, connection: socket.socket, idle: float) -> None:
        super().__init__(connection.fileno(), connection.fileno(), idle)
        connection.setblocking(idle == inf)
        self._read, self._write = connection.recv, connection.send
