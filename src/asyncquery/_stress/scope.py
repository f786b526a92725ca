"""What a user asks of a campaign, checked and turned into a plan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._core.case import Case
from .._core.errors import UsageError
from .._core.problem import Problem, complete
from .._engine.interactor import Interactor
from .plan import ENDLESS, Exhaustive, PackageTests, Plan, Search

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

    def bounded(self, problem: Problem | Interactor, cases: int) -> Scope:
        """With this many cases, if it would otherwise never end."""
        is_endless = isinstance(self.plan(problem), Search) and self.cases is None
        return replace(self, cases=cases) if is_endless else self

    def count(self) -> int:
        return min(self.cases or ENDLESS, ENDLESS)

    def seconds(self, plan: Plan) -> float | None:
        is_endless = isinstance(plan, Search) and self.cases is None
        return self.duration or (DEFAULT_SECONDS if is_endless else None)

    def plan(self, problem: Problem | Interactor) -> Plan:
        if isinstance(problem, Interactor) and problem._tests and not problem.generator:
            if self.size is not None or self.families or self.exhaustive:
                raise UsageError(f"{problem.name} has fixed tests, with no sizes or families")
            return PackageTests()
        if isinstance(problem, Interactor) and not problem.generator:
            raise UsageError(f"{problem.name} needs a generator, to make its cases")
        low, high = self.sizes(problem)
        for size in (low, high):
            complete(Case(size, self.seed), problem)
        if low > high:
            raise UsageError(f"the sizes {low}..{high} are in the wrong order")
        for family in self.families:
            complete(Case(family=family), problem)
        if self.exhaustive:
            if not isinstance(problem, Problem) or problem._every is None:
                raise UsageError(f"{problem.name} cannot list its cases: give @problem every=...")
            if self.size is None:
                raise UsageError("an exhaustive search needs a size to stop at, such as --size 6")
            return Exhaustive((low, high))
        families = self.families or problem.families + (problem.adversaries if self.worst else [])
        if self.worst or (isinstance(problem, Interactor) and not problem._takes_size()):
            low = high
        return Search((low, high), tuple(families), self.seed, self.cases)

    def sizes(self, problem: Problem | Interactor) -> tuple[int, int]:
        if isinstance(self.size, int):
            return problem.sizes[0] if self.exhaustive else self.size, self.size
        return self.size or problem.sizes
