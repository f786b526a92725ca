"""One case against a judge program: its passes, its checker, and whose fault comes first."""

from __future__ import annotations

import shutil
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from .._core.case import Case
from .._core.errors import Fault, UsageError, Verdict
from .._core.limits import MIB, Allowance
from .._core.log import Log
from .._core.report import Report
from .._core.transcripts import NEXT_PASS
from .._programs.build import build, files_of
from .._programs.cache import cached, fingerprint
from .._programs.host import Host
from .._programs.languages import expand
from .._programs.launching import Built, run_tool, start
from .._programs.limited import Limited
from .._programs.program import Program
from .._programs.running import Watch
from . import conventions
from .conventions import Contradiction, Ruling
from .deadline import Deadline
from .interactor import Interactor, Test
from .local import LocalSolver
from .measures import add_measures
from .relay import Rejects, Relay

if TYPE_CHECKING:
    from .._protocol.speaker import Solver

_SHOWN = 300  # characters of the judge's message that go in ours


async def build_for_judge(program: Program, host: Host) -> Built:
    try:
        return await build(program, host)
    except Fault as fault:
        raise Fault(Verdict.JE, f"the judge's {fault.message}", fault.detail) from None


async def generate(interactor: Interactor, case: Case, host: Host, seconds: float) -> bytes | None:
    """None for a case that is a file already."""
    if case.value is None:
        assert interactor._generator is not None
        program, words = interactor._generator, list(interactor._generator_words)
        if not any("{seed}" in word for word in words):
            words.append("{seed}")
        arguments = expand(words, {"size": str(case.size), "seed": str(case.seed)})
    elif case.value.recipe is not None:
        program, arguments = case.value.recipe
    else:
        return None
    built = await build_for_judge(program, host)
    tool, output = await run_tool(built, host, seconds, arguments)
    if (fault := tool.fault("the generator")) is not None:
        raise Fault(Verdict.JE, fault.message, fault.detail)
    return output


class Trial:
    def __init__(
        self,
        interactor: Interactor,
        solver: Built | Solver,
        limits: Allowance,
        log: Log,
        host: Host,
    ) -> None:
        self._interactor = interactor
        self._solver = solver
        self._limits = limits
        self._log = log
        self._host = host
        self._runs: list[Limited] = []

    async def judge(self, case: Case) -> Report:
        interactor, host, log = self._interactor, self._host, self._log
        built = await build_for_judge(interactor._judge, host)
        made = await generate(interactor, case, host, self._limits.judge_time)
        with host.workspace() as workspace:
            folder = Path(workspace.folder)
            test: Test = case.value or Test("", None)
            if made is not None:
                (folder / "generated.in").write_bytes(made)
                test = replace(test, input=folder / "generated.in")
            if test.answer is None and test.model is not None:
                test = replace(test, answer=await self._answer_of(test.model, built, test))
            built.copy_data_to(folder)
            extra = [*interactor.arguments, *test.arguments]
            if interactor.convention == "codejam" and not (test.input or extra):
                extra = [str(case.seed or 0)]
            log.lap()
            log.began = log.mark
            try:
                ruling = await self._passes(built, test, folder, extra)
                fault = None if ruling.verdict is Verdict.AC else self._rejection(ruling)
            except Fault as failure:
                ruling, fault = Ruling(failure.verdict, ""), failure
        log.close_exchange()
        report = log.report(fault, ruling.score)
        if fault is None and ruling.message:
            report.message, report.detail = _split(ruling.message)
        report._input = made if fault else None
        return add_measures(report, self._runs)

    async def _answer_of(self, model: Program, built: Built, test: Test) -> Path | None:
        """What the judge writes for its checker after meeting the model solution."""
        seconds = self._limits.judge_time
        generous = self._limits._replace(time=seconds, wall=seconds)

        async def make(out: Path) -> None:
            solver = await build(model, self._host)
            trial = Trial(self._interactor, solver, generous, Log(), self._host)
            (empty := out / "empty.ans").touch()
            prefix, arguments = conventions.call("testlib", out, test.input, empty)
            ruling = await trial._one_pass(built, prefix, arguments, test, out)
            if ruling.verdict is not Verdict.AC:
                raise Fault(ruling.verdict, ruling.message)
            (out / "output.txt").touch()

        files = [*files_of(model), *files_of(self._interactor._judge), *filter(None, [test.input])]
        try:
            return await cached(fingerprint(["answer"], files), make) / "output.txt"
        except (Fault, UsageError):
            self._log.warnings.append(f"the answer file is missing, and {model} could not make it")
            return None

    async def _passes(self, built: Built, test: Test, folder: Path, extra: list[str]) -> Ruling:
        convention, case, answer = self._interactor.convention, test.input, test.answer
        if answer is None:
            (answer := folder / "empty.ans").touch()
        for _ in range(self._interactor._passes):
            prefix, arguments = conventions.call(convention, folder, case, answer)
            ruling = await self._one_pass(built, prefix, [*arguments, *extra], test, folder)
            following = folder / "feedback" / "nextpass.in"
            if not following.exists():
                if ruling.verdict is Verdict.AC and ruling.score is None:
                    return await self._check(arguments, folder) or ruling
                return ruling
            case = following.replace(folder / "nextpass.in")
            self._log.close_exchange()
            if self._log.observe:
                self._log.observe(NEXT_PASS)
        most = self._interactor._passes
        raise Fault(Verdict.JE, f"the judge asked for more passes than the {most} allowed")

    async def _one_pass(
        self, built: Built, prefix: list[str], arguments: list[str], test: Test, folder: Path
    ) -> Ruling:
        host, limits, relay = self._host, self._limits, Relay(self._log)
        seconds = limits.judge_time
        its_limits = Allowance(seconds, self._interactor._judge_memory, seconds, 1 << 20, seconds)
        with ExitStack() as stack:
            workspace = stack.enter_context(host.workspace(built))
            watch = stack.enter_context(Watch(host))
            relay.judge = stack.enter_context(
                start(
                    built, workspace, watch, relay.from_judge, its_limits, arguments, prefix, folder
                )
            )
            relay.judge.stderr_kept = MIB

            @cache
            def ruling() -> Ruling | Fault:
                return self._ruling(relay.judge, "the judge", folder, test)

            def rejects() -> bool:
                return ruling().verdict is not Verdict.AC

            if isinstance(self._solver, Built):
                await self._relay_program(relay, self._solver, watch, test, rejects)
            else:
                await self._relay_coroutine(relay, self._solver, rejects)
            await relay.let_judge_finish()
            failure = relay.failure
            if failure is not None and not (relay.judge.ended and rejects()):
                message = f"{self._log.progress()}: {failure.message}"
                raise Fault(failure.verdict, message, failure.detail)
            result = ruling()
        if isinstance(result, Fault):
            raise result
        return result

    async def _relay_program(
        self, relay: Relay, built: Built, watch: Watch, test: Test, rejects: Rejects
    ) -> None:
        with self._host.workspace(built) as workspace:
            built.copy_data_to(workspace.folder)
            if test.solver_files is not None:
                shutil.copytree(test.solver_files, workspace.folder, dirs_exist_ok=True)
            arguments = test.solver_arguments
            with start(
                built, workspace, watch, relay.from_solver, self._limits, arguments
            ) as solver:
                self._runs.append(solver)
                await relay.with_program(solver, rejects)

    async def _relay_coroutine(self, relay: Relay, solver: Solver, rejects: Rejects) -> None:
        self._log.listening = True  # the judge's time is watched by its own limits
        deadline = Deadline(self._log, self._limits.judge_time)
        with deadline.scope:
            async with LocalSolver(solver, self._log, self._limits, self._host, deadline) as local:
                await deadline.watch(relay.with_coroutine(local, rejects))

    def _ruling(self, judge: Limited, who: str, folder: Path, test: Test | None) -> Ruling | Fault:
        stderr = judge.error_text()
        if judge.broke_a_limit() or (judge.status or 0) < 0:
            fault = judge.fault(who)
            return Fault(Verdict.JE, fault.message if fault else who, stderr)
        try:
            convention, scoring = self._interactor.convention, test.scoring if test else None
            return conventions.rule(convention, judge.status or 0, stderr, folder, scoring)
        except Contradiction as error:
            last_words = stderr.strip().rpartition("\n")[2][:_SHOWN]
            return Fault(Verdict.JE, f"{who} {error}" + (last_words and f": {last_words}"), stderr)

    async def _check(self, arguments: list[str], folder: Path) -> Ruling | None:
        if self._interactor._checker is None:
            return None
        (folder / "output.txt").touch()
        built = await build_for_judge(self._interactor._checker, self._host)
        checker, _ = await run_tool(built, self._host, self._limits.judge_time, arguments)
        result = self._ruling(checker, "the checker", folder, None)
        if isinstance(result, Fault):
            raise result
        return result

    def _rejection(self, ruling: Ruling) -> Fault:
        message, detail = _split(ruling.message or "the judge rejected the solver")
        return Fault(ruling.verdict, message, detail)


def _split(text: str) -> tuple[str, str]:
    """A short message, and the whole text if that is longer."""
    text = text.strip()
    short = text.rpartition("\n")[2][:_SHOWN] if len(text) > _SHOWN else text.replace("\n", " ")
    return short, "" if short == text else text
