"""DMOJ's interactors, which get the input and the answer."""

from __future__ import annotations

import re
from pathlib import Path

from ..errors import Verdict
from .base import Contradiction, Convention, Files, Ruling, Scoring, check_not_crashed, check_usage

_VERDICTS = {0: Verdict.AC, 1: Verdict.WA, 2: Verdict.PE}
_PARTIAL = 7


class Dmoj(Convention):
    """Reads the exits of DMOJ's `coci` type, of which its `default` type uses only 0 and 1."""

    unbuffered = True
    parameters = ("INPUT",)

    def arguments(self, files: Files) -> list[str]:
        return [str(files.case), str(files.answer), *files.arguments]

    def read(self, status: int, stderr: str, folder: Path, scoring: Scoring | None) -> Ruling:
        check_not_crashed(status, stderr)
        check_usage(status, stderr)
        if status in _VERDICTS:
            return Ruling(_VERDICTS[status], stderr)
        partial = re.search(r"^partial (\d{1,9})/(0*[1-9]\d{0,8})$", stderr, re.MULTILINE)
        if status != _PARTIAL or partial is None:
            raise Contradiction(f"exited with status {status}, and the convention allows 0 to 2")
        share = int(partial[1]) / int(partial[2])
        if share > 1:
            raise Contradiction(f"gave {partial[1]}/{partial[2]} of the points")
        return Ruling(Verdict.AC if share else Verdict.WA, stderr, share)


CONVENTION = Dmoj()
