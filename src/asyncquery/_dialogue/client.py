"""Runs a solver against a judge that is not ours, and records and times their dialogue."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

import anyio

from .._protocol.inbox import split_lines
from .._protocol.requests import NeedsOracle, Request
from .._protocol.speaker import Speaker
from .._rules.case import Case
from .._rules.clock import Timeout
from .._rules.errors import Abort, Fault, UsageError, Verdict
from .._rules.interaction import Interaction, Observer
from .._rules.limits import Limits, settle
from .._rules.link import Idle, Link
from .._rules.report import Timing
from .addresses import BAD_ADDRESS, cannot, parse_address
from .deadline import Deadline
from .links import GONE, StreamLink
from .scopes import cancellations, close_shielded, refuse_open_scopes
from .solver_driver import CLEANUP_SECONDS, TimeoutAroundRequest, speak

if TYPE_CHECKING:
    import typing_extensions

    from .._protocol.speaker import Solver
    from .._protocol.stepping import Steps

    # The default keeps a bare `Solved` valid under strict checking.
    Result = typing_extensions.TypeVar("Result", default=Any)
else:
    Result = TypeVar("Result")

T = TypeVar("T")
NO_REPLY = Fault(Verdict.ILE, "no reply came")
_UNUSED_LIMITS = settle(None, Limits())  # a deadline needs them only for a judge of ours


@dataclass
class Solved(Timing, Generic[Result]):
    """How a call of `solve` ended, with its timing. A `Solved[int]` is of a solver of an `int`.

    Attributes:
        value: What the solver returned. It is None for a generator, or if it did not return.
        ended: "finished" if the solver returned, and "farewell" if it read its `stop_on` token.
            "closed" if the judge hung up before either, and "idle" if a reply did not come.
    """

    value: Result | None = None
    ended: Literal["finished", "farewell", "closed", "idle"] = "finished"


class Dialogue:
    """One call of `solve`. Each kind of judge defines `converse`, and this sees to its ending."""

    def __init__(self, solver: Solver, idle: float, observe: Observer | None) -> None:
        self.interaction = Interaction(observe)
        self.speaker = Speaker(solver, self.guard)
        self._idle = idle
        self._is_observer_busy = False
        self._has_sub_solvers = False

    async def converse(self) -> None:
        """Run the solver to its end, and record its exchanges. It may raise Idle."""
        raise NotImplementedError

    def surroundings(self) -> AbstractAsyncContextManager[None]:
        """Return what must be open from before the solver starts until it has been unwound."""
        return nullcontext()

    def guard(self, steps: Steps) -> Steps:
        self._has_sub_solvers = True
        return refuse_open_scopes(steps)

    async def show(self) -> None:
        """Give the observer what it has not seen, unless it was itself cut short."""
        if not self._is_observer_busy:
            self._is_observer_busy = True
            await self.interaction.show()
            self._is_observer_busy = False

    async def run(self) -> Solved:
        """Run the solver until it ends or the dialogue does. Its errors and the observer's rise."""
        interaction, speaker, is_idle = self.interaction, self.speaker, True
        try:
            try:
                timed = self._idle < inf
                with (
                    suppress(Idle),
                    Deadline(interaction, _UNUSED_LIMITS) if timed else nullcontext(),
                ):
                    async with self.surroundings():
                        await self._converse_and_unwind()
                    is_idle = False
            except BaseException:
                interaction.close_exchange()
                with anyio.move_on_after(CLEANUP_SECONDS, shield=True), suppress(Abort):
                    await self.show()
                raise
            interaction.close_exchange()
            await self.show()
        except Abort as abort:
            raise abort.error from None
        except NeedsOracle as error:
            raise UsageError(str(error)) from error
        timing = vars(interaction.report(Case()).timing)
        ended = "idle" if is_idle else speaker.ended or "closed"
        return Solved(**timing, value=speaker.value, ended=ended)

    async def _converse_and_unwind(self) -> None:
        """Converse, and leave none of the solver's scopes open. They are inside all of ours."""
        clock = self.interaction.clock
        with anyio.CancelScope() as scope:
            try:
                return await self.converse()
            except BaseException as error:
                failure = error
            finally:
                clock.charge_solver()
                clock.timeout = None
            # Not in the handler, or the clean-up would run with the failure as its context.
            is_cancelled = isinstance(failure, anyio.get_cancelled_exc_class())
            is_idle = self.interaction.fault is not None
            if self.speaker.is_suspended():
                reason = failure if is_cancelled and not is_idle else None
                await close_shielded(self.speaker, scope, reason)
        # Nobody has cancelled us if one sub-solver's `asyncio.timeout` fired in another's await.
        is_stray = self._has_sub_solvers and isinstance(failure, asyncio.CancelledError)
        if is_stray and not cancellations() and anyio.current_effective_deadline() != -inf:
            raise TimeoutAroundRequest
        raise failure


class LinkDialogue(Dialogue, Link):
    """A dialogue over a link. It stands in for that link, to record and bound each wait."""

    def __init__(self, solver: Solver, link: Link, idle: float, observe: Observer | None) -> None:
        super().__init__(solver, idle, observe)
        self._link = link
        self._timeout = Timeout(idle, NO_REPLY)
        # Of a window of several lines, which are recorded as their replies are read:
        self._window: list[bytes] = []
        self._marks: list[int] = []
        self._recorded = 0
        self._heard: deque[bytes] = deque()  # the judge's lines that are not yet recorded
        self._partial = bytearray()

    async def converse(self) -> None:
        try:
            await speak(self.speaker, self)
        finally:
            self._end_window()

    def restart_idle_time(self) -> None:
        self._timeout.restart()

    async def send(self, data: bytes) -> bool:
        speaker = self.speaker
        if self._window:
            self._end_window()
        if type(speaker.request) is Request or len(speaker.window) == 1:
            self.interaction.record_solver_lines(data)
        else:
            self.interaction.close_exchange()
            self._window, self._marks = [line for line, _ in speaker.window], speaker.marks
        self.interaction.clock.charge_solver()
        if self.interaction.unseen:
            await self.show()
        return await self._wait(self._link.send(data))

    async def receive(self) -> bytes:
        self.interaction.clock.charge_solver()
        if self._window and len(self._marks) == len(self._window):
            self._end_window()
        elif self._window:
            self._record_answered()
            self.interaction.close_exchange()
            await self.show()
        data = await self._wait(self._link.receive())
        if data and not self._window:
            self.interaction.said(data)
        elif self.interaction.observe:
            self._heard += split_lines(self._partial, data)
        return data

    def _record_answered(self) -> None:
        """Record the lines of the window whose replies have been read, each with its own."""
        heard, start, self._recorded = self._heard, self._recorded, len(self._marks)
        replies = [
            b"".join([heard.popleft() + b"\n" for _ in range(len(heard) - lines_left)])
            for lines_left in (self._marks[start:] if self.interaction.observe else ())
        ]
        self.interaction.record_answered(self._window[start : self._recorded], replies)

    def _end_window(self) -> None:
        """Record the rest of the window. Unread text goes to its first line with no reply."""
        self._record_answered()
        unanswered = self._window[self._recorded :]
        self.interaction.record_solver_lines(b"".join(unanswered[:1]))
        if text := b"".join([line + b"\n" for line in self._heard]) + self._partial:
            self.interaction.said(text)
        self.interaction.record_solver_lines(b"".join(unanswered[1:]))
        self._window, self._marks, self._recorded = [], [], 0
        self._heard.clear()
        self._partial.clear()

    async def _wait(self, transfer: Awaitable[T]) -> T:
        clock = self.interaction.clock
        clock.timeout = self._timeout
        try:
            return await transfer
        finally:
            clock.timeout = None
            clock.charge_waiting()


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
