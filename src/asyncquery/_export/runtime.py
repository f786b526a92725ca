"""Drives an exported solver. With no event loop to share, it can simply block."""

from __future__ import annotations

import os
import sys

from .._protocol.inbox import Hangup, Inbox
from .._protocol.requests import Batch, Request, StopOn
from .._protocol.shapes import format_line
from .._protocol.speaker import Pipeline, requests_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .._protocol.speaker import Solver


def run_on_stdio(solver: Solver) -> None:
    sys.stdout = sys.stderr  # a stray print must not reach the judge
    inbox, steps = Inbox(), requests_of(solver)
    resume: Any = steps.send
    value: Any = None
    while True:
        try:
            request = resume(value)
        except (StopIteration, Hangup):
            return
        try:
            resume, value = steps.send, serve_request(request, inbox)
        except (Hangup, Exception) as error:
            resume, value = steps.throw, error


def serve_request(request: Any, inbox: Inbox) -> Any:
    if type(request) is Request:
        if request.tokens is not None:
            send_text(format_line(request.tokens))
        return receive_reply(request.reply, inbox)
    if type(request) is StopOn:
        return inbox.stop_on(request.farewell)
    if type(request) is not Batch:
        raise TypeError("an exported solver can await only its requests")
    pipeline = Pipeline(request)
    while window := pipeline.window():
        send_text(b"".join([line for line, _ in window]))
        pipeline.replies += [receive_reply(shape, inbox) for _, shape in window]
    if pipeline.error is not None:
        raise pipeline.error
    return pipeline.replies


def send_text(text: bytes) -> None:
    try:
        while text:
            text = text[os.write(1, text) :]
    except BrokenPipeError:
        raise Hangup("the judge has gone") from None


def receive_reply(shape: Any, inbox: Inbox) -> Any:
    if shape is None:
        return None
    if shape is int:
        if inbox.is_empty():
            inbox.take(os.read(0, 1 << 16))
        if (number := inbox.plain_number()) is not None:
            return number
    reader = inbox.read(shape)
    try:
        while True:
            next(reader)
            inbox.take(os.read(0, 1 << 16))
    except StopIteration as stop:
        return stop.value
