"""DMOJ's interactors, which get the input and the answer."""

from __future__ import annotations

import re
from pathlib import Path

from .._core.errors import Verdict
from .base import Contradiction, Convention, Files, Ruling, Scoring, check_not_crashed


class Dmoj(Convention):
    parameters = ("INPUT",)

    def arguments(self, files: Files) -> list[str]:
        return [str(files.case), str(files.answer), *files.arguments]

    def read(self, status: int, stderr: str, folder: Path, scoring: Scoring | None) -> Ruling:
        check_not_crashed(status, stderr)
        partial = re.search(r"^partial (\d{1,9})/([1-9]\d{0,8})$", stderr, re.MULTILINE)
        if status == 7 and partial:
            return Ruling(Verdict.AC, stderr, int(partial[1]) / int(partial[2]))
        if status not in (0, 1):
            raise Contradiction(f"exited with status {status}, and the convention allows 0 and 1")
        return super().read(status, stderr, folder, scoring)


CONVENTION = Dmoj()
