"""Runs a solver against a judge that is not ours, and records and times their dialogue."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import anyio

from .._protocol.speaker import Speaker
from .._rules.case import Case
from .._rules.clock import Timeout
from .._rules.errors import Abort, Fault, Verdict
from .._rules.interaction import Interaction, Observer
from .._rules.limits import Limits, settle
from .._rules.link import Idle, Link
from .._rules.report import Timing
from .addresses import BAD_ADDRESS, cannot, parse_address
from .deadline import Deadline
from .links import GONE, StreamLink
from .solver_driver import CLEANUP_SECONDS, close, speak

if TYPE_CHECKING:
    from .._protocol.speaker import Solver

T = TypeVar("T")
_UNUSED_LIMITS = settle(None, Limits())  # a deadline needs them only for a judge of ours


@dataclass
class Solved(Timing):
    """How a call of `solve` ended, with its timing.

    Attributes:
        value: What the solver returned. It is None for a generator, or if it did not return.
        ended: "finished" if the solver returned, and "farewell" if it read its `stop_on` token.
            "closed" if the judge hung up before either, and "idle" if a reply did not come.
    """

    value: Any = None
    ended: Literal["finished", "farewell", "closed", "idle"] = "finished"


async def face_judge(solver: Solver, link: Link, idle: float, observe: Observer | None) -> Solved:
    """Run a solver until it ends or the dialogue does. Its errors and the observer's are raised."""
    interaction, speaker = Interaction(observe), Speaker(solver)
    judge = _RecordedLink(link, interaction, idle)
    failure: BaseException | None = None
    try:
        await _speak_in_time(speaker, judge)
    except BaseException as error:
        failure = error
    interaction.clock.charge_solver()
    if failure is not None:
        # Not in the handler, or the solver's clean-up would run with the failure as its context.
        await _unwind(speaker, failure)
    try:
        if failure is None or isinstance(failure, Idle):
            await judge.show_last_exchange()
        else:
            with anyio.move_on_after(CLEANUP_SECONDS, shield=True), suppress(Abort):
                await judge.show_last_exchange()
            raise failure
    except Abort as abort:
        raise abort.error from None
    timing = vars(interaction.report(Case()).timing)
    return Solved(
        **timing, value=speaker.value, ended="idle" if failure else speaker.ended or "closed"
    )


@asynccontextmanager
async def connected(address: str, idle: float) -> AsyncIterator[Link]:
    """Connect to a judge for the length of a block, or raise a UsageError that says why not."""
    place, waiting, stream = parse_address(address), Interaction(), None
    waiting.clock.timeout = Timeout(idle, Fault(Verdict.ILE, "no answer came"))
    try:
        with nullcontext() if idle == inf else Deadline(waiting, _UNUSED_LIMITS):
            stream = await (
                anyio.connect_unix(place) if isinstance(place, str) else anyio.connect_tcp(*place)
            )
        if stream is None:
            raise TimeoutError("timed out")
    except BAD_ADDRESS as error:
        raise cannot("connect to", address, error) from None
    try:
        yield StreamLink(stream)
    finally:
        with suppress(*GONE):
            await stream.aclose()


async def _speak_in_time(speaker: Speaker, judge: _RecordedLink) -> None:
    """Run the solver, and raise Idle if the judge keeps it waiting for too long."""
    if judge.idle == inf:
        return await speak(speaker, judge)
    with Deadline(judge.interaction, _UNUSED_LIMITS):
        return await speak(speaker, judge)
    raise Idle


async def _unwind(speaker: Speaker, failure: BaseException) -> None:
    """Give the solver's `finally` blocks a moment. Only a cancellation is shown to it as it is."""
    cancelled = anyio.get_cancelled_exc_class()
    is_cancelled = isinstance(failure, cancelled)
    with anyio.move_on_after(CLEANUP_SECONDS, shield=True):
        try:
            await close(speaker, failure if is_cancelled else None)
        except cancelled:
            if not is_cancelled:
                raise


class _RecordedLink(Link):
    """Records what passes to and from a judge, and puts a timeout on each wait for it."""

    def __init__(self, link: Link, interaction: Interaction, idle: float) -> None:
        self.interaction = interaction
        self.idle = idle
        self._link = link
        self._is_observer_busy = False
        self._timeout = Timeout(idle, Fault(Verdict.ILE, "no reply came"))

    def restart_idle_time(self) -> None:
        self._timeout.restart()

    async def send(self, data: bytes) -> bool:
        self.interaction.record_solver_lines(data)
        self.interaction.clock.charge_solver()
        if self.interaction.unseen:
            await self._show()
        return await self._wait(self._link.send(data))

    async def receive(self) -> bytes:
        self.interaction.clock.charge_solver()
        data = await self._wait(self._link.receive())
        if data:
            self.interaction.said(data)
        return data

    async def show_last_exchange(self) -> None:
        """Show the open exchange, answered or not, unless the observer was itself cut short."""
        self.interaction.close_exchange()
        if not self._is_observer_busy:
            await self._show()

    async def _show(self) -> None:
        self._is_observer_busy = True
        await self.interaction.show()
        self._is_observer_busy = False

    async def _wait(self, transfer: Awaitable[T]) -> T:
        clock = self.interaction.clock
        clock.timeout = self._timeout
        try:
            return await transfer
        finally:
            clock.timeout = None
            clock.charge_waiting()
