"""A judge that is a program: its files, its passes, its checker, and whose fault is first."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from .._conventions import convention_named
from .._conventions.base import Contradiction, Files, Ruling, Scoring
from .._core.case import Case
from .._core.errors import Fault, UsageError, Verdict
from .._core.limits import MIB, Allowance
from .._programs.build import build, build_identity, files_of
from .._programs.cache import cached, fingerprint
from .._programs.host import Host
from .._programs.languages import expand
from .._programs.launching import Built, run_tool, start
from .._programs.limited import Limited
from .._programs.program import Program
from .process_party import ProgramEntrant
from .relay import Link, Relay
from .stage import Stage, Start

_SHOWN = 300  # characters of the judge's message that go in ours


@dataclass(frozen=True)
class Generator:
    """A program that prints a case. `{size}` and `{seed}` in its arguments are filled in."""

    program: Program
    arguments: tuple[str, ...]

    async def generate(self, case: Case, host: Host, seconds: float) -> bytes:
        arguments = expand(self.arguments, {"size": str(case.size), "seed": str(case.seed)})
        built = await _build_trusted(self.program, host)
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

    def files(self) -> list[Path]:
        programs = [self.generator and self.generator.program, self.model]
        given = filter(
            Path.is_file, sorted(self.start.files.rglob("*")) if self.start.files else ()
        )
        sources = [path for program in programs if program for path in files_of(program)]
        return [*filter(None, [self.input, self.answer]), *given, *sources]


@dataclass(frozen=True)
class ProgramJudge:
    program: Program
    convention: str
    arguments: Sequence[str] = ()
    checker: Program | None = None
    generator: Generator | None = None  # for the cases that are not tests
    passes: int = 100  # at the most
    hidden: tuple[Path, ...] = ()  # the folder of its package
    output_to: Path | None = None  # where to keep what it writes for a checker

    def files(self) -> list[Path]:
        return [path for program in self._programs() for path in files_of(program)]

    def secrets(self) -> list[Path]:
        return [*self.files(), *self.hidden]

    def identity(self) -> object:
        builds, words = map(build_identity, self._programs()), self.generator
        return [
            self.convention,
            list(self.arguments),
            self.passes,
            words and words.arguments,
            *builds,
        ]

    def _programs(self) -> list[Program]:
        others = [self.checker, self.generator.program if self.generator else None]
        return [self.program, *filter(None, others)]

    async def run(self, case: Case, stage: Stage) -> None:
        test: Test = case.value or Test(generator=self.generator)
        with stage.host.workspace() as workspace:
            folder = Path(workspace.folder)
            if test.generator is not None:
                seconds = stage.limits.judge_time
                stage.generated = await test.generator.generate(case, stage.host, seconds)
                (folder / "generated.in").write_bytes(stage.generated)
                test = replace(test, input=folder / "generated.in")
            answer = test.answer or await self._make_answer(test, stage)
            if answer is None:
                (answer := folder / "empty.ans").touch()
            arguments = [*self.arguments, *test.arguments]
            files = Files(folder, test.input, answer, arguments, case.seed or 0)
            ruling = await self._hold_passes(files, test, stage)
            if self.output_to is not None:
                shutil.copyfile(folder / "output.txt", self.output_to)
        message, detail = _split(ruling.message)
        stage.interaction.rule(ruling.score, message, detail)
        if ruling.verdict is not Verdict.AC:
            raise Fault(ruling.verdict, message or "the judge rejected the solver", detail)

    async def _hold_passes(self, files: Files, test: Test, stage: Stage) -> Ruling:
        built = await _build_trusted(self.program, stage.host)
        built.copy_data_to(files.folder)
        stage.secrets = [*filter(None, [test.input, test.answer])]
        stage.interaction.begin()
        for _ in range(self.passes):
            ruling = await self._hold_pass(built, files, test, stage)
            if (following := convention_named(self.convention).next_pass(files.folder)) is None:
                if self.checker and ruling.verdict is Verdict.AC and ruling.score is None:
                    return await self._check(self.checker, files._replace(arguments=()), stage)
                return ruling
            files = files._replace(case=following)
            stage.interaction.next_pass(stage.interaction.runs - 1)
        raise Fault(Verdict.JE, f"the judge asked for more passes than the {self.passes} allowed")

    async def _hold_pass(self, built: Built, files: Files, test: Test, stage: Stage) -> Ruling:
        convention, limits = convention_named(self.convention), stage.limits
        seconds = limits.judge_time
        its_limits = Allowance(seconds, limits.judge_memory, seconds, 1 << 20, seconds)
        words = convention.arguments(files), convention.prefix(files)
        with (
            stage.host.workspace(built) as workspace,
            start(built, workspace, stage.watch, id, its_limits, *words, files.folder) as judge,
        ):
            judge.stderr_kept = MIB

            @cache
            def ruling() -> Ruling | Fault:
                return self._read(judge, "the judge", files.folder, test.scoring)

            def rejects() -> bool:
                return ruling().verdict is not Verdict.AC

            party = await stage.spawn(test.start)
            relay = Relay(judge, [Link(party, judge)], stage.interaction, limits, rejects)
            failure = await relay.run()
            if failure is not None and not (judge.ended and rejects()):
                raise stage.interaction.fail_here(failure)
            if isinstance(result := ruling(), Fault):
                raise result
            if result.verdict is Verdict.AC:
                await party.close()
            return result

    async def _check(self, checker: Program, files: Files, stage: Stage) -> Ruling:
        built = await _build_trusted(checker, stage.host)
        arguments = convention_named(self.convention).arguments(files)
        tool, _ = await run_tool(built, stage.host, stage.limits.judge_time, arguments)
        if isinstance(result := self._read(tool, "the checker", files.folder, None), Fault):
            raise result
        return result

    def _read(
        self, judge: Limited, who: str, folder: Path, scoring: Scoring | None
    ) -> Ruling | Fault:
        """Interpret the end of the judge or of its checker."""
        stderr = judge.error_text()
        if judge.broke_a_limit() or (judge.status or 0) < 0:
            fault = judge.fault(who)
            return Fault(Verdict.JE, fault.message if fault else who, stderr)
        try:
            return convention_named(self.convention).read(
                judge.status or 0, stderr, folder, scoring
            )
        except Contradiction as error:
            last_words = stderr.strip().rpartition("\n")[2][:_SHOWN]
            return Fault(Verdict.JE, f"{who} {error}" + (last_words and f": {last_words}"), stderr)

    async def _make_answer(self, test: Test, stage: Stage) -> Path | None:
        """Return what the judge writes for its checker after meeting the model solution."""
        if (model := test.model) is None:
            return None

        async def make(out: Path) -> None:
            seconds = stage.limits.judge_time
            rehearsal = Stage(stage.limits._replace(time=seconds, wall=seconds), stage.host)
            judge = replace(self, checker=None, output_to=out / "output.txt")
            case = Case(value=replace(test, model=None, generator=None))
            report = await rehearsal.interact(judge, ProgramEntrant(model), case)
            if not report.accepted:
                raise Fault(report.verdict, report.message)

        files = [*files_of(model), *files_of(self.program), *filter(None, [test.input])]
        try:
            return await cached(fingerprint(["answer"], files), make) / "output.txt"
        except (Fault, UsageError):
            stage.interaction.warn(f"the answer file is missing, and {model} could not make it")
            return None


async def _build_trusted(program: Program, host: Host) -> Built:
    """Build a program of the judge's, whose compile error is not the solver's."""
    try:
        return await build(program, host)
    except Fault as fault:
        raise Fault(Verdict.JE, f"the judge's {fault.message}", fault.detail) from None


def _split(text: str) -> tuple[str, str]:
    """Return a short message, and the whole text if that is longer."""
    text = text.strip()
    short = text.rpartition("\n")[2][:_SHOWN] if len(text) > _SHOWN else text.replace("\n", " ")
    return short, "" if short == text else text
