"""Decides who owns each stretch of time, and when a solver has had too much.

A solver is charged only while it is its turn, it could run, and nothing that it wrote lies unread.
"""

from __future__ import annotations

from time import perf_counter

from .errors import Verdict
from .limits import SettledLimits

_LATENESS = 0.01  # by which an undisturbed wait may outlast its timeout


def chargeable(elapsed: float, timeout: float, busy: float = 0.0) -> float:
    """Return how much of a wait counts, given its timeout and the CPU time that we used meanwhile.

    Anything longer means that we were stopped or blocked. The other side may have been stopped
    with us, or may have answered long ago.
    """
    return min(elapsed, timeout + _LATENESS + busy)


def overtime(limits: SettledLimits, cpu: float = 0.0, wall: float = 0.0) -> str | None:
    """Say which time limit has been passed, if any, in words that follow "the solver"."""
    if cpu > limits.time:
        return f"used more than {limits.time:g} s of CPU time"
    if wall > limits.wall:
        return f"ran for more than {limits.wall:g} s of wall time, without using up its CPU time"
    return None


class Timeout:
    """Bounds a wait on the event loop, and names the verdict that its expiry brings."""

    def __init__(self, seconds: float, verdict: Verdict, message: str) -> None:
        self.seconds = seconds
        self.verdict = verdict
        self.message = message
        self.spent: float | None = None  # until a deadline has seen it

    @classmethod
    def of_judge(cls, limits: SettledLimits) -> Timeout:
        """Make the timeout for one turn of a judge, whose expiry is JE."""
        return cls(limits.judge_time, Verdict.JE, f"the judge took over {limits.judge_time:g} s")

    def restart(self) -> None:
        """Allow the whole time again, for another wait."""
        self.spent = None

    def is_expired_after(self, seconds: float) -> bool:
        """Count another tick of waiting. The first is free, as the wait began during it."""
        self.spent = 0.0 if self.spent is None else self.spent + seconds
        return self.spent > self.seconds


class Clock:
    """Shares an interaction's wall time out among the solver, the judge and nobody."""

    def __init__(self) -> None:
        self.solver = self.judge = self.waiting = 0.0
        self.mark = perf_counter()  # time has been shared out up to here
        self.is_judges_turn = False
        self.timeout: Timeout | None = None  # on what is awaited for the solver

    def lap(self) -> float:
        """Return the time since the mark, and charge it to no account."""
        then, self.mark = self.mark, perf_counter()
        return self.mark - then

    def charge_judge(self) -> None:
        """Count the time since the mark as the judge's."""
        self.judge += self.lap()

    def charge_solver(self, judges_part: float = 0.0) -> None:
        """Count the time since the mark as the solver's, less the judge's part."""
        self.solver += self.lap() - judges_part
        self.judge += judges_part

    def charge_waiting(self, judges_part: float = 0.0) -> float:
        """Count the time since the mark as waiting, less the judge's part, and return it."""
        waited = self.lap() - judges_part
        self.waiting += waited
        self.judge += judges_part
        return waited
