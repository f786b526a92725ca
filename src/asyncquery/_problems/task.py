"""Defines `Task`, the one model of a problem that the rest of the engine works with."""

from __future__ import annotations

import glob
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

from .._building.program import Program, argv_of, with_recipe
from .._dialogue.file_judge import FileJudge, Test
from .._dialogue.judging import Judge
from .._dialogue.python_judge import PythonJudge
from .._rules.case import Case
from .._rules.checking import check_switches, wrong_argument
from .._rules.conventions.base import Scoring
from .._rules.errors import Fault, UsageError, Verdict
from .._rules.limits import Limits
from .._rules.numerals import numeral
from .._rules.problem import Problem, Subtask
from .cases import Cases, PythonCases, answer_beside
from .expectations import Checks, Submission
from .scoring import Group, Reports, Scoreboard

if TYPE_CHECKING:
    from .._protocol.speaker import Solver

MAX_TESTS = 100_000
_NOT_CASES = (".ans", ".a", ".out", ".interaction", ".yaml", ".desc", ".md")


@dataclass(frozen=True)
class TimeRule:
    """Derives a time limit from the slowest run that has to fit."""

    multiplier: float
    resolution: float = 1

    def limit(self, slowest: float) -> float:
        """Return the time limit for that run, rounded up to a multiple of the resolution."""
        return self.resolution * max(1, math.ceil(slowest * self.multiplier / self.resolution))


@dataclass(eq=False)
class Task:
    """A judge, with its cases, its limits, its scoring and the submissions that came with it."""

    name: str
    judge: Judge
    cases: Cases
    limits: Limits
    solver: Solver | Program | None = None  # its own
    tests: list[Test] = field(default_factory=list)  # judged in place of generated cases
    groups: Group = field(default_factory=lambda: Group(""))
    is_scored: bool = False  # by its groups
    best_score: float | None = None
    submissions: list[Submission] = field(default_factory=list)
    time_rule: TimeRule | None = None  # for when `limits` has no time
    has_fixed_cases: bool = False  # its tests are used, and not its generator
    timed_as: Task | None = None  # the task whose submissions give its time limit, if another
    statement: str = ""
    grader: tuple[Path, ...] = ()  # what a solver program is built with
    included: tuple[Path, ...] = ()  # ICPC `include` folders, for the same
    checks: Checks = field(default_factory=Checks)
    problem: Problem | None = None  # what it was made from, if its judge is in Python
    min_score: float | None = None  # a case whose score is worse than this is WA
    minimize: bool = False  # a lower score is better
    # A sentence for each setting that its package leaves out, which names the flag that sets it.
    inferred: tuple[str, ...] = ()

    def adapt(self, program: Program) -> Program:
        """Return a solver program as this task builds it."""
        if argv_of(program):
            return program
        program = replace(program, grader=program.grader or self.grader)
        return with_recipe(program, included=self.included) if self.included else program

    def graded(self) -> Task:
        """Return the task with its subtasks' cases as its tests, if it has subtasks."""
        if self.has_fixed_cases or not self.cases.subtasks:
            return self
        tests, groups = tests_and_groups(self.cases)
        return replace(self, tests=tests, groups=groups, is_scored=True, has_fixed_cases=True)

    def with_score_bar(self, min_score: float | None, minimize: bool) -> Task:
        """Return the task with a score that each case must reach, and the direction of scores."""
        check_switches(minimize=minimize)
        if min_score is not None:
            if not (isinstance(min_score, (int, float)) and abs(min_score) < 1e300):
                raise wrong_argument("the score to reach", "a finite number", min_score)
            min_score = float(min_score)
        return replace(self, min_score=min_score, minimize=bool(minimize))

    def overriding(self, *words: str) -> Task:
        """Return the task without the sentences of `inferred` that hold any of these words."""
        kept = [each for each in self.inferred if not any(word in each for word in words)]
        return replace(self, inferred=tuple(kept))

    def confined(self, sandbox: bool, warm_start: bool) -> Task:
        """Return the task with these settings of `Program` on each of its submissions."""
        return self.with_programs(lambda x: replace(x, sandbox=sandbox, warm_start=warm_start))

    def with_programs(self, change: Callable[[Program], Program]) -> Task:
        """Return the task with a change made to the program of each of its submissions."""
        submissions = [replace(each, program=change(each.program)) for each in self.submissions]
        return replace(self, submissions=submissions)

    def score_fault(self, score: float | None) -> Fault | None:
        """Return the fault of a case whose score is worse than `min_score`."""
        bar = self.min_score
        if score is None or bar is None or (score <= bar if self.minimize else score >= bar):
            return None
        side = "above the most allowed" if self.minimize else "below the least allowed"
        return Fault(
            Verdict.WA, f"the score {numeral(score, bar)} is {side}, {numeral(bar, score)}"
        )

    def resolve(self, given: object) -> Case:
        """Turn whatever the caller gave as a case into one that is ready to be judged."""
        return self.cases.resolve(given, self.tests)

    def scoreboard(self, reports: Reports) -> Scoreboard:
        return Scoreboard(self.tests, self.groups, reports)

    def score(self, reports: Reports) -> float | None:
        """Return the total for these reports of its tests, or None if it has no scores."""
        return self.scoreboard(reports).grade().score if self.is_scored else None

    def subtasks(self) -> list[Group]:
        """List the groups whose scores are shown one by one."""
        top = next((each for each in self.groups.groups() if each.name == "secret"), self.groups)
        return [each for each in top.members if isinstance(each, Group) and self.is_scored]

    def subtask_scores(self, reports: Reports) -> dict[str, float]:
        """Return the score of each subtask for these reports, by its name."""
        board = self.scoreboard(reports)
        return {each.name: board.grade(each).score for each in self.subtasks()}

    def programs(self) -> list[Program]:
        """List the programs that judge it, and those that make its tests."""
        programs = self.judge.programs() if isinstance(self.judge, FileJudge) else []
        for test in self.tests:
            programs += filter(
                None, [test.generator.program if test.generator else None, test.model]
            )
        return list(dict.fromkeys(programs))

    def files(self) -> list[Path]:
        """List the user's files that it is made of."""
        return [*self.judge.files(), *(path for test in self.tests for path in test.files())]


def python_task(problem: Problem) -> Task:
    """Return the task of a problem that is written in Python."""
    judge, cases = PythonJudge(problem), PythonCases(problem)
    task = Task(problem.name, judge, cases, problem.limits, problem.solver, problem=problem)
    task.statement = problem.statement
    return task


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


def with_tests(task: Task, pattern: str) -> Task:
    """Return the task with these files as its only cases. A folder stands for the cases in it."""
    is_folder = os.path.isdir(pattern)
    search = os.path.join(glob.escape(pattern), "**") if is_folder else pattern
    paths = []
    for name in [pattern] if os.path.isfile(pattern) else glob.iglob(search, recursive=True):
        if os.path.isfile(name) and Path(name).suffix not in _NOT_CASES:
            paths.append(Path(name))
        if len(paths) > MAX_TESTS:
            raise UsageError(f"{pattern} has more than the limit of {MAX_TESTS:,} files")
    if is_folder:
        paths = [path for path in paths if path.suffix == ".in"] or paths
    if not paths:
        raise UsageError(f"there is no case file in {pattern}")
    like = replace(task.tests[-1], generator=None, scoring=None) if task.tests else Test()
    tests = [
        replace(like, name=str(path), input=path.absolute(), answer=answer_beside(path))
        for path in sorted(paths, key=_in_natural_order)
    ]
    groups = Group("", list(range(len(tests))))
    # A package's time limit is still the one that its own tests imply.
    changes = {"tests": tests, "groups": groups, "is_scored": False, "has_fixed_cases": True}
    return replace(task, timed_as=task.timed_as or task, **changes)  # type: ignore[arg-type]


def _in_natural_order(path: Path) -> list[str]:
    """Make a key that puts 2 before 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]
