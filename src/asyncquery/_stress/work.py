"""What is asked of a pool, and what it answers. All of it can travel between processes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import TYPE_CHECKING, Protocol

from .._core.case import Case
from .._core.limits import Allowance
from .._core.log import Observer
from .._core.problem import Problem
from .._core.report import Report
from .._engine.interactor import Interactor
from .._programs.program import Program
from .plan import Plan
from .summary import Tally

if TYPE_CHECKING:
    from .._protocol.speaker import Solver


@dataclass
class Setup:
    """What stays the same for the life of a pool."""

    problem: Problem | Interactor
    solvers: Sequence[Solver | Program]
    limits: Allowance
    plan: Plan | None = None
    concurrency: int = 1


@dataclass
class Work:
    cases: range | Sequence[Case]  # numbers in the plan, or the cases themselves
    solver: int = 0
    keep_going: bool = False
    wants_reports: bool = False
    patience: float = inf  # after this many seconds, no further case is started
    decided: dict[int, Report] = field(default_factory=dict)  # by place: those that kill a worker


@dataclass
class Outcome:
    """Covers the first `tally.cases` cases of its work."""

    tally: Tally
    reports: list[Report]
    is_last: bool  # a failure or the end of the plan leaves no point in going on
    seconds: float


class Pool(Protocol):
    width: int  # how much work to keep in flight
    stride: float  # the seconds that a piece of work should take

    async def run(self, work: Work, observe: Observer | None = None) -> Outcome: ...
