"""Judges cases in worker processes. One that hangs or dies is replaced, and its work is resent."""

from __future__ import annotations

import io
import os
import re
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from math import inf
from operator import attrgetter
from pathlib import Path
from time import perf_counter
from typing import Any, Self

import anyio
import cloudpickle

from .._dialogue.watchdog import BEAT, GAVE_UP, NONE, RUNNING, SOLVER_ENTRY_POINTS
from .._problems.loading import load_problem, load_problem_file
from .._process.concurrency import background
from .._process.host import Host
from .._process.launching import Built, spawn
from .._process.monitor import Monitor
from .._process.running import Role, describe_status
from .._process.system import Usage
from .._rules.clock import chargeable, hang_fault
from .._rules.errors import Fault, UsageError, Verdict, is_users
from .._rules.interaction import Observer
from .._rules.limits import SettledLimits
from .._rules.problem import Problem
from .._rules.report import Exchange
from .work import PULSE_BYTES, TICKET, Outcome, Setup, Work, frame, map_pulse, take_frames

_LOOK_EVERY = 0.1
_GRACE = 0.3  # beyond a limit, for the worker's own watchdog to act first
_FAREWELL_TIME = 0.2
# A worker is held to no limits. The memory sizes its stack, for as deep a recursion as a program's.
_ROOM = SettledLimits(time=inf, memory=256, wall=inf, output=1 << 40, judge_time=inf)
_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)

_MAX_FALSE_STARTS = 3


class WorkerProcess:
    """Starts a worker process, passes messages to and from it, and kills it if it hangs."""

    def __init__(
        self,
        host: Host,
        packed: bytes,
        limits: SettledLimits,
        home: str | None,
        on_message: Callable[..., None],
        on_print: Callable[[bytes], None] | None,
    ) -> None:
        self._host, self._packed, self._home = host, packed, home
        self._limits = limits
        self._on_message, self._on_print = on_message, on_print
        self._buffer = bytearray()
        self._stuck_since: Usage | None = None  # its usage when it was first seen to be stuck
        self._last_beat = NONE
        self._stuck_for = self._looked_at = 0.0
        self._hang: Fault | None = None

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            # Its own scratch folders go in this one, so that none outlives it.
            workspace = await stack.enter_async_context(self._host.workspace())
            self._pulse_path = Path(workspace.folder, "pulse")
            self._pulse_path.write_bytes(b"\xff" * PULSE_BYTES)
            with self._pulse_path.open("r+b") as file:
                self._pulse = map_pulse(file)
            stack.callback(delattr, self, "_pulse")
            argv = [sys.executable, "-P", "-m", f"{__package__}.worker", str(self._pulse_path)]
            variables = {"PYTHONDONTWRITEBYTECODE": "", **os.environ, "TMPDIR": workspace.folder}
            built = Built(lambda sizes: (argv, variables), self._home or os.getcwd())
            monitor = self._monitor = stack.enter_context(Monitor(self._host))
            self._child = await stack.enter_async_context(
                await spawn(built, Role.WORKER, _ROOM, monitor, self._receive, workspace=workspace)
            )
            self._child.on_stderr = self._on_print or id
            self.send(sys.path, self._packed)
            self._resources = stack.pop_all()
        return self

    def send(self, *message: Any) -> None:
        self._child.give(frame(*message))

    def _receive(self, data: bytes) -> None:
        self._buffer += data
        for message in take_frames(self._buffer):
            self._on_message(*message)

    async def until_it_ends(self) -> tuple[int, Fault]:
        """Wait for its end. Return the case that it was running, or NONE, and that case's fault."""
        child, next_look = self._child, 0.0
        while not child.ended:
            await self._monitor.wait(_LOOK_EVERY)
            if child.status is None and perf_counter() > next_look:
                next_look = perf_counter() + _LOOK_EVERY
                await self._look()
        if self._hang is None and child.status == GAVE_UP:
            self._hang = Fault(Verdict.TLE, "the solver ran out of time, and would not be stopped")
        how = f"the solver's process {describe_status(child.status or 0)}"
        return self._pulse[RUNNING], self._hang or Fault(Verdict.RTE, how, child.error_text())

    @property
    def was_killed_by_another(self) -> bool:
        """Whether a SIGKILL that we did not send ended it, as when memory runs out."""
        return self._hang is None and self._child.status == -getattr(signal, "SIGKILL", 0)

    async def _look(self) -> None:
        """Kill the worker if its pulse has stood still for longer than the limits allow."""
        beat, limits = self._pulse[BEAT], self._limits
        then, self._looked_at = self._looked_at, perf_counter()
        self._stuck_for += chargeable(self._looked_at - then, 2 * _LOOK_EVERY)
        last_beat, self._last_beat = self._last_beat, beat
        if beat != last_beat or self._pulse[RUNNING] == NONE:
            self._stuck_since = None  # measuring a worker is dear, so a healthy one is left alone
            return
        if self._stuck_since is None:
            self._stuck_since, self._stuck_for = self._child.process.usage(), 0.0
            return
        before, used = self._stuck_since, self._child.process.usage()
        wall = self._stuck_for - (used.starved - before.starved) - _GRACE
        cpu = used.cpu - before.cpu - _GRACE
        if hang_fault(limits, True, cpu, wall) is None:  # so it is too early to ask whose it is
            return
        in_solver_code, where = await self._locate()
        fault = hang_fault(limits, in_solver_code, cpu, wall)
        if fault is None or self._pulse[BEAT] != beat:
            return
        self._hang = Fault(fault.verdict, fault.message, where)
        self._child.kill()

    async def _locate(self) -> tuple[bool, str]:
        """Tell whether it is stuck in the solver, and where. A signal makes it write its stack."""
        if not hasattr(signal, "SIGUSR1"):
            return True, ""
        start = self._pulse_path.stat().st_size
        os.kill(self._child.process.pid, signal.SIGUSR1)
        await anyio.sleep(_LOOK_EVERY)
        dump = self._pulse_path.read_bytes()[start:].decode("utf-8", "replace")
        frames = _FRAME.findall(dump.rpartition("(most recent call first)")[2])
        ours = {name for file, _, name in frames if not is_users(file)}
        is_solver = not ours or not ours.isdisjoint(code.co_name for code in SOLVER_ENTRY_POINTS)
        where = "".join(f'  File "{f}", line {n}, in {name}\n' for f, n, name in frames[:1])
        return is_solver, where and f"It was stopped here:\n{where}"

    async def __aexit__(self, *exception: object) -> None:
        async with self._resources:
            with anyio.move_on_after(_FAREWELL_TIME, shield=True):
                self._child.end_input()
                while not self._child.ended:
                    await self._monitor.wait(_FAREWELL_TIME / 4)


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
