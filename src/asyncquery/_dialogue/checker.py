"""Runs a checker, and reads the end of any program that judges."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .._process.launching import Built, run_tool
from .._process.running import RunningProgram
from .._rules.conventions.base import Contradiction, Convention, Files, Ruling
from .._rules.errors import Fault, Verdict
from .judging import CaseContext

_SHOWN = 300  # characters of the judge's message that go in ours


async def check(
    checker: Built,
    convention: Convention,
    files: Files,
    context: CaseContext,
    first: Sequence[str] = (),
) -> Ruling:
    """Have output.txt in the folder checked. The checker's own failure raises Fault(JE).

    `first` are arguments that go before the convention's.
    """
    arguments = [*first, *convention.checker_arguments(files)]
    tool, said = await run_tool(checker, context.host, context.limits.judge_time, arguments)

    def read(status: int, stderr: str) -> Ruling:
        return convention.read_checker(
            status, said.decode("utf-8", "replace"), stderr, files.folder
        )

    if isinstance(ruling := read_ending(tool, "the checker", read), Fault):
        raise ruling
    return ruling


def read_ending(
    judge: RunningProgram, who: str, read: Callable[[int, str], Ruling]
) -> Ruling | Fault:
    """Give `read` an ended program's status and stderr. A program that has failed is a JE."""
    stderr = judge.error_text()
    if judge.broke_a_limit() or (judge.status or 0) < 0:
        fault = judge.fault(who)
        return Fault(Verdict.JE, fault.message if fault else who, stderr)
    try:
        return read(judge.status or 0, stderr)
    except Contradiction as error:
        last_words = stderr.strip().rpartition("\n")[2][:_SHOWN]
        return Fault(Verdict.JE, f"{who} {error}" + (last_words and f": {last_words}"), stderr)


def split_message(text: str) -> tuple[str, str]:
    """Return a short message, and the whole text if that is longer."""
    text = text.strip()
    short = text.rpartition("\n")[2][:_SHOWN] if len(text) > _SHOWN else text.replace("\n", " ")
    return short, "" if short == text else text
