"""A judge that is written in Python, and runs on our own loop."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from pathlib import Path

from .._core.case import Case
from .._core.problem import Problem, rules_of
from .._core.referee import referee
from .._programs.sources import with_dependencies
from .stage import Stage


@dataclass
class PythonJudge:
    """Has a problem's judge function hold the dialogue."""

    problem: Problem

    async def run(self, case: Case, stage: Stage) -> None:
        stage.secrets = [] if case.file is None else [Path(case.file).absolute()]
        await referee(self.problem, case, stage.interaction, stage.spawn)

    def files(self) -> list[Path]:
        origin = rules_of(self.problem).origin
        return with_dependencies([origin[0]]) if isinstance(origin, tuple) else []

    def secrets(self) -> list[Path]:
        return self.files() or [Path(inspect.getfile(rules_of(self.problem).judge))]

    def identity(self) -> object:
        from .code_identity import code_identity

        return None if self.files() else code_identity(rules_of(self.problem))
