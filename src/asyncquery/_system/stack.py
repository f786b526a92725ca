"""Gives a child the large stack that real judges give."""

from __future__ import annotations

import sys
import threading
from types import TracebackType

if sys.platform != "win32":
    import resource

_LOCK = threading.Lock()


class InheritedStack:
    """Raises our own limit for the moment of a spawn.

    Setting it on the child afterwards would race with its first deep call, and the kernel lays out
    the address space by the limit that holds at exec.
    """

    def __init__(self, size: int | None) -> None:
        self._size = size
        self._before: tuple[int, int] | None = None

    def __enter__(self) -> None:
        _LOCK.acquire()
        if self._size is not None and sys.platform != "win32":
            _, hard = before = resource.getrlimit(resource.RLIMIT_STACK)
            size = self._size if hard == resource.RLIM_INFINITY else min(self._size, hard)
            try:
                resource.setrlimit(resource.RLIMIT_STACK, (size, hard))
            except (OSError, ValueError):
                return
            self._before = before

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        try:
            if self._before is not None and sys.platform != "win32":
                resource.setrlimit(resource.RLIMIT_STACK, self._before)
        finally:
            _LOCK.release()
