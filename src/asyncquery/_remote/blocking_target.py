"""Talks to the judge of the `solve` command, on stdio or a socket, by a fast route if it can.

The command has its process to itself, so it blocks unless the solver has started other tasks.
"""

from __future__ import annotations

import asyncio
import os
import re
import select
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from math import inf
from time import perf_counter
from typing import Any, TypeVar

from .._core.clock import chargeable
from .._core.errors import UsageError
from .._engine.solver_driver import Idle, RemoteJudge
from .._protocol.inbox import Hangup
from .._protocol.requests import Request, ask, read
from .._protocol.speaker import ENDED, Speaker
from .._standalone.stdio import in_thread, is_broken_pipe, is_only_task
from .addresses import BAD_ADDRESS, cannot, parse_address

T = TypeVar("T")

_TICK = 0.05  # seconds; with an idle time, no read or write blocks for longer
_CHUNK = 1 << 16
_SHORT_REPLY = 256  # bytes; a larger buffer would be allocated and shrunk for each query
_STRETCH = 256  # queries, after which the plain route looks for tasks that no factory has seen
_FOR_EVER = 1e6  # seconds; far more would overflow a timeout
_PLAIN_TOKENS = frozenset([int, str])
_PLAIN_REPLIES: dict[object, tuple[Callable[[bytes], Any], Callable[[bytes], object]]] = {
    int: (re.compile(rb"(-?\d{1,18})\r?\n").fullmatch, int),
    str: (re.compile(rb"([!-~]+)\r?\n").fullmatch, bytes.decode),
}


class BlockingJudge(RemoteJudge):
    """A judge behind two functions that block, and that raise TimeoutError if they give up."""

    def __init__(
        self, receive: Callable[[int], bytes], send: Callable[[bytes], int], idle: float
    ) -> None:
        self._read = receive
        self._write = send
        self._idle = self._patience = idle
        self._is_alone = False  # as far as the fast route knows, the solver has no other task
        self.was_spoken_to = False

    def renew_patience(self) -> None:
        self._patience = self._idle

    async def send(self, data: bytes) -> bool:
        self.was_spoken_to = True
        try:
            while data:
                data = data[self._patiently(self._write, data) :]
        except OSError as error:
            if not is_broken_pipe(error):
                raise
            return False
        return True

    async def receive(self) -> bytes:
        return self._receive() if is_only_task() else await in_thread(self._receive)

    def _receive(self) -> bytes:
        try:
            return self._patiently(self._read, _CHUNK)
        except OSError:  # a reset, a closed descriptor, or a terminal that has gone
            return b""

    def _patiently(self, transfer: Callable[[Any], T], argument: object) -> T:
        """Try until it works, or raise Idle. Time for which we were stopped does not count."""
        while self._patience > 0:
            began = perf_counter()
            try:
                return transfer(argument)
            except TimeoutError:
                pass
            finally:
                self._patience -= chargeable(perf_counter() - began, _TICK)
        raise Idle

    def take_shortcut(self, speaker: Speaker) -> None:
        loop = asyncio.get_running_loop()
        if speaker.inbox.is_empty() and _is_plain(speaker.request) and not loop.get_task_factory():
            self._is_alone = is_only_task()
            # Listing the tasks before each read would cost a quarter of the query.
            loop.set_task_factory(factory := self._make_task)
            try:
                self._ask_in_step(speaker)
            finally:
                if loop.get_task_factory() is factory:
                    loop.set_task_factory(None)

    def _make_task(self, loop: Any, coroutine: Any, /, **options: Any) -> asyncio.Task[Any]:
        self._is_alone = False
        return asyncio.Task(coroutine, loop=loop, **options)

    def _ask_in_step(self, speaker: Speaker) -> None:
        """Serve a stretch of queries that hold integers and words, and that get one in reply.

        Whatever is left of the first query that goes otherwise becomes the speaker's request.
        """
        inbox, request, resume = speaker.inbox, speaker.request, speaker.steps.send
        receive, send = self._read, self._write
        for _ in range(_STRETCH):
            if not (self._is_alone and _is_plain(request)):
                break
            tokens, shape = request.tokens, request.reply
            try:
                line = ("%s " * len(tokens) % tokens)[:-1].encode("ascii") + b"\n"
                sent = send(line)
            except (OSError, ValueError):
                break
            self.was_spoken_to = True
            match, convert = _PLAIN_REPLIES[shape]
            if sent < len(line):
                request = ask(line[sent:-1], reply=shape)
                break
            try:
                data = receive(_SHORT_REPLY)
            except OSError:
                request = read(shape)
                break
            if (found := match(data)) is None or found[1] == inbox.farewell:
                inbox.take(data)
                request = read(shape)
                break
            try:
                request = resume(convert(found[1]))
            except (StopIteration, Hangup):
                request = ENDED
        speaker.request = request


class _StdioJudge(BlockingJudge):
    # Input may stay open for good after the output has broken, as in `solve | head` at a terminal.
    ends_both_ways = False


def _is_plain(request: object) -> bool:
    return (
        type(request) is Request
        and (request.reply is int or request.reply is str)
        and request.tokens is not None
        and _PLAIN_TOKENS.issuperset(map(type, request.tokens))
    )


def judge_on_stdio(reading: int, writing: int, idle: float) -> BlockingJudge:
    """Talk through two descriptors. They are shared with other processes, so their flags stay."""
    if idle == inf and all(map(_is_blocking, (reading, writing))):
        return _StdioJudge(partial(os.read, reading), partial(os.write, writing), idle)
    if sys.platform == "win32":
        raise UsageError("on Windows, --idle needs --connect")

    def receive(size: int) -> bytes:
        if not select.select([reading], [], [], _TICK)[0]:
            raise TimeoutError
        return os.read(reading, size)

    def send(data: bytes) -> int:
        if not select.select([], [writing], [], _TICK)[1]:
            raise TimeoutError
        return os.write(writing, data[: select.PIPE_BUF])

    return _StdioJudge(receive, send, idle)


def _is_blocking(descriptor: int) -> bool:
    with suppress(OSError):  # a closed one reads as the end of input
        return sys.platform == "win32" or os.get_blocking(descriptor)
    return True


@contextmanager
def judge_at(address: str, idle: float) -> Iterator[BlockingJudge]:
    """Connect to a judge for the length of a block, or raise a UsageError that says why not."""
    place, timeout = parse_address(address), idle if idle < _FOR_EVER else None
    with ExitStack() as stack:
        try:
            if isinstance(place, str):
                connection = stack.enter_context(socket.socket(socket.AF_UNIX))
                connection.settimeout(timeout)
                connection.connect(place)
            else:
                connection = stack.enter_context(socket.create_connection(place, timeout))
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        except BAD_ADDRESS as error:
            raise cannot("connect to", address, error) from None
        connection.settimeout(None if idle == inf else _TICK)
        yield BlockingJudge(connection.recv, connection.send, idle)
