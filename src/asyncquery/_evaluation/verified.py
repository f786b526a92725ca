"""Defines `Verified`, the row that `verify` returns for each submission."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._core.errors import Verdict


@dataclass
class Verified:
    """How one of a package's submissions did, and whether that is what the package expects.

    Attributes:
        submission: Its name, such as "accepted/sol.cpp".
        verdict: Its overall verdict, or None if it could not be run, as for want of a compiler.
        score: Its total, or None if the package has no scores.
        as_expected: Whether it did as the package expects.
        message: Why it is not as expected, or else "".
        slowest: Its CPU time on its slowest test, in seconds.
        tests: The verdict of each test that was judged, by name.
        subtasks: The score of each subtask, by name.
        detail: The compiler's text, or the judge's if that failed.
        warnings: What else is amiss with this submission, or with the package as a whole.
    """

    submission: str
    verdict: Verdict | None = None
    score: float | None = None
    as_expected: bool = False
    message: str = ""
    slowest: float = 0.0
    tests: dict[str, Verdict] = field(default_factory=dict)
    subtasks: dict[str, float] = field(default_factory=dict)
    detail: str = ""
    warnings: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the row as `verify --json` prints it."""
        return {
            **vars(self),
            "verdict": self.verdict and self.verdict.value,
            "tests": {name: verdict.value for name, verdict in self.tests.items()},
            "subtasks": dict(self.subtasks),
            "warnings": list(self.warnings),
        }
