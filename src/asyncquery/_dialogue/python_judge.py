"""Runs a judge that is written in Python, on our own loop."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any
from weakref import WeakKeyDictionary

import anyio
from anyio.lowlevel import RunVar

from .._building.sources import with_dependencies
from .._process.concurrency import AnyioTasks, background, off_loop
from .._rules.case import Case
from .._rules.problem import Problem, hidden_value
from .._rules.referee import referee
from .judging import CaseContext, Judge

_QUICK = 0.002  # seconds for which making a case may hold up the caller's loop
# For each problem and family, the largest size that has been made quickly.
_QUICK_SIZES: WeakKeyDictionary[Problem, dict[str | None, int]] = WeakKeyDictionary()
_GENERATING: RunVar[anyio.Event | None] = RunVar("asyncquery's generating thread", None)


@dataclass
class PythonJudge(Judge):
    """Has a problem's judge function hold the dialogue."""

    problem: Problem

    async def run(self, case: Case, context: CaseContext) -> None:
        context.secrets = [] if case.file is None else [Path(case.file).absolute()]
        if context.host.dedicated:
            hidden = hidden_value(self.problem, case)
        else:
            hidden = await _generate_as_a_guest(self.problem, case)
        sides = self.problem, hidden, context.interaction, context.start_solver
        if not context.spec.is_behind_link:
            await referee(*sides, AnyioTasks())
            return
        # A judge that is held back waits behind a shield, so a cancellation must reach the sender.
        async with background(wait=True) as group:
            await referee(*sides, AnyioTasks(group))

    def files(self) -> list[Path]:
        origin = self.problem._rules.origin
        return with_dependencies([origin[0]]) if isinstance(origin, tuple) else []

    def secrets(self) -> list[Path]:
        return self.files() or [Path(inspect.getfile(self.problem._rules.judge))]

    def identity(self) -> object:
        from .code_identity import code_identity

        return None if self.files() else code_identity(self.problem._rules)


async def _generate_as_a_guest(problem: Problem, case: Case) -> Any:
    """Make a case in a thread, unless one as large has been quick. Only one is made at a time."""
    if case.value is not None:
        return hidden_value(problem, case)
    quick, size = _QUICK_SIZES.setdefault(problem, {}), case.size or 0

    def generate() -> Any:
        began = perf_counter()
        hidden, largest = hidden_value(problem, case), quick.get(case.family, -1)
        is_quick = perf_counter() < began + _QUICK
        quick[case.family] = max(largest, size) if is_quick else min(largest, size - 1)
        return hidden

    # Not a lock, which would let a crowd through only one to each turn of the loop.
    while (other := _GENERATING.get()) is not None:
        await other.wait()
    if size <= quick.get(case.family, -1):
        return generate()
    _GENERATING.set(done := anyio.Event())
    try:
        return await off_loop(generate)
    finally:
        _GENERATING.set(None)
        done.set()
