"""Runs work beside a judge, such as the calls of its oracle, and sees that none outlives it.

A task group would not do. A coroutine solver runs in the judge's own task, and its cancel scopes
need not nest with ours.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from math import inf
from time import perf_counter
from typing import Any

Work = Callable[[], Awaitable[Any]]
Runner = Callable[[], Coroutine[Any, Any, None]]

_MOMENT = 0.01  # seconds


class Job:
    """One piece of work that `Tasks` has started. Its outcome is kept until it is asked for."""

    def __init__(self, tasks: Tasks, work: Work) -> None:
        self.began = perf_counter()
        self.has_begun = self.is_done = False
        self.error: BaseException | None = None
        self.work: Work | None = work  # None once it is done or cancelled
        self.value: Any = None
        self.tasks = tasks

    async def result(self) -> Any:
        """Wait for its end, and return or raise what it did. Cancelling this leaves it running."""
        while not self.is_done:
            await self.tasks.wait()
        if self.error is not None:
            raise self.error
        return self.value


class Tasks:
    """Runs each job in a task of its own. This kind needs only asyncio, as exported judges do."""

    def __init__(self) -> None:
        self.running: dict[Job, Callable[[], object] | None] = {}  # each with how to cancel it
        self._ending: Any = None  # an event that the next job to end will set

    def start(self, work: Work) -> Job:
        """Start a job. The caller must see it end, or `stop` it."""
        job = Job(self, work)
        self.running[job] = None

        async def run() -> None:
            job.has_begun = True
            try:
                if job.work is not None:
                    job.value = await self._cancellably(job, job.work)
            except BaseException as error:
                job.error = error
            job.is_done, job.work = True, None
            self.running.pop(job, None)
            if self._ending is not None:
                self._ending.set()
                self._ending = None

        self._launch(run)
        return job

    async def wait(self, seconds: float = inf, shielded: bool = False) -> None:
        """Wait until some job ends, or for that long. No cancel scope ends a shielded wait."""
        self._ending = self._ending or asyncio.Event()
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._ending.wait(), None if seconds == inf else seconds)

    async def stop(self, jobs: Iterable[Job]) -> None:
        """Cancel these jobs, and wait until they have ended."""
        jobs = [job for job in jobs if job in self.running]
        for job in jobs:
            job.work = None
            if (cancel := self.running.pop(job)) is not None:
                cancel()
        # A task that asyncio itself cancels before its start never runs, so it gets only a moment.
        if not all(job.has_begun for job in jobs):
            await self.wait(_MOMENT, shielded=True)
        for job in jobs:
            while job.has_begun and not job.is_done:
                await self.wait(shielded=True)
            job.is_done = True

    def _launch(self, run: Runner) -> None:
        self._newest = asyncio.ensure_future(run())  # once it runs, `running` keeps it alive

    async def _cancellably(self, job: Job, work: Work) -> Any:
        """Do a job's work, and note in `running` how to cancel it."""
        task = asyncio.current_task()
        self.running[job] = task.cancel if task else None
        return await work()
