"""Lets a plain function stand in for a judge, so that a solver can be tested against an oracle."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from time import perf_counter

import anyio.lowlevel

from .._engine.solver_driver import Idle
from .._protocol.shapes import format_line, parse_token

_TURN = 0.001  # seconds for which a dialogue may keep the loop to itself
# A token such as 0101 stays a word, since as a number it would lose a digit.
_NUMBER = re.compile(rb"-?(?:0|[1-9]\d*)(\.\d+(?:[eE][-+]?\d+)?|e[-+]\d+)?").fullmatch


class FunctionTarget:
    """Calls a function with the tokens of each line, and replies with what it returns."""

    is_broken = False

    def __init__(self, function: Callable[..., object], opening: Iterable[object]) -> None:
        self._function = function
        self._unread = list(map(_as_line, opening))
        self._turn_ends = 0.0

    async def send(self, data: bytes) -> None:
        for tokens in filter(None, map(bytes.split, data.split(b"\n"))):
            if perf_counter() > self._turn_ends:
                await anyio.lowlevel.checkpoint()
                self._turn_ends = perf_counter() + _TURN
            reply = self._function(*map(_as_value, tokens))
            if isinstance(reply, Awaitable):
                reply = await reply
            if reply is not None:
                self._unread.append(_as_line(reply))

    async def receive(self) -> bytes:
        if not self._unread:
            raise Idle  # a function speaks only when it is spoken to
        lines, self._unread = self._unread, []
        return b"".join(lines)


def _as_value(token: bytes) -> object:
    if found := _NUMBER(token):
        with suppress(ValueError):  # it is too large
            return parse_token(float if found[1] else int, token)
    return token.decode("utf-8", "replace")


def _as_line(value: object) -> bytes:
    return format_line([int(value) if isinstance(value, bool) else value])
