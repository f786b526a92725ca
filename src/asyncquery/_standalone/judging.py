"""One of our problems as the interactor of another tool."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from .._core.case import Case
from .._core.casefiles import format_case, parse_case, resolve
from .._core.errors import Abort, Fault, UsageError, Verdict, counted
from .._core.log import Log, Observer
from .._core.problem import Problem
from .._core.referee import referee
from .._core.report import Report
from .._core.streams import Link, StreamPeer
from .._core.textfiles import decode, write_whole
from .stdio import StdioLink, take_stdout

# For each convention: its arguments, then the exit status for accepted, rejected and failed.
_CONVENTIONS = {
    "testlib": (["INPUT", "OUTPUT"], 0, 1, 3),
    "icpc": (["INPUT", "ANSWER", "FEEDBACK_FOLDER"], 42, 43, 3),
    "dmoj": (["INPUT"], 0, 1, 3),
    "cms": (["FIFO_FROM_SOLVER", "FIFO_TO_SOLVER"], 0, 0, 3),
    "codejam": ([], 0, 1, 3),
    "oj": ([], 0, 1, 3),
}
_TESTLIB_WORDS = {Verdict.AC: "ok", Verdict.PE: "wrong output format", Verdict.JE: "FAIL"}


async def judge_over(
    link: Link, problem: Problem, case: Case, observe: Observer | None = None
) -> Report:
    """`case` is already resolved."""
    try:
        hidden = problem._hidden(case)
    except Fault as fault:
        return Log().report(fault)._about(case)
    log = Log(observe)
    try:
        report = await referee(
            problem._judge, hidden, problem._farewell, StreamPeer(link, log), log
        )
    except Abort as abort:
        raise abort.error from None
    return report._about(case)


def act_as(
    convention: str, arguments: Sequence[str], problem: Problem, case: Case, stdout: int
) -> int:
    """Returns the exit status. `case` serves where the convention passes none."""
    wanted, accepted, rejected, failed = _CONVENTIONS[convention]
    try:
        if len(arguments) < len(wanted):
            raise UsageError(f"the {convention} convention needs the arguments {' '.join(wanted)}")
        link, case = _connect(convention, arguments, problem, case, stdout)
        report = asyncio.run(judge_over(link, problem, case))
        _announce(convention, arguments, report, stdout)
    except (UsageError, OSError) as error:
        # Status 2 would blame the solver under testlib.
        print(f"FAIL {error}", file=sys.stderr)
        return failed
    if report.verdict is Verdict.JE:
        return failed
    if report.verdict is Verdict.PE and convention == "testlib":
        return 2
    return accepted if report.accepted else rejected


def validate_output(problem: Problem, arguments: Sequence[str]) -> int:
    """The interactor of an exported package."""
    return act_as("icpc", arguments, problem, Case(), take_stdout())


def validate_input(problem: Problem, arguments: Sequence[str]) -> int:
    """A package's tests must be exactly as we would write them."""
    data = sys.stdin.buffer.read()
    try:
        if format_case(problem, parse_case(problem, decode(data), "the input")).encode() != data:
            raise UsageError("the input has stray spaces, lines or digits")
    except UsageError as error:
        print(error, file=sys.stderr)
        return 43
    return 42


def _connect(
    convention: str, arguments: Sequence[str], problem: Problem, case: Case, stdout: int
) -> tuple[StdioLink, Case]:
    if convention == "cms":
        case = parse_case(problem, decode(sys.stdin.buffer.read()), "the input")
        # Opening a FIFO blocks, and a solver's side opens its input first.
        writing = os.open(arguments[1], os.O_WRONLY)
        return StdioLink(os.open(arguments[0], os.O_RDONLY), writing), case
    if convention == "codejam" and arguments and arguments[0].isdigit():
        case = Case(case.size, int(arguments[0]), case.family, case.file)
    elif arguments:
        case = Case(file=arguments[0])
    return StdioLink(0, stdout), resolve(problem, case)


def _announce(convention: str, arguments: Sequence[str], report: Report, stdout: int) -> None:
    text = f"{report.verdict}: {report.message}"
    if report.accepted:
        text = f"accepted after {counted(report.queries, 'query', 'queries')}"
        text += "" if report.score is None else f", with score {report.score:g}"
    score = "" if report.score is None else f"{report.score}\n"
    if convention == "testlib":
        write_whole(Path(arguments[1]), score)
        text = f"{_TESTLIB_WORDS.get(report.verdict, 'wrong answer')} {text}"
    elif convention == "icpc":
        write_whole(Path(arguments[2], "judgemessage.txt"), text + "\n")
        if score and "score" in arguments[3:]:  # unasked, a score is a judge error
            write_whole(Path(arguments[2], "score.txt"), score)
    elif convention == "cms":
        os.write(stdout, b"1.0\n" if report.accepted else b"0.0\n")
    if convention != "icpc" or report.verdict is Verdict.JE:
        print(f"{text}\n{report.detail}".rstrip(), file=sys.stderr)
