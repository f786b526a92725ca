"""Defines `Subtask`, a scored group of cases of a problem that is written in Python."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

MAX_CASES = 10_000


@dataclass(frozen=True)
class Subtask:
    """A group of generated cases, which is worth its points times the lowest result among them.

    A case's result is 0 if it is rejected. Otherwise it is what the judge returns, from 0 to 1,
    and 1 if the judge returns nothing.

    Attributes:
        points: What the subtask is worth.
        sizes: The smallest and the largest size of its cases; by default the problem's.
        families: Names of the problem's families or adversaries; by default every family.
        cases: How many it has. They start with the largest size in each family, and the smallest.
        name: What reports call it; by default its number.

    Raises:
        ValueError: `points` is not a number from 0 up, or `cases` is not from 1 to 10,000.
        TypeError: `families` is one string, and not a list.
    """

    points: float
    sizes: tuple[int, int] | None = None
    families: Sequence[str] = ()
    cases: int = 10
    name: str = ""

    def __post_init__(self) -> None:
        if not (isinstance(self.points, (int, float)) and 0 <= self.points < 1e15):
            raise ValueError(f"a subtask's points are a number from 0 up, not {self.points!r}")
        if not (isinstance(self.cases, int) and 1 <= self.cases <= MAX_CASES):
            raise ValueError(f"a subtask has from 1 to {MAX_CASES:,} cases, not {self.cases!r}")
        if isinstance(self.families, str):
            raise TypeError(f"a subtask's families is a list, such as [{self.families!r}]")
