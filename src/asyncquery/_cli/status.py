"""Defines the exit statuses of the commands."""

from __future__ import annotations

from collections.abc import Iterable

from .._rules.errors import Verdict

ACCEPTED, REJECTED, BAD_CALL, JUDGE_FAILED, INTERRUPTED = 0, 1, 2, 3, 130


def status_of(verdicts: Iterable[Verdict]) -> int:
    """Return the exit status for some verdicts. A judge's failure outranks a rejection."""
    faults = set(verdicts) - {Verdict.AC}
    if Verdict.JE in faults:
        return JUDGE_FAILED
    return REJECTED if faults else ACCEPTED
