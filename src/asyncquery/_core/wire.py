"""The judge's end of a dialogue. Every rejection of a solver's line is made here."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Awaitable
from functools import wraps
from inspect import CORO_CREATED, getcoroutinestate
from typing import TYPE_CHECKING, Any, Callable, NoReturn, TypeVar, cast, overload

from .._protocol.requests import Message
from .._protocol.shapes import Lines, format_line, lay_out, quote
from .errors import Fault, Verdict
from .log import Log
from .parsing import as_declared, describe, has_tag, parse_fields
from .peer import Peer
from .shortcut import Shortcut, is_plain

if TYPE_CHECKING:
    from .._protocol.generic import A, B, C, D
    from .._protocol.shapes import Flat, Four, Part, Shape, Three, Two

Method = TypeVar("Method", bound=Callable[..., Any])

MAX_BLANK_LINES = 100_000
_BLANK_WARNING = "the solver wrote a blank line; it was skipped, but some judges reject one"


class Rejection(Fault):
    """The judge refuses the line that it last read."""


def reject(why: str) -> NoReturn:
    """Refuse the solver's last line: the verdict is WA."""
    raise Rejection(Verdict.WA, why)


def require(ok: object, why: str) -> None:
    """Refuse the solver's last line unless `ok`."""
    if not isinstance(why, str):  # swapped arguments would accept everyone
        raise TypeError("require takes the condition first, and then a message")
    if not ok:
        reject(why)


def _must_be_awaited(method: Method) -> Method:
    """A forgotten await would otherwise end in a rejection of the solver."""

    @wraps(method)
    def start(wire: Wire, *arguments: Any, **options: Any) -> Any:
        wire._check_awaited()
        wire._started = method(wire, *arguments, **options)
        return wire._started

    return cast(Method, start)


class Wire:
    """What a judge talks through. The engine makes one for each interaction."""

    def __init__(self, peer: Peer, log: Log) -> None:
        self._peer = peer
        self._log = log
        self._unread: bytes | None = None
        self._declined: list[Message] = []  # what else the unread line could have been
        self._last: Message | None = None
        self._limit: int | None = None
        self._last_allowed = sys.maxsize
        self._answering = False
        self._started: Any = None

    @property
    def used(self) -> int:
        """How many queries the solver has asked in this whole run."""
        self._forbid_in_oracle()
        return self._log.queries

    def budget(self, limit: int) -> None:
        """Allow `limit` queries from here on."""
        self._note_margin()
        self._limit, self._last_allowed = limit, self._log.queries + limit
        self._log.budget = (self._log.budget or 0) + limit

    def write(self, *tokens: object) -> None:
        """Send the tokens as one line."""
        self._forbid_in_oracle()
        self._send(format_line(tokens))

    def reply(self, value: Any) -> None:
        """Send `value`, laid out as the reply to the message last read."""
        self._forbid_in_oracle()
        self._reply(value)

    @_must_be_awaited
    async def peek(self) -> str:
        """The first word of the next line, which stays unread."""
        return (await self._look(None)).split(None, 1)[0].decode("utf-8", "replace")

    if TYPE_CHECKING:

        @overload
        async def read(self, message: Message[A, Any] | Part[A]) -> A: ...
        @overload
        async def read(self, message: tuple[Part[A]]) -> tuple[A]: ...
        @overload
        async def read(self, message: Two[A, B]) -> tuple[A, B]: ...
        @overload
        async def read(self, message: Three[A, B, C]) -> tuple[A, B, C]: ...
        @overload
        async def read(self, message: Four[A, B, C, D]) -> tuple[A, B, C, D]: ...
        @overload
        async def read(self, message: Flat) -> tuple[object, ...]: ...
        @overload
        async def read(self, message: tuple[Shape, ...]) -> Any: ...

    @_must_be_awaited
    async def read(self, message: Message | Shape) -> Any:
        """Read a line that is not a query. One field comes alone, and several as a tuple."""
        if isinstance(message, Lines):
            count = await self.read(int) if message.count is None else message.count
            return [await self.read(message.item) for _ in range(count)]
        if not isinstance(message, Message):
            message = Message(None, message)
        return _packed(self._take(await self._look(None), message))

    @_must_be_awaited
    async def query(self, message: Message[A, Any]) -> A:
        """Read a line, and count it against the budget."""
        return cast("A", _packed(self._take(await self._look(None), message, is_query=True)))

    def queries(self, message: Message[A, Any], *, limit: int | None = None) -> AsyncIterator[A]:
        """Iterate over such queries until another kind of line comes. `limit` starts a budget."""
        if limit is not None:
            self.budget(limit)
        return _Queries(self, message)

    @_must_be_awaited
    async def answer(
        self, message: Message, oracle: Callable[..., Any], *, limit: int | None = None
    ) -> None:
        """Reply `oracle(*fields)` to such queries until another kind of line comes.

        This is the fast form of a `queries` loop. The oracle may be async.
        """
        if not isinstance(message, Message):
            raise TypeError("wire.answer takes the Message first, and then the oracle")
        if limit is not None:
            self.budget(limit)
        shortcut = None
        if is_plain(message) and self._log.observe is None:
            shortcut = Shortcut(message, oracle, self._log, self._last_allowed)
        self._answering = True
        try:
            while (values := await self._next_query(message, shortcut)) is not None:
                reply = shortcut.call(*values) if shortcut else oracle(*values)
                if type(reply) is not int and isinstance(reply, Awaitable):
                    shortcut, reply = None, await reply
                self._reply(reply)
        finally:
            self._answering = False

    async def _next_query(self, message: Message, shortcut: Shortcut | None) -> list[Any] | None:
        line = await self._look(shortcut)
        if has_tag(line, message):
            return self._take(line, message, is_query=True)
        self._declined.append(message)
        return None

    async def _look(self, shortcut: Shortcut | None) -> bytes:
        if self._unread is None:
            self._unread = await self._receive(shortcut)
        if self._unread is None:
            raise Fault(Verdict.WA, "the solver ended before the dialogue was over")
        return self._unread

    async def _receive(self, shortcut: Shortcut | None) -> bytes | None:
        log = self._log
        log.judge += log.lap()
        log.close_exchange()
        for _ in range(MAX_BLANK_LINES):
            log.listening = True
            line = await self._peer.receive(shortcut)
            log.listening = False
            if line is None or line.strip():
                log.line = line
                return line
            if _BLANK_WARNING not in log.warnings:
                log.warnings.append(_BLANK_WARNING)
        raise Fault(Verdict.OLE, f"the solver wrote {MAX_BLANK_LINES:,} blank lines in a row")

    def _take(self, line: bytes, message: Message, is_query: bool = False) -> list[Any]:
        declined, self._declined = self._declined, []
        self._unread, self._last = None, message
        if not has_tag(line, message):
            expected = " or ".join(dict.fromkeys(map(describe, [*declined, message])))
            raise Rejection(Verdict.PE, f"expected {expected}")
        if is_query:
            self._log.count_query()
            if self._log.queries > self._last_allowed:
                raise Rejection(Verdict.QLE, f"over the limit of {self._limit:,} queries")
        try:
            return parse_fields(line, message)
        except ValueError as error:
            raise Rejection(Verdict.PE, f"expected {describe(message)}, but {error}") from None

    def _reply(self, value: Any) -> None:
        if self._last is None or self._last.reply is None:
            raise TypeError("the message last read declares no reply: give it reply=...")
        if value is None:
            raise TypeError("the reply is None: is a return missing?")
        self._send(lay_out(self._last.reply, as_declared(self._last.reply, value)))

    def _send(self, text: bytes) -> None:
        self._log.said(text)
        self._peer.send(text)

    def _check_awaited(self) -> None:
        started, self._started = self._started, None
        if started is not None and getcoroutinestate(started) == CORO_CREATED:
            started.close()
            raise TypeError(f"wire.{started.__name__}(...) was called without await")

    def _forbid_in_oracle(self) -> None:
        if self._answering:
            raise RuntimeError("an oracle cannot use the wire: loop over wire.queries() instead")

    def _note_margin(self) -> None:
        if self._limit is not None:
            spare, margin = self._last_allowed - self._log.queries, self._log.margin
            self._log.margin = spare if margin is None else min(margin, spare)

    async def _expect_end(self) -> None:
        await self._peer.hang_up()
        if self._unread is not None or await self._receive(None) is not None:
            raise Fault(Verdict.PE, f"output after the end: {quote(self._log.line or b'')}")


class _Queries:
    # Not an async generator: one that a judge leaves early would need finalising by the loop.
    def __init__(self, wire: Wire, message: Message) -> None:
        self._wire = wire
        self._message = message

    def __aiter__(self) -> _Queries:
        return self

    async def __anext__(self) -> Any:
        values = await self._wire._next_query(self._message, None)
        if values is None:
            raise StopAsyncIteration
        return _packed(values)


def _packed(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)
