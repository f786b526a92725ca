"""Implements `System` on Linux, with reapers and zygotes for programs and epoll for pipes."""

from __future__ import annotations

import os
import select
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec

import anyio

from .children import Child, Warm
from .parents import Reaper
from .system import Forker, Launch, Poller, Process


@cache
def missing_feature() -> str:
    """Say what this machine lacks for the Linux route, if anything."""
    if not os.path.exists("/proc/thread-self/children"):
        return "this system has no /proc/PID/task/TID/children"
    return "" if find_spec("_ctypes") else "this Python was built without ctypes"


class Linux:
    """Starts each program under a reaper, which measures it and ends all that it started."""

    can_fork = can_join = True
    warning = ""

    def __init__(self) -> None:
        self._idle: list[Reaper] = []
        self.has_recent_glibc = False
        with suppress(OSError, ValueError):
            version = (os.confstr("CS_GNU_LIBC_VERSION") or "").split()[-1].split(".")
            self.has_recent_glibc = tuple(map(int, version[:2])) >= (2, 34)

    def prepare(self, count: int = 1) -> None:
        with suppress(OSError):  # `start` will tell, if it lasts
            for _ in range(count - len(self._idle)):
                self._idle.insert(0, Reaper())

    def start(self, launch: Launch) -> Process:
        return Child(launch, self._idle)

    def start_zygote(self, launch: Launch, claims_core: bool) -> Forker:
        return Warm(launch, self._idle, claims_core)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def poller(self) -> Poller:
        return Epoll()

    def restart_with_trimmable_heap(self) -> None:
        # Python's own allocator keeps a whole megabyte for the sake of one live object.
        if self.has_recent_glibc and "PYTHONMALLOC" not in os.environ:
            with suppress(OSError):
                os.execve(sys.executable, sys.orig_argv, {**os.environ, "PYTHONMALLOC": "malloc"})

    def trim_heap(self) -> None:
        with suppress(ImportError, OSError, AttributeError):  # only glibc has it
            import ctypes

            ctypes.CDLL(None).malloc_trim(0)


class Epoll:
    """A poller that is itself one descriptor, which the event loop can wait on."""

    def __init__(self) -> None:
        self._epoll = select.epoll()
        self.poll: Callable[..., list[tuple[int, int]]] = self._epoll.poll

    def add(self, descriptor: int, for_writing: bool = False) -> None:
        self._epoll.register(descriptor, select.EPOLLOUT if for_writing else select.EPOLLIN)

    def remove(self, descriptor: int) -> None:
        self._epoll.unregister(descriptor)

    async def wait(self, timeout: float) -> list[tuple[int, int]]:
        with anyio.move_on_after(timeout):
            await anyio.wait_readable(self._epoll.fileno())
        return self.poll(0)

    def close(self) -> None:
        self._epoll.close()
