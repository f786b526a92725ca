"""Runs the command line: it parses the arguments, calls a command's module and reports errors."""

from __future__ import annotations

import errno
import gc
import os
import sys
from collections.abc import Sequence

from .._rules.errors import MissingArgument, UsageError, is_shortage
from .parser import parse
from .status import BAD_CALL, INTERRUPTED


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        words = list(sys.argv[1:] if argv is None else argv)
        # What imports make lives for good, so the collector need never look at it.
        gc.disable()
        try:
            options = parse(list(words))
        finally:
            gc.freeze()
            gc.enable()
        if vars(options).get("watch"):
            from .watching import watch

            watch(options, words)
        status: int = options.main(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except (UsageError, OSError) as error:
        if _is_closed_pipe(error):  # as when piped into `head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return INTERRUPTED
        from .._views.text import safe

        print(f"asyncquery: {safe(error)}{_advice(error)}", file=sys.stderr)
        if isinstance(error, OSError):  # it may be stdout that cannot be written
            os.dup2(2, 1)
        return BAD_CALL
    return status


def _advice(error: Exception) -> str:
    if is_shortage(error):
        return "; the machine is short of file descriptors, processes or memory (see ulimit)"
    advice = isinstance(error, MissingArgument) and error.flag_advice
    return f"; {advice}" if advice else ""


def _is_closed_pipe(error: Exception) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None  # with one, it is about a name that Windows forbids
    return isinstance(error, BrokenPipeError)
