"""Defines what a package asks of itself beyond its verdicts, of which `verify` warns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .._programs.program import Program


@dataclass(frozen=True)
class InputValidator:
    """A program that reads a test's input on stdin, and says whether it is valid."""

    name: str
    program: Program
    arguments: Mapping[int, Sequence[str]]  # by test
    accepting_status: int
    drops_returns: bool = False  # the tests may have been packed for Windows, and it is strict


@dataclass(frozen=True)
class Checks:
    """What `verify` checks of a package, besides the verdicts of its submissions."""

    validators: Sequence[InputValidator] = ()
    # A submission that must time out should need this many times the time limit.
    timeout_margin: float | None = None
    score_ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # by group
    findings: Sequence[str] = ()  # made while the package was read, for `verify` to pass on
    unenforced: Sequence[str] = ()  # warnings about its rules that no solver is held to
