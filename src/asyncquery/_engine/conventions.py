"""How each family of judge programs is called, and what its exit means."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import NamedTuple

from .._core.errors import Verdict
from .._core.textfiles import decode
from .interactor import Scoring

# The manager reads its case on stdin and writes its score to stdout, so the dialogue moves to
# descriptors 3 and 4, which it opens by name as it would two FIFOs.
_CMS_PLUMBING = ["sh", "-c", 'exec "$@" 3<&0 4>&1 <"$0/input.txt" >"$0/outcome.txt"']
_CMS_TEXTS = {
    "translate:success": "output is correct",
    "translate:partial": "output is partially correct",
    "translate:wrong": "output isn't correct",
}
_TESTLIB = {0: Verdict.AC, 1: Verdict.WA, 2: Verdict.PE, 4: Verdict.PE, 8: Verdict.WA}
_UNCAUGHT = re.compile(r"^(Traceback \(most recent call last\)|Exception in thread )", re.MULTILINE)
_MAX_FEEDBACK = 1 << 20


class Ruling(NamedTuple):
    verdict: Verdict
    message: str
    score: float | None = None


class Contradiction(Exception):
    """The judge broke its convention."""


def call(
    convention: str, folder: Path, case: Path | None, answer: Path
) -> tuple[list[str], list[str]]:
    """The words that go before the judge's command, and its arguments."""
    if convention == "testlib":
        return [], [str(case), str(folder / "output.txt"), str(answer)]
    if convention == "icpc":
        (folder / "feedback").mkdir(exist_ok=True)
        return [], [str(case), str(answer), f"{folder / 'feedback'}/"]
    if convention == "dmoj":
        return [], [str(case), str(answer)]
    if convention == "cms":
        (folder / "input.txt").write_bytes(case.read_bytes() if case else b"")
        return [*_CMS_PLUMBING, str(folder)], ["/dev/fd/3", "/dev/fd/4"]
    if case is None:
        return [], []
    text = _text(case).strip()
    return [], [text if convention == "codejam" and text.isdigit() else str(case)]


def rule(
    convention: str, status: int, stderr: str, folder: Path, scoring: Scoring | None
) -> Ruling:
    """Raises Contradiction."""
    if convention == "icpc":
        return _icpc(status, stderr, folder / "feedback", scoring)
    if convention in ("codejam", "oj"):
        return Ruling(Verdict.WA if status else Verdict.AC, stderr)
    if convention == "cms":
        return _cms(status, stderr, folder)
    if status == 1 and _UNCAUGHT.search(stderr):
        raise Contradiction("crashed")
    return _dmoj(status, stderr) if convention == "dmoj" else _testlib(status, stderr)


def _testlib(status: int, stderr: str) -> Ruling:
    # `_pc(n)` exits with n, so only the text tells it from the usual statuses.
    for number in re.findall(r"^partially correct \((\d{1,9})\)", stderr, re.MULTILINE):
        if status in (int(number) % 256, (int(number) + 50) % 256):
            return Ruling(Verdict.AC, stderr, int(number))
    if status == 7:
        points = re.findall(r"^points (\S+)", stderr, re.MULTILINE)
        score = _number(points[-1] if points else "", "its points")
        return Ruling(Verdict.AC if score else Verdict.WA, stderr, score)
    if status not in _TESTLIB:
        raise Contradiction("failed" if status == 3 else f"exited with status {status}")
    if status == 2 and re.search("Unexpected (end of file|eof)", stderr, re.IGNORECASE):
        return Ruling(Verdict.WA, stderr)
    return Ruling(_TESTLIB[status], stderr)


def _dmoj(status: int, stderr: str) -> Ruling:
    partial = re.search(r"^partial (\d{1,9})/([1-9]\d{0,8})$", stderr, re.MULTILINE)
    if status == 7 and partial:
        return Ruling(Verdict.AC, stderr, int(partial[1]) / int(partial[2]))
    if status not in (0, 1):
        raise Contradiction(f"exited with status {status}, and the convention allows 0 and 1")
    return Ruling(Verdict.WA if status else Verdict.AC, stderr)


def _cms(status: int, stderr: str, folder: Path) -> Ruling:
    if status:
        raise Contradiction(f"exited with status {status}, and a manager must always exit with 0")
    score = _number(_text(folder / "outcome.txt").strip().partition("\n")[0], "its outcome")
    message = stderr.partition("\n")[0].strip()
    return Ruling(Verdict.AC if score else Verdict.WA, _CMS_TEXTS.get(message, message), score)


def _icpc(status: int, stderr: str, feedback: Path, scoring: Scoring | None) -> Ruling:
    if status not in (42, 43):
        raise Contradiction(f"exited with status {status}, and the convention allows 42 and 43")
    said = _text(feedback / "judgemessage.txt") or _text(feedback / "teammessage.txt") or stderr
    named = [name for name in ("score.txt", "score_multiplier.txt") if (feedback / name).exists()]
    has_next_pass = (feedback / "nextpass.in").exists()
    if status == 43:
        if has_next_pass:
            raise Contradiction("rejected the solver, but wrote nextpass.in")
        if named and scoring and scoring.counts and _number(_text(feedback / named[0]), named[0]):
            raise Contradiction(f"rejected the solver, but gave it a score in {named[0]}")
        return Ruling(Verdict.WA, said)
    if has_next_pass or (scoring and not scoring.counts):
        return Ruling(Verdict.AC, said)
    if len(named) > 1:
        raise Contradiction("wrote both score.txt and score_multiplier.txt")
    if not named:
        if scoring and scoring.full is None and scoring.is_open:
            raise Contradiction("wrote no score.txt, which this package requires")
        return Ruling(Verdict.AC, said, scoring.full if scoring else None)
    score = _number(_text(feedback / named[0]), named[0])
    if scoring is None:
        return Ruling(Verdict.AC, said, score)
    if not scoring.is_open:
        raise Contradiction(f"wrote {named[0]}, but this test is only passed or failed")
    if named[0] != "score.txt":
        if scoring.most is None or score > 1:
            raise Contradiction("wrote a multiplier above 1, or for a test with no maximum")
        score *= scoring.most
    if scoring.most is not None and score > scoring.most + 1e-9:
        raise Contradiction(f"gave {score:g} points, and the test's maximum is {scoring.most:g}")
    return Ruling(Verdict.AC, said, score)


def _number(text: str, what: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise Contradiction(f"gave {text.strip()[:40]!r} as {what}, which is not a score")
    return int(number) if number.is_integer() else number


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode(file.read(_MAX_FEEDBACK)).strip()
    except FileNotFoundError:
        return ""
