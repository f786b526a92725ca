"""The public faces of tasks whose judge is a program."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path

from .._conventions import convention_named
from .._core.errors import UsageError
from .._core.limits import Limits
from .._core.problem import Problem
from .._engine.program_judge import Generator, ProgramJudge
from .._programs.program import Program, with_recipe
from .cases import FileCases
from .task import Task, python_task

AnyProgram = Program | str | os.PathLike[str]


@dataclass(eq=False)
class Interactor:
    """A judge program, which stands in for a problem.

    program: a source file, a folder, an executable or a Program.
    convention: how it is called and what its exit means, such as "testlib" or "icpc".
    arguments: go to the judge, after those of its convention.
    checker: testlib's second step.
    generator: a command that prints a case. `{size}` and `{seed}` in its words are filled in.
    sizes: the smallest and the largest `{size}`.

    Raises UsageError for an unknown convention, or a checker that the convention has no use for.
    """

    program: AnyProgram
    convention: str
    _: KW_ONLY
    arguments: Sequence[str] = ()
    checker: AnyProgram | None = None
    generator: Sequence[str] = ()
    sizes: tuple[int, int] = (1, 100)
    limits: Limits = field(default_factory=Limits)
    name: str = ""
    processes: int = 1
    user_io: str | None = None
    accept: str | None = None
    _package: Task | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not convention_named(self.convention).has_checker and self.checker is not None:
            raise UsageError("only the testlib convention has a checker")
        if isinstance(self.generator, str):
            raise UsageError(f"generator is a list of words, such as {self.generator.split()!r}")
        self.program = _as_program(self.program)
        self.checker = self.checker and _as_program(self.checker)
        self._generator = _as_generator(list(self.generator)) if self.generator else None
        self.name = self.name or Path(str(self.program)).stem

    @property
    def families(self) -> list[str]:
        return task_of(self).cases.families

    @property
    def adversaries(self) -> list[str]:
        return []

    @property
    def solver(self) -> Program | None:
        """A package's first submission that should be accepted."""
        for submission in self._package.submissions if self._package else ():
            if [each.permitted for each in submission.expectations][:1] == [{"AC"}]:
                return submission.program
        return None


def package_task(name: str, judge: ProgramJudge, limits: Limits) -> Task:
    """Start a package's task, whose reader then fills in its tests, groups and submissions."""
    return Task(name, judge, FileCases(name, judge), limits, has_fixed_cases=True)


def face_of(package: Task) -> Interactor:
    """Wrap a package's task in the class that users see."""
    judge = package.judge
    assert isinstance(judge, ProgramJudge)
    face = Interactor(judge.program, judge.convention, limits=package.limits, name=package.name)
    return replace(face, checker=judge.checker, arguments=judge.arguments, _package=package)


def task_of(problem: Problem | Interactor) -> Task:
    """Convert either public face of a problem. Nothing past this point asks which it was."""
    if isinstance(problem, Problem):
        return python_task(problem)
    judge = ProgramJudge(_as_program(problem.program), problem.convention)
    task = problem._package or Task(problem.name, judge, FileCases("", judge), problem.limits)
    assert isinstance(task.judge, ProgramJudge)
    checker = None if problem.checker is None else _as_program(problem.checker)
    judge = replace(
        task.judge, arguments=problem.arguments, checker=checker, generator=problem._generator
    )
    return replace(
        task,
        name=problem.name,
        judge=judge,
        cases=FileCases(problem.name, judge, problem.sizes),
        limits=problem.limits,
        solver=problem.solver,
        has_fixed_cases=task.has_fixed_cases and not problem.generator,
    )


def _as_program(program: AnyProgram) -> Program:
    return program if isinstance(program, Program) else with_recipe(Program(program), scripted=True)


def _as_generator(words: list[str]) -> Generator:
    # A command's own words stay with it, so that the files among them are known.
    is_file = os.path.exists(words[0])
    fixed = 1 if is_file else next((i for i, word in enumerate(words) if "{" in word), len(words))
    arguments = words[fixed:] + ([] if "{seed}" in " ".join(words[fixed:]) else ["{seed}"])
    return Generator(_as_program(words[0]) if is_file else Program(words[:fixed]), tuple(arguments))
