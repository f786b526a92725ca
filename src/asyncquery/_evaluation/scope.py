"""Checks what a user asks of a campaign, and turns it into a plan."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .._core.case import Case
from .._core.checking import (
    check_count,
    check_kind,
    check_positive,
    check_switches,
    checked_words,
    wrong_argument,
)
from .._core.errors import UsageError
from .._core.problem import complete
from .._tasks.task import Task
from .plan import ENDLESS, Exhaustive, OwnTests, Plan, Search

DEFAULT_SECONDS = 10.0


@dataclass(frozen=True)
class Scope:
    """Which cases to try, and for how long."""

    cases: int | None = None
    duration: float | None = None
    size: int | tuple[int, int] | None = None
    seed: int = 0
    families: Sequence[str] = ()
    exhaustive: bool = False
    worst: bool = False
    keep_going: bool = False  # past a solver's first failure

    def __post_init__(self) -> None:
        cases, size, families = self.cases, self.size, self.families
        if cases is not None:
            check_count("the number of cases", cases)
        if self.duration is not None:
            check_positive("the duration", self.duration, "seconds")
        ends = size if isinstance(size, (tuple, list)) and len(size) == 2 else [size]
        if size is not None and not all(isinstance(end, int) for end in ends):
            raise wrong_argument("size", "a number or (smallest, largest)", size)
        if not isinstance(self.seed, int):
            raise wrong_argument("the seed", "a whole number", self.seed)
        check_kind("families", families, Collection, "a list of names")
        checked_words("families", families or (), "a list of names")
        check_switches(exhaustive=self.exhaustive, worst=self.worst, keep_going=self.keep_going)
        if self.exhaustive and (self.worst or self.families):
            raise UsageError(
                "an exhaustive search tries every case, so it takes no family or climb"
            )

    def count(self) -> int:
        """Return the most cases to judge, which is ENDLESS if there is no bound."""
        return min(self.cases or ENDLESS, ENDLESS)

    def seconds(self, plan: Plan) -> float | None:
        """Return how long to go on, or None if the time is not limited."""
        return self.duration or (DEFAULT_SECONDS if plan.is_endless and not self.cases else None)

    def plan(self, task: Task) -> Plan:
        """Make the plan for a task, or raise UsageError if this scope does not suit it."""
        if task.has_fixed_cases:
            if self.size is not None or self.families or self.exhaustive:
                raise UsageError(f"{task.name} has fixed tests, with no sizes or families")
            return OwnTests()
        if not task.cases.can_generate:
            raise UsageError(f"{task.name} needs a generator, to make its cases")
        low, high = self.sizes(task)
        for size in (low, high):
            complete(Case(size, self.seed), task.cases)
        if low > high:
            raise UsageError(f"the sizes {low}..{high} are in the wrong order")
        for family in self.families or ():
            complete(Case(family=family), task.cases)
        if self.exhaustive:
            if task.cases.every is None:
                raise UsageError(f"{task.name} cannot list its cases: give @problem every=...")
            if self.size is None:
                raise UsageError("an exhaustive search needs a size to stop at, such as 6")
            return Exhaustive((low, high))
        low = high if self.worst or not task.cases.heeds_size else low
        return Search((low, high), self.families_of(task), self.seed, self.cases)

    def families_of(self, task: Task) -> tuple[str, ...]:
        """Return the families to try. A search for the worst case adds the adversaries."""
        adversaries = task.cases.adversaries if self.worst else []
        return tuple(self.families or task.cases.families + adversaries)

    def sizes(self, task: Task) -> tuple[int, int]:
        """Return the smallest and the largest size to try."""
        if isinstance(self.size, int):
            return task.cases.sizes[0] if self.exhaustive else self.size, self.size
        return self.size or task.cases.sizes
