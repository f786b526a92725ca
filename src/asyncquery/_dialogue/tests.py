"""Defines the cases of a judge program: tests that are files, and generators that print them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from .._build.program import Program
from .._process.host import Host
from .._process.launching import Start
from .._rules.case import Case
from .._rules.conventions.base import Scoring
from .._rules.errors import Fault, Verdict
from .judging import Judge

# What builds and runs programs is imported on first use, since a judge in Python needs none of it.
if TYPE_CHECKING:
    from .._process.launching import Built


@dataclass(frozen=True)
class Generator:
    """A program that prints a case. `{size}` and `{seed}` in its arguments are filled in."""

    program: Program
    arguments: tuple[str, ...]

    async def generate(self, case: Case, host: Host, seconds: float) -> bytes:
        """Run the program for a case, and return its output. Its failure raises Fault(JE)."""
        from .._build.languages import expand
        from .._process.launching import run_tool

        arguments = expand(self.arguments, {"size": str(case.size), "seed": str(case.seed)})
        built = await build_trusted(self.program, host)
        tool, output = await run_tool(built, host, seconds, arguments)
        if (fault := tool.fault("the generator")) is not None:
            raise Fault(Verdict.JE, fault.message, fault.detail)
        return output


@dataclass(frozen=True)
class Test:
    """One case of a judge program, which is the `value` of its resolved Case."""

    name: str = ""
    input: Path | None = None
    answer: Path | None = None
    arguments: tuple[str, ...] = ()  # for the judge
    start: Start = Start()  # noqa: RUF009 (it is immutable)
    scoring: Scoring | None = None
    generator: Generator | None = None  # makes the input, if there is none
    model: Program | None = None  # the solution that makes the answer, if there is none
    checker_arguments: tuple[str, ...] = ()  # which go before the files
    generated: Case | None = None  # what it is, for a judge in Python

    def files(self) -> list[Path]:
        """List the user's files that the test is made of."""
        from .._build.build import files_of

        programs = [self.generator and self.generator.program, self.model]
        given = filter(
            Path.is_file, sorted(self.start.files.rglob("*")) if self.start.files else ()
        )
        sources = [path for program in programs if program for path in files_of(program)]
        return [*filter(None, [self.input, self.answer]), *given, *sources]


@runtime_checkable
class FileJudge(Judge, Protocol):
    """A judge whose cases are files. Each kind is a frozen dataclass."""

    @property
    def generator(self) -> Generator | None: ...

    @property
    def needs_case(self) -> bool: ...

    def programs(self) -> list[Program]: ...


async def build_trusted(program: Program, host: Host, runs_often: bool = True) -> Built:
    """Build a program of the judge's, whose compile error is not the solver's."""
    from .._build.build import build

    try:
        return await build(program, host, runs_often)
    except Fault as fault:
        raise Fault(Verdict.JE, f"the judge's {fault.message}", fault.detail) from None
