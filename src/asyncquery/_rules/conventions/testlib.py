"""The interactors and checkers of testlib, as Polygon and Codeforces call them."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from ..errors import Verdict
from ..report import Report
from ..textfiles import write_whole
from .base import (
    Contradiction,
    Convention,
    Files,
    Ruling,
    Scoring,
    check_not_crashed,
    check_usage,
    parse_score,
    read_feedback,
)

_VERDICTS = {0: Verdict.AC, 1: Verdict.WA, 2: Verdict.PE, 4: Verdict.PE, 8: Verdict.WA}
_POINTS = 7  # the exit status of `quitp`
_SHOWN = 2000  # characters of the output file that go in the report
_WORDS = {Verdict.AC: "ok", Verdict.PE: "wrong output format", Verdict.JE: "FAIL"}


class Testlib(Convention):
    """Calls an interactor or a checker with the input, output and answer files, in that order."""

    has_checker = True
    parameters = ("INPUT", "OUTPUT")

    def arguments(self, files: Files) -> list[str]:
        (output := files.folder / "output.txt").touch()
        return [str(files.case), str(output), str(files.answer), *files.arguments]

    def read(self, status: int, stderr: str, folder: Path, scoring: Scoring | None) -> Ruling:
        check_not_crashed(status, stderr)
        check_usage(status, stderr)
        if (score := _score(status, stderr)) is not None:
            verdict = Verdict.AC if score else Verdict.WA
        elif status not in _VERDICTS:
            raise Contradiction("failed" if status == 3 else f"exited with status {status}")
        elif status == 2 and re.search("Unexpected (end of file|eof)", stderr, re.IGNORECASE):
            verdict = Verdict.WA
        else:
            verdict = _VERDICTS[status]
        written = read_feedback(folder / "output.txt")
        cut = "..." * (len(written) > _SHOWN)
        return Ruling(verdict, stderr, score, written[:_SHOWN] + cut)

    def announce(self, report: Report, arguments: Sequence[str], stdout: int) -> int:
        write_whole(Path(arguments[1]), "" if report.score is None else f"{report.score}\n")
        print(_WORDS.get(report.verdict, "wrong answer"), end=" ", file=sys.stderr)
        status = super().announce(report, arguments, stdout)
        return 2 if report.verdict is Verdict.PE else status


def _score(status: int, stderr: str) -> float | None:
    """Find the score that goes with this exit, if there is one."""
    # `_pc(n)` exits with n, so only the text tells it from the usual statuses.
    for number in re.findall(r"^partially correct \((\d{1,9})\)", stderr, re.MULTILINE):
        if status in (int(number) % 256, (int(number) + 50) % 256):
            return int(number)
    # Frontier-CS scores by these words, whatever the points are. The output file is not searched
    # for them, because an interactor often copies the solver's own words there.
    ratio = re.search(r"^(?:ok|points) .*?\bRatio: (\d+(?:\.\d+)?)", stderr, re.MULTILINE)
    if ratio and status in (0, _POINTS):
        return parse_score(ratio[1], "its ratio")
    if status != _POINTS:
        return None
    points = re.findall(r"^points (\S+)", stderr, re.MULTILINE)
    return parse_score(points[-1] if points else "", "its points")


CONVENTION = Testlib()
