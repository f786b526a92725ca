"""An existing judge program, and the tests that it is given."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path

from .._core.case import Case
from .._core.conventions import CONVENTIONS
from .._core.errors import UsageError, suggest
from .._core.limits import Limits
from .._core.problem import complete
from .._programs.program import Program, with_recipe

AnyProgram = Program | str | os.PathLike[str]


@dataclass(frozen=True)
class Scoring:
    """What a package says of one test's score."""

    full: float | None = None  # given when the judge names no score; None if it must name one
    most: float | None = None
    is_open: bool = True  # the judge may name a score
    counts: bool = True


@dataclass(frozen=True)
class Test:
    name: str
    input: Path | None
    answer: Path | None = None
    arguments: tuple[str, ...] = ()  # for the judge
    solver_arguments: tuple[str, ...] = ()
    solver_files: Path | None = None
    scoring: Scoring | None = None
    recipe: tuple[Program, tuple[str, ...]] | None = None  # makes the input, if there is none
    model: Program | None = None  # the solution that makes the answer, if there is none


@dataclass(eq=False)
class Interactor:
    """A judge program, which stands in for a problem.

    arguments: go to the judge, after those of its convention.
    checker: testlib's second step.
    generator: a command that prints a case. `{size}` and `{seed}` in its words are filled in.
    sizes: the smallest and the largest `{size}`.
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
    _passes: int = field(default=100, repr=False)
    _judge_memory: float = field(default=2048, repr=False)
    _tests: list[Test] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        if self.convention not in CONVENTIONS:
            hint = suggest(self.convention, CONVENTIONS)
            raise UsageError(f"there is no convention {self.convention}{hint}")
        if self.checker is not None and self.convention != "testlib":
            raise UsageError("only the testlib convention has a checker")
        if isinstance(self.generator, str):
            raise UsageError(f"generator is a list of words, such as {self.generator.split()!r}")
        self._judge = _as_program(self.program)
        self._checker = None if self.checker is None else _as_program(self.checker)
        self._generator = None
        if self.generator:
            words = list(self.generator)
            # A command's own words stay with it, so that the files among them are known.
            is_file = os.path.exists(words[0])
            fixed = 1 if is_file else next((i for i, w in enumerate(words) if "{" in w), len(words))
            self._generator = _as_program(words[0]) if is_file else Program(words[:fixed])
            self._generator_words = words[fixed:]
        self.name = self.name or Path(str(self._judge)).stem

    @property
    def families(self) -> list[str]:
        return ["generated"]

    @property
    def adversaries(self) -> list[str]:
        return []

    @property
    def solver(self) -> Program | None:
        """A package's own solver."""
        return None

    def _takes_size(self) -> bool:
        return any("{size}" in word for word in self.generator)

    def _resolve(self, case: Case) -> Case:
        if isinstance(case.value, Test):
            return case
        if case.value is not None:
            raise UsageError("a judge program reads its case from a file: use Case(file=...)")
        if case.file is not None:
            return Case(file=case.file, value=self._test_for(Path(case.file)))
        if self._generator is not None:
            return complete(case, self)
        if self.convention in ("codejam", "oj"):
            return Case(seed=case.seed, value=Test("", None))
        raise UsageError(f"{self.name} cannot generate a case: name one with --case FILE")

    def _test_for(self, path: Path) -> Test:
        for test in self._tests:
            if path.as_posix().removeprefix("data/") in (test.name, f"{test.name}.in"):
                return test
        for is_same in (os.path.abspath, os.path.realpath):
            for test in self._tests:
                if is_same(str(test.input)) == is_same(path):
                    return test
        if not path.is_file():
            hint = suggest(str(path), [test.name for test in self._tests])
            raise UsageError(f"cannot read {path}: there is no such file{hint}")
        answers = (path.with_suffix(".ans"), path.with_name(path.name + ".a"))
        answer = next((each.absolute() for each in answers if each.is_file()), None)
        like = self._tests[-1] if self._tests else Test("", None)
        return replace(like, name=str(path), input=path.absolute(), answer=answer)


def _as_program(program: AnyProgram) -> Program:
    return program if isinstance(program, Program) else with_recipe(Program(program), scripted=True)
