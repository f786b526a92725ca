"""Testers that start the solver themselves, as ICPC's testing tools and AtCoder's do."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ..errors import Verdict
from .base import Convention, Files, Ruling, Scoring

_KEPT = 1 << 16  # bytes from the end of its stdout, to which AtCoder's copies the whole dialogue
_SCORE = re.compile(r"^\s*Score\s*=\s*(-?\d{1,30}(\.\d+)?)\s*$", re.MULTILINE)


class Tool(Convention):
    """Calls a tester with a stand-in for the solver, and reads its exit status and its score."""

    needs_case = False
    wiring = "stand-in"
    folder = "the user's"

    def arguments(self, files: Files) -> list[str]:
        words = [*files.arguments, *["{solver}"] * ("{solver}" not in " ".join(files.arguments))]
        values = {"{solver}": files.paths[0], "{case}": str(files.case or os.devnull)}
        return [re.sub(r"\{solver}|\{case}", lambda found: values[found[0]], x) for x in words]

    def prefix(self, files: Files) -> list[str]:
        given = None if "{case}" in " ".join(files.arguments) else files.case
        script = 'input=$0 output=$1; shift; exec "$@" <"$input" >"$output"'
        return ["sh", "-c", script, str(given or os.devnull), str(files.folder / "stdout.txt")]

    def read(self, status: int, stderr: str, folder: Path, scoring: Scoring | None) -> Ruling:
        with (folder / "stdout.txt").open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _KEPT))
            stdout = file.read().decode("utf-8", "replace")
        return ruling_of(status, stdout, stderr)


def ruling_of(status: int, stdout: str, stderr: str) -> Ruling:
    """Interpret a tester's end. AtCoder's rejects with a score of 0, and exits with 0."""
    scores = _SCORE.findall(stderr) or _SCORE.findall(stdout)
    score = (float if scores[-1][1] else int)(scores[-1][0]) if scores and not status else None
    said = "\n".join(stderr.strip().split("\n")[-3:]) or stdout.strip().rpartition("\n")[2]
    verdict = Verdict.WA if status or score == 0 else Verdict.AC
    return Ruling(verdict, said, score, output=f"{stdout}\n{stderr}")


CONVENTION = Tool()
