"""Keeps the account of time: whose time it is, and when a side has had too much.

Every time limit is checked here. The code that stops a hang measures the time, and calls this
module for the verdict.

A solver is charged only while it is its turn, it could run, and nothing that it wrote lies unread.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Protocol

from .errors import Fault, Verdict
from .limits import SettledLimits

ROUND_TRIP = 200e-6  # the pipes' share of a query, which is not the program's wall time
DEADLINE_TICK = 0.05  # seconds between two calls of `Clock.tick`
_LATENESS = 0.01  # by which an undisturbed wait may outlast its timeout


def chargeable(elapsed: float, timeout: float, busy: float = 0.0) -> float:
    """Return how much of a wait counts, given its timeout and the CPU time that we used meanwhile.

    Anything longer means that we were stopped or blocked. The other side may have been stopped
    with us, or may have answered long ago.
    """
    return min(elapsed, timeout + _LATENESS + busy)


class Account:
    """The CPU time and the wall time of one run of a solver, or of a judge program.

    Its wall time is the time for which it was waited for, less what is not its own doing: waiting
    for a core, and the pipes' share of each query. Those allowances do not offset a later long
    silence, which counts in full however many quick queries came before it.
    """

    def __init__(self, limits: SettledLimits) -> None:
        self.limits = limits
        self.cpu = self.wall = 0.0  # as of the last `measure`
        self.waited = 0.0
        self.round_trips = 0
        self._silence = (0.0, 0.0, 0)  # waited, starved and round_trips when it began

    def charge(self, seconds: float) -> None:
        """Count time that the other side spent waiting for this one."""
        self.waited += seconds

    def measure(self, cpu: float, starved: float = 0.0, we_starved: float = 0.0) -> None:
        """Take its totals so far: CPU time, and the time that it and we had no core to run on."""
        if self._silence[2] != self.round_trips:
            self._silence = self.waited, starved, self.round_trips
        silent = self.waited - self._silence[0] - (starved - self._silence[1])
        delays = starved + we_starved + self.round_trips * ROUND_TRIP
        self.cpu, self.wall = cpu, max(self.wall, silent, self.waited - delays)

    def fault(self, who: str = "the solver") -> Fault | None:
        """Return TLE if it has passed either of its limits."""
        if self.cpu > self.limits.time:
            return Fault(Verdict.TLE, f"{who} used more than {self.limits.time:g} s of CPU time")
        return out_of_wall_time(self.limits, who) if self.wall > self.limits.wall else None

    def make_timeout(self) -> Timeout:
        """Make the timeout for a wait that may use up the rest of its wall time."""
        return Timeout(self.limits.wall - self.wall, out_of_wall_time(self.limits))


def out_of_wall_time(limits: SettledLimits, who: str = "the solver") -> Fault:
    """Make the TLE of a side that has passed its wall limit."""
    why = f"ran for more than {limits.wall:g} s of wall time, without using up its CPU time"
    return Fault(Verdict.TLE, f"{who} {why}")


def _judge_overdue(limits: SettledLimits) -> Fault:
    return Fault(Verdict.JE, f"the judge took over {limits.judge_time:g} s")


def time_fault(
    limits: SettledLimits, cpu: float, wall: float = 0.0, who: str = "the solver"
) -> Fault | None:
    """Return TLE if these totals pass a limit, as they would in an account of their own."""
    account = Account(limits)
    account.cpu, account.wall = cpu, wall
    return account.fault(who)


def hang_fault(
    limits: SettledLimits, in_solver_code: bool, cpu: float, wall: float
) -> Fault | None:
    """Return the fault of Python code that has not yielded for this long, if it is overdue."""
    if in_solver_code:
        return time_fault(limits, cpu, wall)
    # On a crowded machine so much wall time is excused that it alone would hide a hang.
    return _judge_overdue(limits) if max(cpu, wall) > limits.judge_time else None


class Payer(Protocol):
    """A side that can be charged for a wait: an `Account`, or a run of a solver."""

    def charge(self, seconds: float) -> None: ...


class Silence:
    """The time in which two programs say nothing, and either might be the one at work.

    It is charged to whoever is seen to be working, or else to whoever writes next.
    """

    def __init__(self, judge: Payer) -> None:
        self.length = 0.0  # since anyone spoke
        self.uncharged = 0.0
        self._judge = judge

    def charge_to(self, solvers: Sequence[Payer]) -> None:
        """Charge what is uncharged to each of these runs, or with none, to the judge."""
        for payer in solvers or [self._judge]:
            payer.charge(self.uncharged)
        self.uncharged = 0.0

    def attribute(
        self,
        is_judge_waiting: bool,
        live: Sequence[Payer],
        working: Sequence[Payer],
        flooding: Sequence[Payer],
    ) -> None:
        """Charge what is uncharged, if the states of the judge and of these runs show whom."""
        if is_judge_waiting:
            self.charge_to(working or live)
        elif flooding or not working:
            self.charge_to(flooding)

    def fault(self, limits: SettledLimits, is_solvers_turn: bool) -> Fault | None:
        """Charge a silence that neither side has broken in time to the side whose turn it is."""
        if self.uncharged > max(limits.wall, limits.judge_time):
            if is_solvers_turn:
                return out_of_wall_time(limits)
            self.charge_to(())
        return None


class Timeout:
    """Bounds a wait on the event loop, and holds the fault that its expiry brings."""

    def __init__(self, seconds: float, fault: Fault) -> None:
        self.seconds = seconds
        self.fault = fault
        self.spent: float | None = None  # until a tick has seen it

    def restart(self) -> None:
        """Allow the whole time again."""
        self.spent = None

    def is_expired_after(self, seconds: float) -> bool:
        """Count another tick of waiting. The first is free, as the wait began during it."""
        self.spent = 0.0 if self.spent is None else self.spent + seconds
        return self.spent > self.seconds


class Clock:
    """Shares a dialogue's wall time out among the solver, the judge and nobody, for its report.

    It also holds the timeout on whatever the dialogue now awaits.
    """

    def __init__(self, now: Callable[[], float] = perf_counter) -> None:
        self._now = now
        self.solver = self.judge = self.waiting = 0.0
        self.mark = now()  # time has been shared out up to here
        self.is_judges_turn = False
        self.timeout: Timeout | None = None  # on what is awaited for the solver
        self._judges_turn: tuple[float, Timeout] | None = None  # the mark at its start

    def lap(self) -> float:
        """Return the time since the mark, and charge it to nobody."""
        then, self.mark = self.mark, self._now()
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

    def excuse_judge(self, since: float) -> None:
        """Count the time since then as waiting, although it lies within the judge's turn."""
        waited = self._now() - max(since, self.mark)
        self.waiting += waited
        self.judge -= waited

    def tick(self, elapsed: float, limits: SettledLimits) -> Fault | None:
        """Count a tick of the event loop's timer. Return a fault if what is awaited is overdue."""
        timeout = self.timeout
        if self.is_judges_turn:
            if self._judges_turn is None or self._judges_turn[0] != self.mark:
                self._judges_turn = self.mark, Timeout(limits.judge_time, _judge_overdue(limits))
            timeout = self._judges_turn[1]
        # A late tick still counts for a little, or a loop that is always busy would hide a hang.
        is_on_time = chargeable(elapsed, 1.5 * DEADLINE_TICK) == elapsed
        seconds = elapsed if is_on_time else DEADLINE_TICK / 5
        if timeout is None or not timeout.is_expired_after(seconds):
            return None
        self.charge_judge() if self.is_judges_turn else self.charge_waiting()
        return timeout.fault
