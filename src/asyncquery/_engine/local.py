"""A coroutine solver in this process: its clocks, its failures and its clean-up."""

from __future__ import annotations

import asyncio
import types
from collections.abc import Generator
from math import inf
from time import thread_time
from typing import TYPE_CHECKING, Any, Self

import anyio

from .._core.errors import Abort, Fault, UsageError, Verdict, crash, is_shortage
from .._core.limits import Allowance
from .._core.log import Log
from .._core.peer import LineBuffer
from .._core.shortcut import Shortcut
from .._programs.host import Host
from .._protocol.inbox import NEEDS_INPUT, Hangup
from .._protocol.speaker import ENDED, READY, Speaker
from .deadline import Deadline
from .speaking import close

if TYPE_CHECKING:
    from .._protocol.speaker import Solver

CLEANUP_SECONDS = 1.0


class LocalSolver:
    def __init__(
        self, solver: Solver, log: Log, limits: Allowance, host: Host, deadline: Deadline
    ) -> None:
        self._speaker = Speaker(solver)
        self._turns = self._speaker.turns()
        self.inbox = self._speaker.inbox
        self._log = log
        self._limits = limits
        self._host = host
        self._deadline = deadline
        self._soonest_limit = min(limits.time, limits.wall)
        self._ended = False
        self._idle = 0.0  # in the solver's own awaits, while the loop had nothing else to do
        self._started = log.solver, thread_time()

    async def speak(self, shortcut: Shortcut | None) -> bytes | None:
        """The solver's next text: empty if it needs input first, and None if it has ended."""
        log, host, turns, speaker = self._log, self._host, self._turns, self._speaker
        has_paused = False
        while not self._ended:
            try:
                turn: Any = READY if has_paused else next(turns, ENDED)
                while type(turn) is not bytes and turn not in (READY, NEEDS_INPUT, ENDED):
                    turn = await self._await_for_solver(turn)
                log.solver += log.lap()
                while (
                    turn is READY and shortcut and shortcut.answer_solver(speaker, host.next_break)
                ):
                    if log.mark > host.next_break:
                        break
            except BaseException as error:
                self._ended = True
                log.solver += log.lap()
                self._blame(error)
                return None
            if log.solver > self._soonest_limit:
                self._check_time()
            if turn is not READY:
                self._ended = turn is ENDED
                return None if self._ended else b"" if turn is NEEDS_INPUT else turn
            if has_paused := log.mark > host.next_break:
                await host.take_break()
                log.waiting += log.lap()
        return None

    @types.coroutine
    def _await_for_solver(self, awaited: object) -> Generator[Any, Any, Any]:
        log, deadline = self._log, self._deadline
        log.solver += log.lap()
        busy = thread_time()
        deadline.solver_patience = self._limits.wall - self._idle
        resume: Any = self._turns.send
        try:
            outcome = yield awaited
        except BaseException as error:
            resume, outcome = self._turns.throw, error
        deadline.solver_patience = inf
        waited = log.lap()
        log.waiting += waited
        self._idle += max(0.0, waited - (thread_time() - busy))
        try:
            turn = resume(outcome)
        except StopIteration:
            turn = ENDED
        log.solver += log.lap()
        self._check_time()
        return turn

    def _check_time(self) -> None:
        limits = self._limits
        solver_before, cpu_before = self._started
        used = self._log.solver - solver_before
        # The clock also runs while the machine is busy elsewhere, so CPU time has to agree.
        if used > limits.time and thread_time() - cpu_before > limits.time:
            raise Fault(Verdict.TLE, f"the solver used more than {limits.time:g} s of CPU time")
        if self._deadline.scope.cancel_called or used + self._idle > limits.wall:
            raise Fault(Verdict.TLE, f"the solver ran for more than {limits.wall:g} s of wall time")

    def _blame(self, error: BaseException) -> None:
        """Raise what the solver's exception amounts to, unless it is a clean end."""
        if isinstance(error, Hangup) or (isinstance(error, SystemExit) and not error.code):
            return
        if isinstance(error, Exception) and (is_shortage(error) or isinstance(error, UsageError)):
            raise Abort(error)
        if self._deadline.scope.cancel_called:
            self._check_time()
        is_its_own = isinstance(error, asyncio.CancelledError) and not _cancellations()
        if isinstance(error, (Exception, SystemExit)) or is_its_own:
            verdict = Verdict.MLE if isinstance(error, MemoryError) else Verdict.RTE
            raise crash(verdict, "the solver", error) from None
        raise error

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if not self._speaker.is_suspended():
            return
        scope = self._deadline.scope
        cancelled = error if isinstance(error, anyio.get_cancelled_exc_class()) else None
        was_ours, cancellations = scope.cancel_called, _cancellations()
        scope.shield, scope.deadline = True, anyio.current_time() + CLEANUP_SECONDS
        # Behind the shield, only a scope inside the solver can still be cancelled.
        was_solvers = not was_ours and anyio.current_effective_deadline() == -inf
        try:
            await close(self._speaker, cancelled)
        except (Exception, SystemExit):
            pass  # the verdict is already decided
        except BaseException as raised:
            if raised is not cancelled and not scope.cancel_called:
                raise
        finally:
            scope.shield = False
        if cancelled and (was_solvers or _cancellations() < cancellations):
            raise Fault(
                Verdict.RTE,
                "the solver's own timeout fired during a query; a scope must not span a request",
            )


def _cancellations() -> int:
    try:
        task = asyncio.current_task()
    except RuntimeError:  # trio
        return 0
    return task.cancelling() if task else 0


class LocalPeer:
    """A coroutine solver, as a Python judge sees it. It runs only while the judge listens."""

    def __init__(self, solver: LocalSolver) -> None:
        self._solver = solver
        self._incoming = LineBuffer()
        self._hung_up = False

    def send(self, text: bytes) -> None:
        self._solver.inbox.feed(text)

    async def receive(self, shortcut: Shortcut | None) -> bytes | None:
        while not self._incoming.lines:
            self._incoming.check()
            text = await self._solver.speak(shortcut)
            if text is None:
                return None
            if not text:
                why = "the solver waits for a reply, and the judge for a line"
                raise Fault(Verdict.ILE, f"{why}; is each request yielded or awaited?")
            self._incoming.feed(text)
        return self._incoming.lines.popleft()

    async def hang_up(self) -> None:
        self._solver.inbox.close()
