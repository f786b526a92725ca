"""Joins a solver to a judge program by plain pipes or FIFOs, so that we see none of the dialogue.

We keep the far ends open too. As through the relay, neither side then gets SIGPIPE, and the judge
reads the end of its input only once the solver has ended cleanly.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from .._core.clock import time_fault
from .._core.limits import MIB
from .._core.party import MAX_LINE
from .._engine.process_party import ProcessParty
from .._engine.stage import Stage, Undecided
from .._programs.fifos import repeat_end
from .._programs.launching import Start
from .._programs.running import RunningProgram
from .wiring import Copies, Wiring

_PATIENCE = 0.3  # seconds in which the programs must show that they are at work
_LEAST_EFFORT = 0.05  # of one core, which is less than any dialogue takes


class DirectWiring(Wiring):
    """Holds one dialogue in place of the relay. It can tell only a success for certain."""

    def __init__(self, stage: Stage, folder: Path, start: Start) -> None:
        super().__init__(stage, folder, start._replace(is_joined=True))
        self._held: set[int] = set()
        self._resources.callback(lambda: self._release(*self._held))
        self._solvers: list[RunningProgram] = []
        self._running: dict[RunningProgram, int] = {}  # each with our writing end of its output

    def open(self) -> None:
        judge_reads, solver_writes = self._pipe()
        solver_reads, judge_writes = self._pipe()
        self.judges_stdio = judge_reads, judge_writes
        self._solvers_stdio = solver_reads, solver_writes

    async def _start_solvers(self) -> None:
        assert self.judges_stdio is not None
        self._release(self.judges_stdio[1])
        await self._join(self._start._replace(stdio=self._solvers_stdio), self._solvers_stdio[1])

    def _pass_on_judges_ends(self, has_ended: bool) -> None:
        """Let the solver see the end of whatever the judge has closed."""

    def _pipe(self) -> tuple[int, int]:
        self._held.update(ends := os.pipe())
        return ends

    def _release(self, *ends: int) -> None:
        for end in self._held.intersection(ends):
            self._held.remove(end)
            os.close(end)

    async def _join(self, start: Start, output: int) -> None:
        party = await self._spawn(start)
        assert isinstance(party, ProcessParty)
        party.child.on_output = party.interaction.printed  # if its stdout is not for the judge
        party.child.end_input()
        self._solvers.append(party.child)
        self._running[party.child] = output

    def _confirm_starts(self) -> None:
        for solver in self._solvers:
            solver.process.confirm_start()

    async def hold(self, judge: RunningProgram, rejects: Callable[[], bool]) -> None:
        """Wait until both sides have ended, or the judge rejects. Raises Fault or Undecided."""
        await self._start_solvers()
        try:
            await self._stage.host.off_loop(self._confirm_starts, must_finish=True)
        except OSError:
            raise Undecided("the solver did not start") from None
        monitor, effort, waited = judge.monitor, 0.0, 0.0
        while self._running or not judge.ended:
            is_active = await monitor.wait()
            if judge.ended and rejects():
                return
            for solver in [each for each in self._running if each.ended]:
                if (failure := solver.fault()) is not None:
                    raise failure
                self._release(self._running.pop(solver))
            if judge.ended or not is_active:
                self._pass_on_judges_ends(judge.ended)
            if (waited := waited + monitor.waited) > _PATIENCE:
                before, effort = effort, monitor.effort()
                if effort - before < waited * _LEAST_EFFORT:
                    raise Undecided("the dialogue stands still")
                waited = 0.0
        self._check_totals(judge)

    def _check_totals(self, judge: RunningProgram) -> None:
        """Pass a run only if the relay, which counts exactly, could not have stopped it."""
        clock, limits = self._stage.interaction.clock, self._stage.limits
        wall = clock.charge_waiting()
        # We saw no turns, so each side is charged for all of the time: the most that it could owe.
        for program in (judge, *self._solvers):
            program.account.charge(wall)
            program.account.measure(program.cpu_time, program.used.starved)
        most_written = max(x.used.bytes_written for x in self._solvers)  # 0 if it was not counted
        if (
            not 0 < most_written <= min(limits.output * MIB, MAX_LINE)
            or any(program.account.fault() for program in (judge, *self._solvers))
            or time_fault(limits, sum(x.cpu_time for x in self._solvers))
        ):
            raise Undecided("a limit may have been passed")


class DirectFifoWiring(DirectWiring):
    """Joins each run of the solver to a CMS manager by one pair of FIFOs, which both use."""

    def __init__(self, stage: Stage, folder: Path, start: Start, copies: Copies) -> None:
        super().__init__(stage, folder, start)
        self._copies = copies
        self._readers: list[int] = []  # our ends of the FIFOs, in the order of `paths`
        self._writers: list[int] = []

    def open(self) -> None:
        self._copies.announce(self._stage)
        self._stage.monitor.reviews.append(self._repeat_ends)
        for number in range(self._copies.processes):
            self.paths += [f"{self._folder}/manager{number}.{way}" for way in ("in", "out")]
        for path in self.paths:
            os.mkfifo(path)
            os.utime(path, (0, 0))  # so that the first write shows
            for ends, mode in ((self._readers, os.O_RDONLY), (self._writers, os.O_WRONLY)):
                ends.append(os.open(path, mode | os.O_NONBLOCK))
                self._held.add(ends[-1])
                os.set_blocking(ends[-1], True)

    async def _start_solvers(self) -> None:
        for number in range(self._copies.processes):
            outward, inward = 2 * number, 2 * number + 1
            start = self._copies.start(
                self._start, number, (self.paths[inward], self.paths[outward])
            )
            if not self._copies.fifo_io:
                start = start._replace(stdio=(self._readers[inward], self._writers[outward]))
            await self._join(start, self._writers[outward])

    def _pass_on_judges_ends(self, has_ended: bool) -> None:
        # Until the manager has opened its end, ours is all that keeps the solver's input open.
        for end in self._held.intersection(self._writers if has_ended else self._writers[1::2]):
            if has_ended or os.fstat(end).st_mtime:
                self._release(end)

    def _repeat_ends(self) -> None:
        for path, end in zip(self.paths, self._writers):
            if end not in self._held:
                repeat_end(path)
