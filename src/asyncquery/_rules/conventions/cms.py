"""The managers of CMS, which read the case on stdin and print a score."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from ..case import Case
from ..casefiles import parse_case
from ..errors import Verdict
from ..problem import Problem
from ..report import Report
from ..textfiles import decode
from .base import (
    FAILED,
    Contradiction,
    Convention,
    Files,
    Ruling,
    Scoring,
    parse_score,
    read_feedback,
)

_STOCK_TEXTS = {
    "translate:success": "output is correct",
    "translate:partial": "output is partially correct",
    "translate:wrong": "output isn't correct",
}


class Cms(Convention):
    """Calls a manager with two FIFOs for each process, and reads the outcome on its stdout."""

    has_checker = True
    wiring = "fifos"
    folder = "scratch"  # which has input.txt
    parameters = ("FIFO_FROM_SOLVER", "FIFO_TO_SOLVER")

    def arguments(self, files: Files) -> list[str]:
        (files.folder / "input.txt").write_bytes(files.case.read_bytes() if files.case else b"")
        return [*files.paths, *files.arguments]

    def prefix(self, files: Files) -> list[str]:
        return ["sh", "-c", 'exec "$@" <input.txt >outcome.txt', "manager"]

    def read(self, status: int, stderr: str, folder: Path, scoring: Scoring | None) -> Ruling:
        return self.read_checker(status, read_feedback(folder / "outcome.txt"), stderr, folder)

    def read_before_checker(
        self, status: int, stderr: str, folder: Path, scoring: Scoring | None
    ) -> Ruling:
        _check_status(status)
        (folder / "outcome.txt").replace(folder / "output.txt")
        return Ruling(Verdict.AC, "")

    def checker_arguments(self, files: Files) -> list[str]:
        return [str(files.case), str(files.answer), str(files.folder / "output.txt")]

    def read_checker(self, status: int, stdout: str, stderr: str, folder: Path) -> Ruling:
        _check_status(status)
        score = parse_score(stdout.strip().partition("\n")[0], "its outcome")
        message = stderr.partition("\n")[0].strip()
        return Ruling(
            Verdict.AC if score else Verdict.WA, _STOCK_TEXTS.get(message, message), score
        )

    def connect(
        self, arguments: Sequence[str], problem: Problem, case: Case, stdout: int
    ) -> tuple[int, int, Case]:
        case = parse_case(problem, decode(sys.stdin.buffer.read()), "the input")
        # Opening a FIFO blocks, and a solver's side opens its input first.
        writing = os.open(arguments[1], os.O_WRONLY)
        return os.open(arguments[0], os.O_RDONLY), writing, case

    def announce(self, report: Report, arguments: Sequence[str], stdout: int) -> int:
        outcome = report.accepted if report.score is None else report.score
        os.write(stdout, f"{float(outcome)}\n".encode())
        return FAILED if super().announce(report, arguments, stdout) == FAILED else 0


def _check_status(status: int) -> None:
    if status:
        raise Contradiction(f"exited with status {status}, and must always exit with 0")


CONVENTION = Cms()
