"""The interactors and checkers of testlib, as Polygon and Codeforces call them."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from .._core.errors import Verdict
from .._core.report import Report
from .._core.textfiles import write_whole
from .base import (
    Contradiction,
    Convention,
    Files,
    Ruling,
    Scoring,
    check_not_crashed,
    parse_score,
)

_VERDICTS = {0: Verdict.AC, 1: Verdict.WA, 2: Verdict.PE, 4: Verdict.PE, 8: Verdict.WA}
_WORDS = {Verdict.AC: "ok", Verdict.PE: "wrong output format", Verdict.JE: "FAIL"}


class Testlib(Convention):
    has_checker = True
    parameters = ("INPUT", "OUTPUT")

    def arguments(self, files: Files) -> list[str]:
        (output := files.folder / "output.txt").touch()
        return [str(files.case), str(output), str(files.answer), *files.arguments]

    def read(self, status: int, stderr: str, folder: Path, scoring: Scoring | None) -> Ruling:
        check_not_crashed(status, stderr)
        # `_pc(n)` exits with n, so only the text tells it from the usual statuses.
        for number in re.findall(r"^partially correct \((\d{1,9})\)", stderr, re.MULTILINE):
            if status in (int(number) % 256, (int(number) + 50) % 256):
                return Ruling(Verdict.AC, stderr, int(number))
        if status == 7:
            points = re.findall(r"^points (\S+)", stderr, re.MULTILINE)
            score = parse_score(points[-1] if points else "", "its points")
            return Ruling(Verdict.AC if score else Verdict.WA, stderr, score)
        if status not in _VERDICTS:
            raise Contradiction("failed" if status == 3 else f"exited with status {status}")
        if status == 2 and re.search("Unexpected (end of file|eof)", stderr, re.IGNORECASE):
            return Ruling(Verdict.WA, stderr)
        return Ruling(_VERDICTS[status], stderr)

    def announce(self, report: Report, arguments: Sequence[str], stdout: int) -> int:
        write_whole(Path(arguments[1]), "" if report.score is None else f"{report.score}\n")
        print(_WORDS.get(report.verdict, "wrong answer"), end=" ", file=sys.stderr)
        status = super().announce(report, arguments, stdout)
        return 2 if report.verdict is Verdict.PE else status


CONVENTION = Testlib()
