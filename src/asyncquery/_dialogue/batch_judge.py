"""Judges a task with no dialogue: the solver reads a case, and its output is checked.

In a function-call task the solver is built with a grader, which holds the dialogue in-process.
"""

from __future__ import annotations

import re
import shutil
from collections import deque
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from .._building.build import build_identity
from .._process.launching import Start
from .._rules.case import Case
from .._rules.conventions import convention_named
from .._rules.conventions.base import Files, Ruling
from .._rules.errors import Fault, UsageError, Verdict
from .._rules.interaction import RECENT, Interaction
from .._rules.solver_run import SolverRun
from .._rules.textfiles import read_bytes
from .file_judge import FileJudge, build_trusted, check, split_message
from .judging import CaseContext
from .program_run import ProgramSpec

_SHOWN = 60  # bytes of a line that go in a message
_KEPT = 1 << 20  # bytes at the end of the output in which its last lines are looked for
_SEARCHED = 16 << 20  # bytes of a sample grader's output in which its ruling is looked for
# What sample graders print when they give up on a solution. They still exit with 0.
_COMPLAINT = re.compile(
    rb"^\W{0,9}(wrong answer|wa\b|incorrect|protocol violation|security violation|invalid "
    rb"|too many ).*",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class BatchJudge(FileJudge):
    """Checks the output with its checker, or else its pattern, or else the test's answer file."""

    convention: str = "cms"  # the checker's, which may also be testlib
    infile: str = ""  # in the solver's folder; empty for stdin
    outfile: str = ""  # empty for stdout

    def identity(self) -> object:
        settings = [self.convention, self.infile, self.outfile, self.accept]
        words = self.generator and self.generator.arguments
        return ["batch", *settings, words, *map(build_identity, self.programs())]

    async def run(self, case: Case, context: CaseContext) -> None:
        async with context.host.workspace() as workspace:
            folder = Path(workspace.folder)
            test = await self.prepare_test(case, folder, context)
            assert test.input is not None
            given, output = test.input, folder / "output.txt"
            checker = await build_trusted(self.checker, context.host) if self.checker else None
            await self._run_solver(given, output, context)
            if checker is not None:
                if (answer := test.answer) is None:
                    (answer := folder / "empty.ans").touch()
                files = Files(folder, given, answer)
                ruling = await check(checker, convention_named(self.convention), files, context)
            else:
                ruling = await self._rule(output, test.answer, context)
            context.interaction.clock.charge_judge()
            if ruling.verdict is not Verdict.AC or context.interaction.observe:
                _record(output, context.interaction)
        score = ruling.score
        if score is None and test.scoring:
            score = test.scoring.full if ruling.verdict is Verdict.AC else 0
        message, detail = split_message(ruling.message)
        context.interaction.rule(score, message, detail)
        if ruling.verdict is not Verdict.AC:
            raise Fault(ruling.verdict, message or "the checker rejected the output", detail)

    async def _run_solver(self, given: Path, output: Path, context: CaseContext) -> None:
        """Run the solver to its end, and leave what it wrote at `output`. Raises its Fault."""
        start, text = Start(), b""
        if self.infile:
            (handed := output.with_name("handed")).mkdir()
            await context.host.off_loop(
                lambda: shutil.copyfile(given, handed / self.infile), must_finish=True
            )
            start = Start(files=handed)
        elif isinstance(context.spec, ProgramSpec):
            # A program may map its stdin, or seek in it. With a copy it cannot harm the test.
            copy = output.with_name("stdin.txt")
            await context.host.off_loop(lambda: shutil.copyfile(given, copy), must_finish=True)
            start = Start(stdin=copy)
        else:
            text = await context.host.off_loop(lambda: read_bytes(given), must_finish=True)
        context.interaction.begin()
        solver = await context.start_solver(start)
        if (self.infile or self.outfile) and solver.folder is None:
            names = " and ".join(filter(None, [self.infile, self.outfile]))
            raise UsageError(f"this task uses {names}, so its solver must be a program's file")
        with output.open("wb") as file:
            solver.redirect(lambda data: None if self.outfile else file.writelines([data]))
            solver.give(text)
            await solver.hang_up()
            await _finish(solver, context)
        # As in CMS, a crash or a broken limit outranks whatever the output says.
        if solver.failure is not None:
            raise solver.failure
        if self.outfile and solver.folder is not None:
            written = solver.folder / self.outfile
            # A link could lead to the answer file, which only the solver's sandbox hides.
            if written.is_symlink() or not written.is_file():
                raise Fault(Verdict.WA, f"the solver did not write {self.outfile}")
            await context.host.off_loop(lambda: shutil.copyfile(written, output), must_finish=True)
        await solver.close()

    async def _rule(self, output: Path, answer: Path | None, context: CaseContext) -> Ruling:
        """Judge the output where there is no checker."""
        if self.accept is not None:
            return _match(output, self.accept)
        if answer is not None:
            return await context.host.off_loop(lambda: _compare(output, answer), must_finish=True)
        if (ruling := _look_for_complaint(output)).verdict is Verdict.AC:
            context.interaction.warn(
                "the output was not checked: put an answer file beside the case, "
                "or give --checker or --accept"
            )
        return ruling


async def _finish(solver: SolverRun, context: CaseContext) -> None:
    """Wait for the end of a solver that has all its input, so the waiting is all its own."""
    while not solver.has_ended:
        if not await solver.advance():
            await context.monitor.wait()
            solver.charge(context.monitor.waited)
            context.interaction.clock.charge_waiting()


def _compare(output: Path, answer: Path) -> Ruling:
    """Compare the tokens on each line, as CMS does. Blank lines at the end do not count."""
    with output.open("rb") as ours, answer.open("rb") as theirs:
        if theirs.read(3) != b"\xef\xbb\xbf":  # Windows editors start a file with this mark
            theirs.seek(0)
        for number, (got, wanted) in enumerate(zip_longest(ours, theirs, fillvalue=b""), 1):
            if got != wanted and got.split() != wanted.split():
                return Ruling(Verdict.WA, f"line {number:,} of the output: {_differ(got, wanted)}")
    return Ruling(Verdict.AC, "output is correct")


def _differ(got: bytes, wanted: bytes) -> str:
    """Describe two unequal lines. Long ones are shown from their first unequal token."""
    ours, theirs, place = got.split(), wanted.split(), ""
    if max(len(got), len(wanted)) > _SHOWN:
        first = next(n for n, (a, b) in enumerate(zip_longest(ours, theirs)) if a != b)
        ours, theirs, place = ours[first:], theirs[first:], f"from token {first + 1:,}, "
    found, expected = (_quoted(b" ".join(each[:_SHOWN])) for each in (ours, theirs))
    return f"{place}expected {expected}, found {found}"


def _match(output: Path, pattern: str) -> Ruling:
    text = _start_of(output)
    if re.search(pattern, text.decode("utf-8", "replace"), re.MULTILINE):
        return Ruling(Verdict.AC, f"the output matches {pattern}")
    return Ruling(Verdict.WA, f"the output does not match {pattern}: it has {_quoted(text)}")


def _look_for_complaint(output: Path) -> Ruling:
    """Reject the output of a sample grader if it has one of the usual complaints."""
    text = _start_of(output)
    if found := _COMPLAINT.search(text):
        return Ruling(Verdict.WA, f"the grader says {_quoted(found[0])}")
    return Ruling(Verdict.AC, f"the grader printed {_quoted(text)}")


def _start_of(output: Path) -> bytes:
    with output.open("rb") as file:
        return file.read(_SEARCHED).replace(b"\r\n", b"\n")


def _quoted(text: bytes) -> str:
    if not (text := text.strip()):
        return "nothing"
    return repr(text[:_SHOWN].decode("utf-8", "replace")) + "..." * (len(text) > _SHOWN)


def _record(output: Path, interaction: Interaction) -> None:
    """Put the output in the transcript, as lines that are not queries."""
    with output.open("rb") as file:
        if not interaction.observe:  # a report keeps only the last lines
            file.seek(max(0, output.stat().st_size - _KEPT))
        for line in file if interaction.observe else deque(file, RECENT):
            interaction.heard(line, 0)
            interaction.close_exchange()
