"""Defines the limits on a solver and its judge, as given and with every default filled in."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from .checking import check_kind, check_positive

MIB = 1 << 20
_LARGEST = 1e9  # beyond this, system calls overflow


@dataclass(frozen=True)
class Limits:
    """Limits on time, in seconds, and on size, in MiB. What is left out comes from the problem.

    Attributes:
        time: The solver's CPU time; by default 2.
        memory: Its peak memory; by default 1,024.
        wall: Its wall time; by default twice its CPU time, plus 1.
        output: All that it sends, or writes to files; by default 64.
        judge_time: The judge's time; by default 10, or twice the solver's if that is more.
        judge_memory: A judge program's peak memory; by default 2,048.

    Raises:
        UsageError: One of them is not a positive number.
    """

    time: float | None = None
    memory: float | None = None
    wall: float | None = None
    output: float | None = None
    judge_time: float | None = None
    judge_memory: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None:
                check_positive(f"the {name} limit", value, most=_LARGEST)


class SettledLimits(NamedTuple):
    """Limits with nothing left out."""

    time: float
    memory: float
    wall: float
    output: float
    judge_time: float
    judge_memory: float = 2048

    def stretched(self, factor: float) -> SettledLimits:
        """Multiply the solver's time and memory, as a debug build needs."""
        if factor == 1:
            return self
        memory = min(self.memory * factor, 3 * self.memory + 1024)  # or a runaway could take all
        return self._replace(time=self.time * factor, memory=memory, wall=self.wall * factor)


def settle(asked: Limits | None, problem: Limits) -> SettledLimits:
    """Take each limit from those asked for, or else the problem's, or else the defaults."""
    asked = asked or problem
    check_kind("limits", asked, Limits, "a Limits(time=..., memory=...)")
    time = asked.time or problem.time or 2.0
    return SettledLimits(
        time=time,
        memory=asked.memory or problem.memory or 1024,
        wall=asked.wall or problem.wall or 2 * time + 1,
        output=asked.output or problem.output or 64,
        judge_time=asked.judge_time or problem.judge_time or max(10.0, 2 * time),
        judge_memory=asked.judge_memory or problem.judge_memory or 2048,
    )
