"""Counts the CPU time of children that no one waits for, with one of Linux's perf events.

When a process ignores SIGCHLD, the kernel adds its children's time to no total. Samples would miss
those that are brief.
"""

from __future__ import annotations

import os
import struct
import sys

from .reaper import call_libc

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
_SOFTWARE, _TASK_CLOCK = 1, 1
_INHERIT, _EXCLUDE_KERNEL, _EXCLUDE_HYPERVISOR = 1 << 1, 1 << 5, 1 << 6
_CLOEXEC = 8


class CpuCounter:
    """Counts for a process, and for all that it starts from now on, where the kernel allows it."""

    def __init__(self, pid: int, so_far: float) -> None:
        self._so_far = so_far
        # Ordinary users must ask to exclude the kernel, though this clock counts its time anyway.
        flags = _INHERIT | _EXCLUDE_KERNEL | _EXCLUDE_HYPERVISOR
        event = struct.pack("IIQ24xQ16x", _SOFTWARE, 64, _TASK_CLOCK, flags)
        call = _PERF_EVENT_OPEN.get(os.uname().machine) if sys.maxsize > 1 << 32 else None
        self._descriptor = call_libc("syscall", call, event, pid, -1, -1, _CLOEXEC) if call else -1

    @property
    def is_counting(self) -> bool:
        return self._descriptor >= 0

    def read(self) -> float:
        """Return the CPU seconds so far, including those from before the count began."""
        nanoseconds = os.read(self._descriptor, 8) if self.is_counting else b""
        return self._so_far + int.from_bytes(nanoseconds, sys.byteorder) / 1e9

    def close(self) -> None:
        if self.is_counting:
            os.close(self._descriptor)
            self._descriptor = -1
