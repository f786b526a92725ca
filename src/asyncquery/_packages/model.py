"""A package, whatever its format."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .._engine.interactor import Interactor
from .._programs.program import Program

# What a package can expect. Our finer verdicts count as one of these.
JUDGED = frozenset({"AC", "WA", "TLE", "RTE"})


@dataclass
class Group:
    name: str
    members: list[Group | int] = field(default_factory=list)  # a number stands for a test
    aggregation: str = "sum"  # or min, max, avg, pass-fail
    most: float | None = None
    breaks: bool = False  # what comes after a rejected member is not judged
    verdict_rule: str = "first_error"  # or worst_error, always_accept
    accepts_if_any: bool = False
    counts: bool = True
    reject_score: float = 0
    requires: list[str] = field(default_factory=list)

    def tests(self) -> Iterator[int]:
        for member in self.members:
            yield from member.tests() if isinstance(member, Group) else [member]

    def groups(self) -> Iterator[Group]:
        yield self
        for member in self.members:
            if isinstance(member, Group):
                yield from member.groups()


@dataclass(frozen=True)
class Expectation:
    permitted: frozenset[str] = JUDGED  # every test's verdict is one of these
    required: frozenset[str] = frozenset()  # and at least one test's is one of these
    # Older tools look only at the submission's one verdict, so that may meet it too.
    is_met_overall: bool = False
    score: tuple[float, float] | None = None
    message: str | None = None
    is_partial: bool = False
    groups: tuple[str, ...] = ()  # of the tests that it is about; all of them if none is named
    may_set_time_limit: bool = True

    def covers(self, test: str) -> bool:
        return not self.groups or any(f"{test}/".startswith(f"{name}/") for name in self.groups)


@dataclass
class Submission:
    name: str
    program: Program
    expectations: list[Expectation]
    timed_tests: list[int] = field(default_factory=list)  # from which a time limit is derived


@dataclass(frozen=True)
class TimeRule:
    multiplier: float
    resolution: float = 1
    rounds_up: bool = True

    def limit(self, slowest: float) -> float:
        steps = slowest * self.multiplier / self.resolution
        return self.resolution * max(1, math.ceil(steps) if self.rounds_up else int(steps + 0.5))


@dataclass(eq=False, kw_only=True)
class Package(Interactor):
    _root: Path
    _groups: Group
    _submissions: list[Submission]
    _is_scored: bool = False
    _best_score: float | None = None
    _time_rule: TimeRule = TimeRule(2)

    @property
    def solver(self) -> Program | None:
        wanted = [frozenset({"AC"})]
        for submission in self._submissions:
            if [each.permitted for each in submission.expectations][:1] == wanted:
                return submission.program
        return None
