"""Judges cases in worker processes. One that hangs or dies is replaced, and its work is resent."""

from __future__ import annotations

import io
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from operator import attrgetter
from typing import Any

import anyio
import cloudpickle

from .._dialogue.watchdog import NONE
from .._problems.loading import load_problem, load_problem_file
from .._process.concurrency import background
from .._process.host import Host
from .._rules.errors import Fault, UsageError
from .._rules.interaction import Observer
from .._rules.limits import SettledLimits
from .._rules.problem import Problem
from .._rules.report import Exchange
from .work import TICKET, Outcome, Setup, Work
from .worker_process import WorkerProcess

_MAX_FALSE_STARTS = 3


@dataclass
class _Job:
    """A piece of work that a worker owes, and its result once that has come."""

    work: Work
    observe: Observer | None
    done: anyio.Event = field(default_factory=anyio.Event)
    result: Outcome | Exception | None = None
    excused: set[int] = field(default_factory=set)


class _Slot:
    """A place for one worker, and the jobs that it owes."""

    def __init__(self) -> None:
        self.jobs: dict[int, _Job] = {}
        self.worker: WorkerProcess | None = None
        self.false_starts = 0

    def send(self, ticket: int) -> None:
        if self.worker is not None:
            job = self.jobs[ticket]
            self.worker.send(ticket, job.work, job.observe is not None)

    def hear(self, ticket: int | None, news: Any) -> None:
        """Take a worker's message: an exchange, or a job's result, or with no ticket an error."""
        if ticket is None:
            raise news
        self.false_starts = 0
        if (job := self.jobs.get(ticket)) is None:
            return
        if not isinstance(news, Exchange):
            job.result = news
            del self.jobs[ticket]
            job.done.set()
        elif job.observe is not None:
            job.observe(news)

    def blame(self, running: int, fault: Fault, may_be_innocent: bool) -> None:
        """Give a lost worker's fault to the case that it was running, or else try it again."""
        if running == NONE:
            self.false_starts += 1
            if self.false_starts >= _MAX_FALSE_STARTS:
                last_words = fault.detail.strip().rpartition("\n")[2]
                raise UsageError(f"the worker processes keep ending between cases: {last_words}")
            return
        ticket, place = divmod(running, TICKET)
        if (job := self.jobs.get(ticket)) is None:
            return
        if may_be_innocent and place not in job.excused and job.observe is None:
            job.excused.add(place)
        else:
            job.work = replace(job.work, decided={**job.work.decided, place: fault})


class Processes:
    """Gives each piece of work to the worker process that has the least."""

    stride = 0.3  # long enough that sending a tally back costs little

    def __init__(self, slots: list[_Slot]) -> None:
        self.width = 2 * len(slots)  # so each worker has its next piece at hand
        self._slots = slots
        self._room = anyio.Semaphore(self.width)
        self._tickets = count()
        self.is_needed = anyio.Event()  # a phase of `verify` may have nothing left to judge

    async def run(self, work: Work, observe: Observer | None = None) -> Outcome:
        self.is_needed.set()
        async with self._room:
            slot = min(self._slots, key=lambda slot: len(slot.jobs))
            ticket, job = next(self._tickets), _Job(work, observe)
            slot.jobs[ticket] = job
            slot.send(ticket)
            try:
                await job.done.wait()
            finally:
                if slot.jobs.pop(ticket, None) and slot.worker is not None:
                    slot.worker.send(ticket)  # a ticket alone cancels its work
        if not isinstance(job.result, Outcome):
            raise job.result  # type: ignore[misc]
        return job.result


@asynccontextmanager
async def open_processes(
    packed: bytes,
    limits: SettledLimits,
    jobs: int,
    on_print: Callable[[bytes], None] | None = None,
    folder: str | None = None,
) -> AsyncIterator[Processes]:
    """Keep `jobs` workers running on a pickled setup, from the first work to the block's end."""

    async def keep_filled(slot: _Slot) -> None:
        await pool.is_needed.wait()
        while True:
            async with WorkerProcess(host, packed, limits, folder, slot.hear, on_print) as worker:
                slot.worker = worker
                try:
                    for ticket in slot.jobs:
                        slot.send(ticket)
                    running, fault = await worker.until_it_ends()
                finally:
                    slot.worker = None
                slot.blame(running, fault, worker.was_killed_by_another)

    pool = Processes(slots := [_Slot() for _ in range(jobs)])
    async with Host() as host, background() as group:
        for slot in slots:
            group.start_soon(keep_filled, slot)
        yield pool


def pack(setup: Setup, reduce: Callable[[Any], Any] = lambda value: None) -> bytes:
    """Pickle a setup. `reduce` may say how else to pickle a value, as `__reduce__` would."""
    problem = setup.task.problem

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        """Sends the functions of the caller's own script, and closures, by value."""

        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Problem) and (origin := value._rules.origin):
                if isinstance(origin, str):
                    return load_problem, (origin,)
                return load_problem_file, origin
            if problem and value is problem.solver and problem._rules.origin:
                return attrgetter("solver"), (problem,)
            return reduce(value) or super().reducer_override(value)

    try:
        Pickler(buffer := io.BytesIO()).dump(setup)
    except Exception as error:
        raise UsageError(
            f"the problem and the solver must be sent to other processes, and cannot be: {error}; "
            "pass them as files, or use jobs=1"
        ) from None
    return buffer.getvalue()
