"""Verdicts and errors. A solver's or a judge's fault is a verdict; only the caller's raises."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable
from enum import Enum

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep + "_"
_MAX_FRAMES = 200


class UsageError(Exception):
    """A bad call or a bad input file. The message names the cause."""


class MissingArgument(UsageError):
    """A bad call, with advice that only the command line gives, since it names a flag."""

    def __init__(self, message: str, flag_advice: str = "") -> None:
        super().__init__(message)
        self.flag_advice = flag_advice


class Verdict(str, Enum):
    """How an interaction ended. Each equals its name as a string.

    Attributes:
        AC: The solver was accepted.
        WA: It gave a wrong answer.
        PE: It wrote a malformed line.
        QLE: It asked too many queries.
        TLE: It ran out of time.
        ILE: It waited to read while the judge did too.
        MLE: It used too much memory.
        OLE: It wrote too much.
        RTE: It crashed.
        CE: It did not compile.
        JE: The judge failed.
    """

    AC = "AC"
    WA = "WA"
    PE = "PE"
    QLE = "QLE"
    TLE = "TLE"
    ILE = "ILE"
    MLE = "MLE"
    OLE = "OLE"
    RTE = "RTE"
    CE = "CE"
    JE = "JE"

    def __str__(self) -> str:
        return self.value

    def __repr__(self) -> str:
        return f"Verdict.{self.value}"


class Fault(BaseException):
    """Ends an interaction. It passes through a judge's `except Exception`."""

    def __init__(self, verdict: Verdict, message: str, detail: str = "", hint: str = "") -> None:
        super().__init__(verdict, message, detail)
        self.hint = hint  # what the judge is willing to tell a player
        self.verdict = verdict
        self.message = message
        self.detail = detail


class Abort(BaseException):
    """Carries an error that is neither side's fault past the judge, to the caller."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


def is_shortage(error: BaseException) -> bool:
    """Tell whether the machine ran out of descriptors, of processes or of memory for one."""
    shortages = (errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOMEM)
    return isinstance(error, OSError) and error.errno in shortages


def is_machines_fault(error: BaseException) -> bool:
    """Tell whether a user's code failed because this process is really out of descriptors."""
    try:
        if is_shortage(error):
            os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError:
        return True
    return False


def crash(verdict: Verdict, who: str, error: BaseException) -> Fault:
    """Turn an exception into a fault whose traceback holds only the user's own frames."""
    import traceback

    trace = traceback.TracebackException.from_exception(error, limit=-_MAX_FRAMES)
    pending = [trace]
    for link in pending:
        link.stack[:] = [frame for frame in link.stack if is_users(frame.filename)]
        pending += filter(None, [link.__cause__, link.__context__])
        pending += vars(link).get("exceptions") or []  # groups came with Python 3.11
    name = type(error).__name__
    summary = f"{name}: {error}"[:300] if str(error) else name
    return Fault(verdict, f"{who} raised {summary}", "".join(trace.format()))


def is_users(filename: str) -> bool:
    """Tell whether a traceback's frame in this file is the user's code, and not ours."""
    return not filename.startswith((_PACKAGE, "<frozen importlib", "uvloop/"))


def suggest(word: str, names: Iterable[str], listing: bool = True) -> str:
    """Return the end of a message about an unknown name: the nearest one, or all of them."""
    from difflib import get_close_matches

    choices = list(names)
    close = get_close_matches(word, choices, n=1)
    if close:
        return f"; did you mean {close[0]}?"
    return f"; choose from {', '.join(choices)}" if listing and 0 < len(choices) <= 20 else ""


def counted(number: int, noun: str, plural: str = "") -> str:
    """Write a number with its noun, as in "1 case" or "2,000 cases"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
