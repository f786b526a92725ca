"""The output validators of ICPC and Kattis: exit status 42 accepts, and 43 rejects."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..errors import Verdict
from ..report import Claim, Report
from ..textfiles import write_whole
from .base import (
    Contradiction,
    Convention,
    Files,
    Ruling,
    Scoring,
    check_usage,
    headline,
    parse_score,
    read_feedback,
)

ACCEPTED, REJECTED = 42, 43


class SignedScoring(Scoring):
    """Marks a test whose score may be negative, as the legacy format allows."""


class Icpc(Convention):
    """Calls an output validator with a feedback folder, which takes its messages and scores."""

    parameters = ("INPUT", "ANSWER", "FEEDBACK_FOLDER")

    def arguments(self, files: Files) -> list[str]:
        (feedback := files.folder / "feedback").mkdir(exist_ok=True)
        return [str(files.case), str(files.answer), f"{feedback}/", *files.arguments]

    def read(self, status: int, stderr: str, folder: Path, scoring: Scoring | None) -> Ruling:
        if status not in (ACCEPTED, REJECTED):
            raise Contradiction(f"exited with status {status}, and the convention allows 42 and 43")
        feedback = folder / "feedback"
        messages = (read_feedback(feedback / f"{who}message.txt") for who in ("judge", "team"))
        said = next(filter(None, messages), stderr)
        if status == REJECTED and said == stderr:
            check_usage(status, stderr)
        scores = [feedback / name for name in ("score.txt", "score_multiplier.txt")]
        scores = list(filter(Path.exists, scores))
        has_next_pass = (feedback / "nextpass.in").exists()
        if status == ACCEPTED:
            if has_next_pass or (scoring and not scoring.counts):
                return Ruling(Verdict.AC, said)
            claim = _claim_in(scores, scoring)
            score = scoring.score(claim) if scoring else claim.points
            return Ruling(Verdict.AC, said, score, claim=claim)
        if has_next_pass:
            raise Contradiction("rejected the solver, but wrote nextpass.in")
        if scores and scoring and scoring.counts and _number_in(scores[0], scoring):
            raise Contradiction(f"rejected the solver, but gave it a score in {scores[0].name}")
        return Ruling(Verdict.WA, said, hint=read_feedback(feedback / "teammessage.txt"))

    def next_pass(self, folder: Path) -> Path | None:
        following = folder / "feedback" / "nextpass.in"
        return following.replace(folder / following.name) if following.exists() else None

    def announce(self, report: Report, arguments: Sequence[str], stdout: int) -> int:
        write_whole(Path(arguments[2], "judgemessage.txt"), headline(report) + "\n")
        if report._hint:
            write_whole(Path(arguments[2], "teammessage.txt"), report._hint + "\n")
        if report.score is not None and "score" in arguments[3:]:  # unasked, it is a judge error
            write_whole(Path(arguments[2], "score.txt"), f"{report.score}\n")
        if report.verdict is Verdict.JE:
            return super().announce(report, arguments, stdout)
        return ACCEPTED if report.accepted else REJECTED


def _claim_in(files: list[Path], scoring: Scoring | None) -> Claim:
    """Read the score files that the validator wrote for an accepted test."""
    if len(files) > 1:
        raise Contradiction("wrote both score.txt and score_multiplier.txt")
    if not files:
        return Claim()
    number = _number_in(files[0], scoring)
    if scoring and not scoring.is_open:
        raise Contradiction(f"wrote {files[0].name}, but this test is only passed or failed")
    is_share = scoring and files[0].name != "score.txt"
    return Claim(multiplier=number) if is_share else Claim(points=number)


def _number_in(path: Path, scoring: Scoring | None) -> float:
    return parse_score(read_feedback(path), path.name, isinstance(scoring, SignedScoring))


CONVENTION = Icpc()
