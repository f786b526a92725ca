"""Runs an exported solver on stdin and stdout. It has no event loop to share, so it blocks."""

from __future__ import annotations

import os
import sys

from .._protocol.inbox import NEEDS_INPUT, Hangup, Inbox
from .._protocol.requests import Batch, Request, StopOn
from .._protocol.shapes import format_line
from .._protocol.speaker import Pipeline, Speaker
from .._protocol.stepping import requests_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    from .._protocol.speaker import Solver


INBOX = Inbox()


def run_function(solver: Callable[[], object]) -> None:
    """Run a solver whose coroutines have been rewritten as plain functions."""
    sys.stdout = sys.stderr  # a stray print must not reach the judge
    try:
        solver()
    except Hangup:
        pass


def run_coroutine(solver: Solver) -> None:
    """Run a solver that is still a coroutine or an async generator."""
    sys.stdout = sys.stderr
    steps = requests_of(solver)
    resume: Any = steps.send
    value: Any = None
    while True:
        try:
            request = resume(value)
        except (StopIteration, Hangup):
            return
        try:
            resume, value = steps.send, perform(request)
        except (Hangup, Exception) as error:
            resume, value = steps.throw, error


def run_sub_solvers(solver: Solver) -> None:
    """Run a solver that uses `together`. Only such a solver is exported with the scheduler."""
    sys.stdout = sys.stderr
    speaker = Speaker(solver)
    try:
        for turn in speaker.turns():
            if turn is NEEDS_INPUT:
                speaker.inbox.take(os.read(0, 1 << 16))
            elif type(turn) is bytes:
                send_text(turn)
    except Hangup:
        for _ in speaker.close():
            pass


def perform(request: Any) -> Any:
    """Send a request and return its reply. Any other value is a sub-routine's, and is returned."""
    if type(request) is Request:
        if request.tokens is not None:
            send_text(format_line(request.tokens))
        return receive_reply(request.reply)
    if type(request) is StopOn:
        return INBOX.stop_on(request.farewell)
    if type(request) is not Batch:
        return request
    pipeline = Pipeline(request)
    while window := pipeline.window():
        send_text(b"".join([line for line, _ in window]))
        pipeline.replies += [receive_reply(shape) for _, shape in window]
    if pipeline.error is not None:
        raise pipeline.error
    return pipeline.replies


def send_text(text: bytes) -> None:
    """Write all of the text to stdout, or raise Hangup if the judge has gone."""
    try:
        while text:
            text = text[os.write(1, text) :]
    except OSError as error:
        if error.errno not in (22, 32):  # EPIPE, or on Windows EINVAL
            raise
        raise Hangup("the judge has gone") from None


def receive_reply(shape: Any) -> Any:
    """Read a value of this shape from stdin."""
    if shape is None:
        return None
    if shape is int:
        if INBOX.is_empty():
            INBOX.take(os.read(0, 1 << 16))
        if (number := INBOX.plain_number()) is not None:
            return number
    reader = INBOX.read(shape)
    try:
        while True:
            next(reader)
            INBOX.take(os.read(0, 1 << 16))
    except StopIteration as stop:
        return stop.value
