"""Lets the caller be the solver, a turn at a time."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from math import inf
from typing import Any

from .._dialogue.caller_run import Game, Move
from .._problems.task import Task
from .._rules.case import Case
from .._rules.checking import check_count, check_kind, check_positive
from .._rules.errors import UsageError, Verdict
from .._rules.limits import Limits, SettledLimits
from .._rules.report import Report
from .._runs.pools import Workers
from .._runs.task_limits import limits_for
from .arguments import AnyProblem, load_task, resolve_case

_TAKEN_BACK = (Verdict.WA, Verdict.PE, Verdict.QLE)
_MAX_REHEARSALS = 50


@dataclass(frozen=True)
class Step:
    """What the judge did in answer to one call of `Episode.step`.

    Attributes:
        text: What the judge said, until it next waited or ended.
        error: Why the line was taken back, or None if it stands.
        report: The episode's report, once it is over.
        run: Which run of the solver the judge now waits for, counted from 0.
    """

    text: str
    error: str | None = None
    report: Report | None = None
    run: int = 0

    @property
    def done(self) -> bool:
        """Whether the game is over."""
        return self.report is not None


class Episode:
    """A game in progress, which `episode` makes.

    Attributes:
        statement: The problem's rules, as text.
        opening: What the judge said before it first waited.
    """

    def __init__(
        self, task: Task, case: Case, limits: SettledLimits, retries: int, idle: float
    ) -> None:
        self.statement = task.statement
        self.opening = ""
        self._setting = task.judge, case, limits
        self._retries = retries
        self._rehearsals = _MAX_REHEARSALS
        self._moves: list[Move] = []  # those that stand, if they may have to be played again
        self._game = Game((), idle)
        self._is_busy = False

    @property
    def report(self) -> Report | None:
        """The report once the game is over, and None until then."""
        return self._game.report

    async def step(self, line: str | None) -> Step:
        """Send a line, or several, and wait until the judge waits again or ends.

        Args:
            line: The text to send. None ends the solver's output, as its exit would.

        Raises:
            UsageError: `line` is not text, the episode is over, or an earlier step is still under
                way or was cancelled.
        """
        check_kind("a step", line, str, "a line of text, such as '? 5'")
        if self._is_busy:
            raise UsageError("the episode is over, or its last step has not returned")
        self._is_busy = True
        move = None if line is None else line.removesuffix("\n").encode("utf-8", "replace") + b"\n"
        error = await self._play(move) if self.report is None else None
        game = self._game
        self._is_busy = game.report is not None
        return Step(
            game.take_text(), error, game.report, game.awaited.number if game.awaited else 0
        )

    async def _play(self, move: Move) -> str | None:
        """Play a move, and return why it was taken back, if it was."""
        game = self._game
        game.move(move)
        await game.settle()
        if game.report is not None and game.report.verdict in _TAKEN_BACK and self._retries:
            self._retries -= 1
            again = await self._replayed(self._moves)
            if again.report is None:  # or else the judge does not repeat itself
                for solver in again.solver_runs:
                    solver.take_outgoing()
                self._game = again
                return game.report.message
        if (awaited := game.awaited) is not None and (self._retries or awaited.may_await_end):
            self._moves.append(move)
            if awaited.may_await_end and not awaited.outgoing and await self._awaits_only_our_end():
                return await self._play(None)
        return None

    async def _awaits_only_our_end(self) -> bool:
        """Tell whether a judge program that has fallen silent would accept, if we ended now.

        Many read on after the answer, to see that nothing follows. A copy of the judge is asked.
        """
        if not self._rehearsals:
            return False
        self._rehearsals -= 1
        copy = await self._replayed([*self._moves, None])
        await copy.abandon()
        has_next_run = len(copy.solver_runs) > len(self._game.solver_runs)
        return has_next_run or (copy.report is not None and copy.report.accepted)

    async def _replayed(self, moves: list[Move]) -> Game:
        game = Game(moves, self._game.idle)
        try:
            await game.begin(*self._setting)
        except BaseException:
            await game.abandon()
            raise
        return game


@asynccontextmanager
async def episode(
    problem: AnyProblem,
    case: Any = None,
    *,
    retries: int = 0,
    idle: float | None = None,
    limits: Limits | None = None,
) -> AsyncIterator[Episode]:
    """Play one case of any problem as its solver, a turn at a time.

    Leaving the block abandons a game that is not over.

    Args:
        problem: A problem, its name, or the path of its file or package.
        case: A `Case`, the path of a case file, a test's name, or the hidden value. By default, the
            largest generated case, or a package's first test.
        retries: How many rejected lines are taken back, each with its reason.
        idle: The seconds that the caller may think over each line. By default there is no limit.
        limits: Those that replace the problem's own. Only the judge's limits apply.

    Raises:
        UsageError: An argument or a file is wrong.
    """
    check_count("retries", retries, low=0)
    if idle is not None:
        check_positive("idle", idle, "seconds")
    task = await load_task(problem)
    if case is None and task.has_fixed_cases:
        case = task.cases.of_test(task.tests[0])
    allowed = await limits_for(task, limits, Workers())
    playing = Episode(task, await resolve_case(task, case), allowed, retries, idle or inf)
    try:
        await playing._game.begin(*playing._setting)
        playing.opening = playing._game.take_text()
        yield playing
    finally:
        playing._is_busy = True
        await playing._game.abandon()
