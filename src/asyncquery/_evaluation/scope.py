"""What a user asks of a campaign, checked and turned into a plan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._core.case import Case
from .._core.errors import UsageError
from .._core.problem import complete, rules_of
from .._tasks.task import Task
from .plan import ENDLESS, Exhaustive, OwnTests, Plan, Search

DEFAULT_SECONDS = 10.0
COMPARED = 50  # cases, when solvers are compared


@dataclass(frozen=True)
class Scope:
    cases: int | None = None
    duration: float | None = None
    size: int | tuple[int, int] | None = None
    seed: int = 0
    families: Sequence[str] = ()
    exhaustive: bool = False
    worst: bool = False

    def __post_init__(self) -> None:
        if self.cases is not None and not (isinstance(self.cases, int) and self.cases > 0):
            raise UsageError(f"the number of cases must be positive, not {self.cases!r}")
        if self.duration is not None and not self.duration > 0:
            raise UsageError(f"the duration must be positive, not {self.duration!r}")
        is_pair = isinstance(self.size, (tuple, list)) and len(self.size) == 2
        if not (self.size is None or isinstance(self.size, int) or is_pair):
            raise UsageError(f"size is a number or (smallest, largest), not {self.size!r}")
        if isinstance(self.families, str):
            raise UsageError(f"families is a list, such as [{self.families!r}]")
        if self.exhaustive and (self.worst or self.families):
            raise UsageError(
                "an exhaustive search tries every case, so it takes no family or climb"
            )

    def bounded(self, task: Task, cases: int) -> Scope:
        """Return a scope with this many cases, if it would otherwise never end."""
        return replace(self, cases=self.cases or cases) if self.plan(task).is_endless else self

    def count(self) -> int:
        return min(self.cases or ENDLESS, ENDLESS)

    def seconds(self, plan: Plan) -> float | None:
        return self.duration or (DEFAULT_SECONDS if plan.is_endless and not self.cases else None)

    def plan(self, task: Task) -> Plan:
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
        for family in self.families:
            complete(Case(family=family), task.cases)
        if self.exhaustive:
            if not (task.cases.editable and rules_of(task.cases.editable).every):
                raise UsageError(f"{task.name} cannot list its cases: give @problem every=...")
            if self.size is None:
                raise UsageError("an exhaustive search needs a size to stop at, such as --size 6")
            return Exhaustive((low, high))
        low = high if self.worst or not task.cases.heeds_size else low
        return Search((low, high), self.families_of(task), self.seed, self.cases)

    def families_of(self, task: Task) -> tuple[str, ...]:
        adversaries = task.cases.adversaries if self.worst else []
        return tuple(self.families or task.cases.families + adversaries)

    def sizes(self, task: Task) -> tuple[int, int]:
        if isinstance(self.size, int):
            return task.cases.sizes[0] if self.exhaustive else self.size, self.size
        return self.size or task.cases.sizes
