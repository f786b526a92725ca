"""Keeps the slow parts of a build off the caller's event loop, and queues them."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TypeVar

import anyio
from anyio.lowlevel import RunVar

from .host import Host

T = TypeVar("T")

# These threads mostly run Python, so each one more makes the loop wait longer for the GIL.
_THREADS = 2
_threads: RunVar[anyio.CapacityLimiter] = RunVar("asyncquery's threads")
_compilers: RunVar[anyio.CapacityLimiter] = RunVar("asyncquery's compilers")


async def off_loop(host: Host | None, work: Callable[[], T]) -> T:
    """Do blocking work in a thread, unless the host has its loop to itself."""
    if host is not None and host.dedicated:
        return work()
    limiter = for_this_loop(_threads, lambda: anyio.CapacityLimiter(_THREADS))
    return await anyio.to_thread.run_sync(work, limiter=limiter)


def core_count() -> int:
    """Count the cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def compiler_queue() -> anyio.CapacityLimiter:
    """Return the queue that lets one build for each core run at a time."""
    return for_this_loop(_compilers, lambda: anyio.CapacityLimiter(core_count()))


def for_this_loop(variable: RunVar[T], make: Callable[[], T]) -> T:
    """Return the variable's value on the running event loop, making one the first time."""
    try:
        return variable.get()
    except LookupError:
        variable.set(value := make())
        return value
