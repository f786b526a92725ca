"""Makes the tests and the groups that a Python problem's subtasks stand for."""

from __future__ import annotations

from collections.abc import Iterator
from random import Random

from .._conventions.base import Scoring
from .._core.case import Case
from .._core.subtasks import Subtask
from .._judges.tests import Test
from .cases import Cases
from .scoring import Group


def tests_and_groups(cases: Cases) -> tuple[list[Test], Group]:
    """Return the tests of a problem's subtasks, and a group with a member for each subtask."""
    tests: list[Test] = []
    root = Group("")
    for number, subtask in enumerate(cases.subtasks, 1):
        name, first = subtask.name or f"subtask {number}", len(tests)
        for place, case in enumerate(_cases(subtask, number, cases), 1):
            tests.append(Test(f"{name}/{place}", scoring=Scoring(1), generated=case))
        members, points = range(first, len(tests)), subtask.points
        root.members.append(Group(name, [*members], "min", most=points, scale=points))
    return tests, root


def _cases(subtask: Subtask, number: int, cases: Cases) -> Iterator[Case]:
    """Choose a subtask's cases. Stored results rely on this choice, so it must not change."""
    (low, high), families = subtask.sizes or cases.sizes, subtask.families or cases.families
    rng = Random(number)
    for place in range(subtask.cases):
        size = low + int(rng.random() * (high - low + 1))
        if place <= len(families):
            size = high if place < len(families) else low
        yield Case(size, number * 10**5 + place, families[place % len(families)])
