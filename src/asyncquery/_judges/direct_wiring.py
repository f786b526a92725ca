"""Joins a solver to a judge program by two plain pipes, so that we see nothing of their dialogue.

We keep the far ends open too. As through the relay, neither side then gets SIGPIPE, and the judge
reads the end of its input only once the solver has ended cleanly.
"""

from __future__ import annotations

import os
from collections.abc import Callable

from .._core.errors import Fault, Verdict
from .._core.limits import MIB
from .._core.peer import MAX_LINE
from .._engine.process_party import ProcessParty
from .._programs.limited import ROUND_TRIP, LimitedProcess
from .wiring import Wiring

_PATIENCE = 0.3  # seconds for which a side may make no progress
UNDECIDED = Verdict.ILE  # stands for any outcome that only the relay can judge


class DirectWiring(Wiring):
    """Holds one dialogue in place of the relay. It can tell only a success for certain."""

    def open(self) -> None:
        self._ends: set[int] = set()
        judge_reads, solver_writes = self._pipe()
        solver_reads, judge_writes = self._pipe()
        self.judges_stdio = judge_reads, judge_writes
        self._solvers_stdio = solver_reads, solver_writes

    def _pipe(self) -> tuple[int, int]:
        self._ends.update(ends := os.pipe())
        for end in ends:
            self._resources.callback(self._close, end)
        return ends

    def _close(self, end: int) -> None:
        if end in self._ends:
            self._ends.remove(end)
            os.close(end)

    async def hold(self, judge: LimitedProcess, rejects: Callable[[], bool]) -> Fault | None:
        """Wait for the end of both sides, or for the first sign of trouble, as `Relay.run` does."""
        assert self.judges_stdio is not None
        self._close(self.judges_stdio[1])
        party = await self._spawn(self._start._replace(stdio=self._solvers_stdio))
        assert isinstance(party, ProcessParty)
        solver, progress, silence = party.child, 0.0, 0.0
        while not (judge.ended and solver.ended):
            await judge.monitor.wait()
            if judge.ended and rejects():
                return None
            if solver.ended and (failure := solver.fault()) is not None:
                return failure
            if solver.ended:
                self._close(self._solvers_stdio[1])
            used = judge.used if solver.ended else solver.used
            silence = silence + judge.monitor.waited if used.cpu + used.starved == progress else 0.0
            progress = used.cpu + used.starved
            if silence > min(_PATIENCE, solver.limits.wall / 2):
                return Fault(UNDECIDED, "the dialogue stands still")
        return self._check_totals(judge, solver)

    def _check_totals(self, judge: LimitedProcess, solver: LimitedProcess) -> Fault | None:
        """Pass a run only if the relay, which counts exactly, could not have stopped it."""
        clock, limits, used = self._stage.interaction.clock, solver.limits, solver.used
        wall = clock.lap()
        delays = min(wall, used.starved + judge.used.starved + used.writes * ROUND_TRIP)
        clock.waiting += wall - delays
        clock.judge += delays
        is_short = 0 < used.bytes_written <= min(limits.output * MIB, MAX_LINE)
        is_quick = wall - delays <= min(limits.wall, judge.limits.wall)
        return None if is_short and is_quick else Fault(UNDECIDED, "a limit may have been passed")
