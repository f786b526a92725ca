"""Shares the event loop: yields to it, moves blocking work to threads, and runs tasks side by side.

Everything that yields to the loop or borrows a thread from it does so through this module.
"""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from contextvars import copy_context
from math import inf
from time import perf_counter
from typing import Any, TypeVar

import anyio
import anyio.to_thread
from anyio.abc import TaskGroup
from anyio.lowlevel import RunVar, checkpoint

from .._rules.tasks import Job, Runner, Tasks, Work

T = TypeVar("T")

_SHARED_SLICE, _OWN_SLICE = 0.001, 0.02  # seconds
# These threads mostly run Python, so each one more makes the loop wait longer for the GIL.
_THREADS = 2
_threads: RunVar[anyio.CapacityLimiter] = RunVar("asyncquery's threads")


class TimeSlice:
    """The time for which we may keep the event loop. It is longer on a `dedicated` loop."""

    def __init__(self, dedicated: bool = False) -> None:
        self._length = _OWN_SLICE if dedicated else _SHARED_SLICE
        self.ends = perf_counter() + self._length

    async def yield_now(self) -> None:
        """Let the loop's other tasks run, and then start a new slice."""
        self.restart()  # or each of a crowd of tasks that share this slice would yield as well
        await checkpoint()
        self.restart()

    async def yield_if_due(self) -> None:
        """Let the loop's other tasks run, if the slice is over."""
        if perf_counter() > self.ends:
            await self.yield_now()

    def restart(self) -> None:
        """Start a new slice, since the other tasks have just had their turn."""
        self.ends = perf_counter() + self._length


async def off_loop(work: Callable[[], T], *, must_finish: bool = False, waits: bool = False) -> T:
    """Do blocking work in a thread, so that the loop's other tasks go on.

    Args:
        work: What to call.
        must_finish: See it to its end before returning or raising, even after a cancellation.
        waits: It waits for something outside, so it needs no place among the working threads, and
            is left behind after a cancellation.
    """
    if waits:
        own = anyio.CapacityLimiter(1)
        return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=own)
    if not must_finish:
        limiter = for_this_loop(_threads, lambda: anyio.CapacityLimiter(_THREADS))
        return await anyio.to_thread.run_sync(work, limiter=limiter)
    lock, pending, results = threading.Lock(), [work], []

    def call_once() -> None:
        with lock:
            if pending:
                results.append(pending.pop()())

    try:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(call_once)
    finally:
        call_once()  # no shield holds against asyncio's own `Task.cancel`
    return results[0]


def core_count() -> int:
    """Count the cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_this_loop(variable: RunVar[T], make: Callable[[], T]) -> T:
    """Return the variable's value on the running event loop, making one the first time."""
    try:
        return variable.get()
    except LookupError:
        variable.set(value := make())
        return value


@asynccontextmanager
async def background(wait: bool = False) -> AsyncIterator[TaskGroup]:
    """Open a task group that cancels its tasks with the block, unless it is to `wait`.

    The first error is raised alone.
    """
    try:
        async with anyio.create_task_group() as group:
            yield group
            if not wait:
                group.cancel_scope.cancel()
    except BaseExceptionGroup as errors:
        first: BaseException = errors.exceptions[0]
    else:
        return
    raise first


async def run_concurrently(count: int, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Run that many calls of a function at once. One alone stays in the caller's task."""
    if count == 1:
        return await work()
    async with background(wait=True) as group:
        for _ in range(count):
            group.start_soon(work)
    return None


def detached(work: Callable[[], Coroutine[Any, Any, None]]) -> object:
    """Start a task that belongs to no scope. The caller must keep the result, and end the task.

    A task group would tie it to the task that starts it, and would nest: ten thousand open groups
    in one task make every wait in them slow.
    """
    try:
        return asyncio.get_running_loop().create_task(work())
    except RuntimeError:
        import trio

        return trio.lowlevel.spawn_system_task(work, context=copy_context())


class AnyioTasks(Tasks):
    """Runs jobs on any loop. They are `detached`, unless they are given a group to belong to."""

    def __init__(self, group: TaskGroup | None = None) -> None:
        super().__init__()
        self._group = group

    async def wait(self, seconds: float = inf, shielded: bool = False) -> None:
        self._ending = self._ending or anyio.Event()
        if seconds == inf and not shielded:
            await self._ending.wait()
        else:
            with anyio.move_on_after(seconds, shield=shielded):
                await self._ending.wait()

    def _launch(self, run: Runner) -> None:
        if self._group is None:
            detached(run)  # once it runs, its scope in `running` keeps it alive
        else:
            self._group.start_soon(run)

    async def _cancellably(self, job: Job, work: Work) -> Any:
        with anyio.CancelScope() as scope:
            self.running[job] = scope.cancel
            return await work()
        return None
