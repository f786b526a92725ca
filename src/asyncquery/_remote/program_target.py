"""Starts a program whose stdin and stdout are the judge's end of a solver's dialogue."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from time import perf_counter

from .._core.clock import chargeable
from .._core.errors import Fault, UsageError
from .._core.limits import MIB, Limits, settle
from .._core.waits import LINGER
from .._engine.solver_driver import Idle
from .._programs.build import build
from .._programs.host import Host
from .._programs.launching import start
from .._programs.limited import LimitedProcess
from .._programs.program import Program
from .._programs.running import TICK, Monitor

_UNLIMITED = 1e6  # seconds or MiB. The caller bounds the dialogue, by `idle` or by cancelling it.
_MEMORY = settle(None, Limits()).judge_memory
_LIMITS = settle(Limits(time=_UNLIMITED, memory=_MEMORY, output=_UNLIMITED), Limits())
_MAX_UNREAD = 64 * MIB


class ProgramTarget:
    """Carries text to a running program and back."""

    def __init__(self, child: LimitedProcess, output: bytearray) -> None:
        self._child = child
        self._output = output  # what it has written and the solver has not been given
        self.is_broken = False

    async def send(self, data: bytes) -> None:
        child = self._child
        child.give(data)
        self.is_broken = not child.takes_input
        await child.monitor.host.take_break()
        while child.backlog and child.takes_input:
            child.throttle(len(self._output) > _MAX_UNREAD)
            await child.monitor.wait()
        child.throttle(False)

    async def receive(self) -> bytes:
        child, monitor = self._child, self._child.monitor
        while not self._output and child.gives_output and not child.ended:
            if (
                not await monitor.wait()
                and child.is_stuck(child.stall())
                and not monitor.catch_up()
            ):
                raise Idle  # it waits for the solver, which waits for it
        data = bytes(self._output)
        self._output.clear()
        return data

    async def hang_up(self) -> None:
        """End its input, and give it a moment to act on the solver's last line."""
        child, waited = self._child, 0.0
        child.on_output = id
        child.end_input()
        while waited < LINGER and not child.ended:
            began = perf_counter()
            await child.monitor.wait()
            waited += chargeable(perf_counter() - began, TICK)


@asynccontextmanager
async def started(program: Program) -> AsyncIterator[ProgramTarget]:
    """Build and start a program. Leaving the block ends it, and all that it has started."""
    async with Host() as host:
        if program.sandbox:
            from .._programs.sandbox import check_available

            await host.run_blocking(check_available)
        try:
            built = await build(program, host, False)
        except Fault as fault:
            raise UsageError(f"cannot build {program}: {fault.message}\n{fault.detail}") from None
        async with host.workspace(built) as workspace:
            with Monitor(host) as monitor, ExitStack() as running:
                output = bytearray()

                def launch() -> LimitedProcess:
                    built.copy_data_to(workspace.folder)
                    # It joins the stack at once, in case we are cancelled while it starts.
                    child = start(built, workspace, monitor, output.extend, _LIMITS)
                    return running.enter_context(child)

                child = await host.run_blocking(launch)
                try:
                    yield (target := ProgramTarget(child, output))
                    await target.hang_up()
                finally:
                    await child.stop()
