"""Opens task groups whose callers get a plain exception, and never an exception group."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from contextvars import copy_context
from typing import Any

import anyio
from anyio.abc import TaskGroup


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


async def in_lanes(count: int, lane: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Run that many calls of a function at once. One alone stays in the caller's task."""
    if count == 1:
        return await lane()
    async with background(wait=True) as group:
        for _ in range(count):
            group.start_soon(lane)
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
