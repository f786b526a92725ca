"""Runs one of our problems as the interactor, or the input validator, of another tool."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Callable

from .._conventions import convention_named
from .._conventions.base import FAILED
from .._conventions.icpc import ACCEPTED, REJECTED
from .._core.case import Case
from .._core.casefiles import format_case, parse_case, resolve
from .._core.errors import Fault, UsageError
from .._core.interaction import Interaction
from .._core.problem import Problem, hidden_value
from .._core.referee import referee
from .._core.report import Report
from .._core.streams import Link
from .._core.textfiles import decode
from .passes import NextPass, Passes
from .stdio import StdioLink, take_stdout


def act_as(
    name: str,
    arguments: Sequence[str],
    problem: Problem,
    case: Case,
    stdout: int,
    judge: Callable[[Problem, Case, Link], Report],
) -> int:
    """Judge under a convention, and return the exit status. `case` serves where it passes none."""
    convention = convention_named(name)
    try:
        if len(arguments) < len(convention.parameters):
            wanted = " ".join(convention.parameters)
            raise UsageError(f"the {name} convention needs the arguments {wanted}")
        reading, writing, case = convention.connect(arguments, problem, case, stdout)
        report = judge(problem, resolve(problem, case), StdioLink(reading, writing))
        return convention.announce(report, arguments, stdout)
    except (UsageError, OSError) as error:
        # Status 2 would blame the solver under testlib.
        print(f"FAIL {error}", file=sys.stderr)
        return FAILED


def validate_output(problem: Problem, arguments: Sequence[str]) -> int:
    """Be the interactor of an exported package. The arguments `score N` make a test worth N."""

    def judge(problem: Problem, case: Case, link: Link) -> Report:
        report = _judge_untimed(problem, case, link, Path(arguments[2]))
        if report.accepted and len(arguments) == 5 and arguments[3] == "score":
            report.score = float(arguments[4]) * (1 if report.score is None else report.score)
        return report

    try:
        return act_as("icpc", arguments, problem, Case(), take_stdout(), judge)
    except NextPass:
        Path(arguments[2], "nextpass.in").write_bytes(Path(arguments[0]).read_bytes())
        return ACCEPTED


def validate_input(problem: Problem, arguments: Sequence[str]) -> int:
    """Check that a package's test is exactly as we would write it."""
    data = sys.stdin.buffer.read()
    try:
        if format_case(problem, parse_case(problem, decode(data), "the input")).encode() != data:
            raise UsageError("the input has stray spaces, lines or digits")
    except UsageError as error:
        print(error, file=sys.stderr)
        return REJECTED
    return ACCEPTED


def _judge_untimed(problem: Problem, case: Case, link: Link, feedback: Path) -> Report:
    """Judge without the engine, and leave the limits to the tool that called us."""
    interaction = Interaction()
    try:
        hidden, passes = hidden_value(problem, case), Passes(feedback, link, interaction)
        asyncio.run(referee(problem, hidden, interaction, passes.spawn))
    except Fault as fault:
        interaction.fail(fault)
    return interaction.report(case)
