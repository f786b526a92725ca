"""DMOJ's interactors, which get the input and the answer."""

from __future__ import annotations

import re
from pathlib import Path

from ..errors import Verdict
from .base import (
    Contradiction,
    Convention,
    Files,
    Ruling,
    Scoring,
    check_not_crashed,
    check_usage,
    only_score,
    parse_score,
)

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
        if status != _PARTIAL:
            raise Contradiction(f"exited with status {status}, and the convention allows 0 to 2")
        fractions = re.findall(r"^partial ([^\s/]+)/(\S+)\s*?$", stderr, re.MULTILINE)
        if (share := only_score([_share(*each) for each in fractions])) is None:
            raise Contradiction(f"exited with status {status}, and wrote no line `partial A/B`")
        return Ruling(Verdict.AC if share else Verdict.WA, stderr, share)


def _share(part: str, whole: str) -> float:
    got, most = parse_score(part, "its points"), parse_score(whole, "the maximum")
    if got > most or not most:
        raise Contradiction(f"gave {part[:40]}/{whole[:40]} of the points")
    return got / most


CONVENTION = Dmoj()
