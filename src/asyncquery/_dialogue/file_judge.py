"""Holds what the judges whose cases are files share: tests, generators and checkers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .._building.program import Program
from .._process.host import Host
from .._process.launching import Built, Start, run_tool
from .._process.running import RunningProgram
from .._rules.case import Case
from .._rules.conventions.base import Contradiction, Convention, Files, Ruling, Scoring
from .._rules.errors import Fault, Verdict
from .judging import CaseContext, Judge

_SHOWN = 300  # characters of the judge's message that go in ours


@dataclass(frozen=True)
class Generator:
    """A program that prints a case. `{size}` and `{seed}` in its arguments are filled in."""

    program: Program
    arguments: tuple[str, ...]
    printed: bytes | None = None  # for one case, so that it need not run again

    async def generate(self, case: Case, host: Host, seconds: float) -> bytes:
        """Run the program for a case, and return its output. Its failure raises Fault(JE)."""
        from .._building.languages import expand

        if self.printed is not None:
            return self.printed
        arguments = expand(self.arguments, {"size": str(case.size), "seed": str(case.seed)})
        built = await build_trusted(self.program, host)
        tool, output = await run_tool(built, host, seconds, arguments)
        if (fault := tool.fault("the generator")) is not None:
            raise Fault(Verdict.JE, fault.message, fault.detail)
        return output


@dataclass(frozen=True)
class Test:
    """One of a task's own tests. For a `FileJudge`, it is the `value` of the resolved Case."""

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
        from .._building.build import named_files

        programs = [self.generator and self.generator.program, self.model]
        given = filter(
            Path.is_file, sorted(self.start.files.rglob("*")) if self.start.files else ()
        )
        sources = [path for program in programs if program for path in named_files(program)]
        return [*filter(None, [self.input, self.answer]), *given, *sources]


@dataclass(frozen=True, kw_only=True)
class FileJudge(Judge):
    """What the judges whose cases are files have in common."""

    checker: Program | None = None
    generator: Generator | None = None  # for the cases that are not tests
    accept: str | None = None  # a pattern that the output must hold: a tester's, or the solver's
    hidden: tuple[Path, ...] = ()  # the folder of its package

    @property
    def needs_case(self) -> bool:
        """Whether it cannot run without a case file."""
        return True

    def programs(self) -> list[Program]:
        """List the programs that it is made of."""
        return [*filter(None, [self.checker, self.generator.program if self.generator else None])]

    def given_arguments(self) -> list[str]:
        """List the user's arguments to its programs, any of which may name a file."""
        return list(self.generator.arguments) if self.generator else []

    def files(self) -> list[Path]:
        from .._building.build import named_files

        return [path for program in self.programs() for path in named_files(program)]

    def secrets(self) -> list[Path]:
        from .._building.build import files_of

        return [*(path for program in self.programs() for path in files_of(program)), *self.hidden]

    async def prepare_test(self, case: Case, folder: Path, context: CaseContext) -> Test:
        """Return the case's test, with any input that must be generated written to the folder."""
        test: Test = case.value or Test(generator=self.generator)
        if test.generator is not None:
            text = await test.generator.generate(case, context.host, context.limits.judge_time)
            (folder / "generated.in").write_bytes(text)
            test = replace(test, input=folder / "generated.in")
            context.interaction.generated = text
        context.secrets = [*filter(None, [test.input, test.answer])]
        return test


async def build_trusted(program: Program, host: Host, runs_often: bool = True) -> Built:
    """Build a program of the judge's, whose compile error is not the solver's."""
    from .._building.build import build

    try:
        return await build(program, host, runs_often)
    except Fault as fault:
        raise Fault(Verdict.JE, f"the judge's {fault.message}", fault.detail) from None


async def check(
    checker: Built,
    convention: Convention,
    files: Files,
    context: CaseContext,
    first: Sequence[str] = (),
) -> Ruling:
    """Have output.txt in the folder checked. The checker's own failure raises Fault(JE).

    `first` are arguments that go before the convention's.
    """
    arguments = [*first, *convention.checker_arguments(files)]
    tool, said = await run_tool(checker, context.host, context.limits.judge_time, arguments)

    def read(status: int, stderr: str) -> Ruling:
        return convention.read_checker(
            status, said.decode("utf-8", "replace"), stderr, files.folder
        )

    if isinstance(ruling := read_ending(tool, "the checker", read), Fault):
        raise ruling
    context.interaction.warn(ruling.warning)
    return ruling


def read_ending(
    judge: RunningProgram, who: str, read: Callable[[int, str], Ruling]
) -> Ruling | Fault:
    """Give `read` an ended program's status and stderr. A program that has failed is a JE."""
    stderr = judge.error_text()
    if judge.broke_a_limit() or (judge.status or 0) < 0:
        fault = judge.fault(who)
        return Fault(Verdict.JE, fault.message if fault else who, stderr)
    try:
        return read(judge.status or 0, stderr)
    except Contradiction as error:
        last_words = stderr.strip().rpartition("\n")[2][:_SHOWN]
        return Fault(Verdict.JE, f"{who} {error}" + (last_words and f": {last_words}"), stderr)


def split_message(text: str) -> tuple[str, str]:
    """Return a short message, and the whole text if that is longer."""
    text = text.strip()
    short = text.rpartition("\n")[2][:_SHOWN] if len(text) > _SHOWN else text.replace("\n", " ")
    return short, "" if short == text else text
