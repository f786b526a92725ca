"""Carries a dialogue between a judge program and a solver, so that no race decides it.

The judge gets every complete line first. It learns that the solver has ended only if that end was
clean; a failed solver's judge is left to finish what it was sent, and is then stopped.
"""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter

from .._core.errors import Fault, Verdict
from .._core.limits import MIB
from .._core.log import Log
from .._core.peer import MAX_LINE
from .._core.tap import Tap
from .._programs.limited import Limited
from .._system.interface import Stall
from .idleness import diagnose
from .local import LocalSolver
from .relay_in_step import InStep

Rejects = Callable[[], bool]  # whether the judge, having ended, did anything but accept

_MAX_BACKLOG = 64 * MIB
_BLIND_PATIENCE = 0.5  # of silence that stands for "it waits", where stalls cannot be seen
# A slow judge could take hours over what a runaway solver left. One that has sent this many
# replies since the solver failed is given up on after so many seconds.
_FLOOD, _CATCH_UP = 20, 5.0
_JUDGES_TURN = "; or else the judge did not flush its reply"


class Relay:
    """Set `judge`, then await `with_program` or `with_coroutine`, then `let_judge_finish`."""

    judge: Limited

    def __init__(self, log: Log) -> None:
        self._log = log
        self._tap = Tap(log)
        self._solver: Limited | LocalSolver | None = None
        self._unfinished = bytearray()  # a line that counts only if the solver lives to end it
        self._passes_unfinished = False
        self._solvers_turn = False
        self._heard_at = perf_counter()
        self.failure: Fault | None = None

    def from_judge(self, data: bytes) -> None:
        if isinstance(self._solver, Limited):
            self._solver.give(data)
        elif self._solver is not None:
            self._solver.inbox.feed(data)
        log = self._log
        log.judge += log.lap()
        log.said(data)
        self._solvers_turn, self._heard_at = True, log.mark

    def from_solver(self, data: bytes) -> None:
        if self._unfinished or (data[-1] != 10 and not self._passes_unfinished):
            cut = data.rfind(b"\n") + 1
            if not cut:
                self._unfinished += data
                return
            data, self._unfinished = bytes(self._unfinished) + data[:cut], bytearray(data[cut:])
        self._forward(data)

    def _forward(self, data: bytes) -> None:
        self.judge.give(data)
        log = self._log
        self._tap.solver_said(data)
        log.waiting += log.lap()
        self._solvers_turn, self._heard_at = False, log.mark

    def _forward_unfinished(self) -> None:
        data, self._unfinished = bytes(self._unfinished), bytearray()
        if data:
            self._forward(data)

    async def with_program(self, solver: Limited, rejects: Rejects) -> None:
        """Until the solver ends, or the judge's exit makes that moot."""
        self._solver, judge = solver, self.judge
        watch = solver.watch
        clock = self._log.unobserved_time
        then = clock()
        next_look = 0.0
        while not solver.ended:
            if self._can_go_in_step(solver):
                stretch = InStep(solver, judge, self._log)
                if turns := stretch.carry():
                    self._solvers_turn = turns % 2 == 0
                    then = self._heard_at = self._log.mark
                is_active = stretch.hand_over()
            else:
                is_active = await watch.wait()
            now, waited = perf_counter(), clock() - then
            then += waited
            if is_active:
                (judge if self._solvers_turn else solver).waited += waited
                if now < next_look and judge.gives_output:
                    continue
            elif await self._look_at_silence(solver, waited):
                return
            next_look = now + 0.001
            if not judge.gives_output:
                solver.end_input()
            if judge.ended and rejects():
                return
            if len(self._unfinished) > MAX_LINE:
                self.failure = Fault(Verdict.OLE, f"a line is longer than {MAX_LINE:,} bytes")
                return
            judge.throttle(len(solver.backlog) > _MAX_BACKLOG)
            for side in (solver, judge):
                if now > side.next_review:
                    side.review()
        self.failure = solver.fault()

    def _can_go_in_step(self, solver: Limited) -> bool:
        host = solver.watch.host
        return (
            host.dedicated
            and self._solvers_turn
            and perf_counter() < host.next_break
            and not (self._log.observe or self._unfinished)
            and solver.can_go_in_step
            and self.judge.can_go_in_step
        )

    async def _look_at_silence(self, solver: Limited, waited: float) -> bool:
        """Charge the silence to the side that could have ended it. True if neither could."""
        judge = self.judge
        ours, theirs = solver.stall(), judge.stall()
        solver_waits = ours in (Stall.LIKELY, Stall.CERTAIN)
        judge_waits = theirs in (Stall.LIKELY, Stall.CERTAIN)
        is_solvers = judge.ended or judge_waits or (self._solvers_turn and not solver_waits)
        (solver if is_solvers or not judge.gives_output else judge).waited += waited
        if judge.watch.catch_up():
            return False
        if self._unfinished and (solver_waits or self._seems_to_wait(ours)):
            # A judge that reads tokens needs no newline, so this is not yet a stall.
            self._passes_unfinished = True
            self._forward_unfinished()
        elif solver.is_stuck(ours) and judge.is_stuck(theirs):
            line = self._log.line or b""
            unfinished = line if self._passes_unfinished and not self._solvers_turn else b""
            hint = "" if self._solvers_turn else _JUDGES_TURN
            self.failure = await diagnose(solver, min(ours, theirs), unfinished, hint)
            return True
        return False

    def _seems_to_wait(self, stall: Stall) -> bool:
        return stall is Stall.UNKNOWN and perf_counter() > self._heard_at + _BLIND_PATIENCE

    async def with_coroutine(self, solver: LocalSolver, rejects: Rejects) -> None:
        self._solver, judge = solver, self.judge
        while not (judge.ended and rejects()):
            if not judge.gives_output:
                solver.inbox.close()
            try:
                text = b"" if len(judge.backlog) > _MAX_BACKLOG else await solver.speak(None)
            except Fault as fault:
                self.failure = fault
                return
            if text is None:
                return
            if text:
                self._forward(text)
                judge.watch.catch_up()
            elif judge.is_stuck(await self._wait_for_judge()):
                why = f"the solver waits for a reply, and the judge for a line{_JUDGES_TURN}"
                self.failure = Fault(Verdict.ILE, why)
                return

    async def let_judge_finish(self) -> None:
        """Until the judge exits or, after a failure, has nothing left to say."""
        judge, self._solver = self.judge, None
        judge.throttle(False)
        began = self._heard_at = perf_counter()
        replied, starved = judge.round_trips, 0.0
        if self.failure is not None and judge.status is None:
            starved = judge.process.usage().starved
        if self.failure is None:
            self._forward_unfinished()
            judge.end_input()
        while not judge.ended:
            if self.failure is not None and self.failure.verdict is Verdict.ILE:
                return
            stall = await self._wait_for_judge()
            if self.failure is None:
                continue
            if judge.is_stuck(stall) or self._seems_to_wait(stall):
                return
            is_flooded = judge.round_trips > replied + _FLOOD and perf_counter() > began + _CATCH_UP
            if is_flooded and judge.status is None:
                delay = judge.process.usage().starved - starved
                if perf_counter() - delay > began + _CATCH_UP:
                    return

    async def _wait_for_judge(self) -> Stall:
        judge, log = self.judge, self._log
        began = log.unobserved_time()
        is_active = await judge.watch.wait()
        judge.waited += log.unobserved_time() - began
        log.judge += log.lap()
        if log.mark > judge.next_review:
            judge.review()
        stall = Stall.NO if is_active else judge.stall()
        if stall is not Stall.NO and judge.watch.catch_up():
            return Stall.NO
        return stall
