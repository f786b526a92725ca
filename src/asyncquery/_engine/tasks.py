"""A task group for context managers, whose callers should not see an exception group."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup


@asynccontextmanager
async def background(wait: bool = False) -> AsyncIterator[TaskGroup]:
    """Its tasks end with the block, unless it is to `wait`. The first error is raised alone."""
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
