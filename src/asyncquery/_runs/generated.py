"""Checks that a generator heeds its seed, and lets several solvers share a program's cases."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import perf_counter

from .._dialogue.file_judge import FileJudge, Generator, Test
from .._problems.task import Task
from .._process.host import Host
from .._rules.case import Case
from .._rules.casefiles import show_case
from .._rules.errors import Fault, UsageError
from .._rules.limits import MIB
from .._rules.problem import Problem
from .work import Setup, Work

_SEEDS = 10  # that must all give one case, since a sound generator may have few to choose from
_MOST_SENT = 16 * MIB  # after which no case is added to a piece of work


def generator_of(case: Case, task: Task) -> Generator | None:
    """Return the program that prints this case, if one does."""
    if not isinstance(task.judge, FileJudge):
        return None
    test: Test | None = case.value
    return test.generator if test else task.judge.generator


def with_input(case: Case, task: Task, printed: bytes) -> Case:
    """Return the case with its generator's output fixed. One that is a file stays as it is."""
    if (generator := generator_of(case, task)) is None:
        return case
    test = replace(case.value or Test(), generator=replace(generator, printed=printed))
    return replace(case, value=test)


async def generator_flaw(case: Case, task: Task, seconds: float) -> str | None:
    """Say so if the case's generator program does not repeat, or ignores its seed."""
    if case.seed is None or (generator := generator_of(case, task)) is None:
        return None
    name = f"the generator {generator.program}"
    async with Host() as host:
        with suppress(Fault, UsageError):  # the case itself will report that
            first = await generator.generate(case, host, seconds)
            if await generator.generate(case, host, seconds) != first:
                return f"{name} printed two cases for one seed: seed its random numbers with it"
            for seed in range(case.seed + 1, case.seed + _SEEDS):
                if await generator.generate(replace(case, seed=seed), host, seconds) != first:
                    return None
            size = f" at size {case.size:,}" if task.cases.heeds_size else ""
            return f"{name} ignores its seed: it printed the same case for {_SEEDS} seeds{size}"
    return None


def function_flaw(problem: Problem, case: Case) -> str | None:
    """Say so if a problem's generator function does not make this case twice alike."""
    with suppress(Fault):
        first, second = (show_case(problem, case) for _ in range(2))
        if first != second and " at 0x" not in first:  # an address differs in any event
            return "the generator gave two cases for one seed: draw only from rng"
    return None


class SharedCases:
    """Runs the generator program once for each case, here, and sends its output with the work.

    So all solvers get the same case, whatever the generator does and wherever they are judged.
    """

    def __init__(self, setup: Setup, host: Host, folder: Path) -> None:
        self._setup, self._host, self._folder = setup, host, folder
        self._failed: set[int] = set()

    async def fill(self, work: Work) -> Work:
        """Return the work with its cases given. If they are slow or large, it has fewer of them."""
        setup, given, size = self._setup, list[Case](), 0
        until, numbers = perf_counter() + work.patience, work.numbers
        cases: Sequence[Case] = await setup.cases(numbers)
        for number, case in zip(numbers, cases):
            printed = await self._input(number, case)
            given.append(case if printed is None else with_input(case, setup.task, printed))
            size += len(printed or b"")
            if size > _MOST_SENT or perf_counter() > until:
                return replace(work, numbers=numbers[: len(given)], given=given)
        return replace(work, given=given)

    async def _input(self, number: int, case: Case) -> bytes | None:
        """Return the case's input, or None to have a worker run the generator and report on it."""
        generator, path = generator_of(case, self._setup.task), self._folder / str(number)
        if generator is None or number in self._failed:
            return None
        if not path.exists():
            try:
                printed = await generator.generate(case, self._host, self._setup.limits.judge_time)
            except (Fault, UsageError):
                self._failed.add(number)
                return None
            if not path.exists():  # another solver's work may have made it meanwhile
                path.write_bytes(printed)
        return path.read_bytes()
