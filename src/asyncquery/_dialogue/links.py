"""Implements the links that wait on the event loop: to a stream and to a program."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from math import inf

import anyio
from anyio.abc import AnyByteStream

from .._building.build import build
from .._building.program import Program
from .._process.host import Host
from .._process.launching import Start, spawn
from .._process.monitor import Monitor
from .._process.running import Role, RunningProgram
from .._rules.errors import Fault, UsageError
from .._rules.limits import MIB, Limits, settle
from .._rules.link import LINGER, Idle, Link
from .._rules.solver_run import MAX_LINE, LinkRun, SolverRun
from .judging import CaseContext, SolverSpec, Starter

# uvloop raises RuntimeError for a connection that was reset.
GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError, RuntimeError)
_UNLIMITED = 1e6  # seconds or MiB. The caller bounds the dialogue, by `idle` or by cancelling it.
_MEMORY = settle(None, Limits()).judge_memory
_LIMITS = settle(Limits(time=_UNLIMITED, memory=_MEMORY, output=_UNLIMITED), Limits())
_MAX_UNREAD = 64 * MIB


class OneRunOnly(UsageError):
    """A judge asked for another run of a solver that is at the far end of a link."""


@dataclass
class LinkSpec(SolverSpec):
    """A solver that is already running behind a link, so it has only one run."""

    link: Link
    idle: float = inf
    max_line: int = MAX_LINE
    is_behind_link = True

    async def prepare(self, context: CaseContext) -> Starter:
        def attach(how: Start) -> SolverRun:
            if context.interaction.runs:
                raise OneRunOnly(
                    "this judge starts another run of the solver, and a stream carries only one: "
                    "give the solver itself to `run`"
                )
            return LinkRun(self.link, context.interaction, self.idle, self.max_line)

        return attach


class LoopLink(Link):
    """A link whose waits can be cancelled, which is how it bounds them."""

    async def send_eof(self) -> None:
        """End the far end's input."""
        raise NotImplementedError

    async def send_last(self, data: bytes) -> None:
        with suppress(*GONE), anyio.move_on_after(LINGER):
            if not data or await self.send(data):
                await self.send_eof()

    async def receive_within(self, seconds: float) -> bytes | None:
        with anyio.move_on_after(seconds):
            return await self.receive()
        return None


class StreamLink(LoopLink):
    """A link over an anyio byte stream, which it leaves open."""

    def __init__(self, stream: AnyByteStream) -> None:
        self._stream = stream

    async def send(self, data: bytes) -> bool:
        with suppress(*GONE):
            await self._stream.send(data)
            return True
        return False

    async def receive(self) -> bytes:
        with suppress(anyio.EndOfStream, *GONE):
            while True:
                if data := await self._stream.receive():
                    return data
        return b""

    async def send_eof(self) -> None:
        await self._stream.send_eof()


class ProgramLink(LoopLink):
    """A link to the stdin and stdout of a running program."""

    def __init__(self, child: RunningProgram, output: bytearray) -> None:
        self._child = child
        self._output = output  # what it has written and the solver has not been given

    async def send(self, data: bytes) -> bool:
        child = self._child
        child.give(data)
        is_taken = child.takes_input
        await child.monitor.host.slice.yield_now()
        while child.backlog and child.takes_input:
            child.throttle(len(self._output) > _MAX_UNREAD)
            await child.monitor.wait()
        child.throttle(False)
        return is_taken

    async def receive(self) -> bytes:
        child, monitor = self._child, self._child.monitor
        # After our hang-up the wait is for its exit, since it may still act on our last line.
        while not (self._output or child.ended) and (child.gives_output or self.has_hung_up):
            if (
                not await monitor.wait()
                and child.is_stuck(child.stall())
                and not monitor.catch_up()
            ):
                raise Idle  # it waits for the solver, which waits for it
        data = bytes(self._output)
        self._output.clear()
        return data

    async def send_eof(self) -> None:
        self._child.end_input()


@asynccontextmanager
async def started(program: Program) -> AsyncIterator[Link]:
    """Build and start a program. Leaving the block ends it, and all that it has started."""
    async with Host() as host:
        if program.sandbox:
            from .._process.sandbox import check_available

            await host.off_loop(check_available, must_finish=True)
        try:
            built = await build(program, host, False)
        except Fault as fault:
            raise UsageError(f"cannot build {program}: {fault.message}\n{fault.detail}") from None
        with Monitor(host) as monitor:
            output = bytearray()
            async with await spawn(built, Role.JUDGE, _LIMITS, monitor, output.extend) as child:
                yield (link := ProgramLink(child, output))
                await link.hang_up()
                await link.drain()
