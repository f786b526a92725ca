"""Code Jam's testing tools: the one argument numbers a test set, and exit status 0 accepts."""

from __future__ import annotations

from collections.abc import Sequence

from ..case import Case
from ..problem import Problem
from .base import Files, read_feedback
from .oj import Oj


class CodeJam(Oj):
    """Calls a testing tool with the number of a test set."""

    def arguments(self, files: Files) -> list[str]:
        if files.case is None:
            return list(files.arguments) or [str(files.seed)]
        text = read_feedback(files.case)
        return [text if text.isdigit() else str(files.case), *files.arguments]

    def connect(
        self, arguments: Sequence[str], problem: Problem, case: Case, stdout: int
    ) -> tuple[int, int, Case]:
        if arguments and arguments[0].isdigit():
            return 0, stdout, Case(case.size, int(arguments[0]), case.family, case.file)
        return super().connect(arguments, problem, case, stdout)


CONVENTION = CodeJam()
