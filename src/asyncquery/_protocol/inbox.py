"""The judge's text, as a solver reads it: across lines, because real judges vary."""

from __future__ import annotations

from collections import deque

from .shapes import Lines, Row, check_shape, parse_token

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Generator

    from .shapes import Shape

HUNGRY = object()  # yielded by a reader that cannot go on until it is fed
MAX_REPLY_LINE = 64 << 20


class Hangup(BaseException):
    """Ends a solver whose dialogue is over.

    GeneratorExit would not do: it forbids awaiting in the `finally` of a sub-routine.
    """


class BadReply(ValueError):
    """The judge's text does not have the shape that the solver asked for."""


class Inbox:
    def __init__(self) -> None:
        self.farewell: bytes | None = None
        self.farewell_number: int | None = None
        self._closed = False
        self._lines: deque[bytes] = deque()
        self._partial = bytearray()
        self._tokens: list[bytes] = []  # the rest of the current line, reversed

    def feed(self, data: bytes) -> None:
        *complete, rest = data.split(b"\n")
        if complete and self._partial:
            complete[0] = bytes(self._partial) + complete[0]
            self._partial.clear()
        self._lines.extend(complete)
        self._partial += rest

    def take(self, data: bytes) -> None:
        """What a read returned, which is empty at the end of input."""
        if data[-1:] == b"\n" and not self._partial:
            self._lines += data[:-1].split(b"\n")
        elif data:
            self.feed(data)
        else:
            self.close()

    def close(self) -> None:
        if self._partial:
            self.feed(b"\n")
        self._closed = True

    def stop_on(self, farewell: int | str) -> None:
        self.farewell = str(farewell).encode()
        self.farewell_number = int(farewell) if self.farewell.lstrip(b"-").isdigit() else None

    def is_empty(self) -> bool:
        return not (self._tokens or self._lines or self._partial)

    def plain_number(self) -> int | None:
        """The fast route of `read(int)`, for digits alone on a line. None leaves it to `read`."""
        if self._lines and not self._tokens:
            line = self._lines[0]
            if line.isdigit() and len(line) < 20 and line != self.farewell:
                return int(self._lines.popleft())
        return None

    def read(self, shape: Shape, mid_line: bool = False) -> Generator[object, None, Any]:
        if shape is int or shape is str or shape is float:
            while not self._tokens:
                while not self._next_line():
                    yield HUNGRY
            return _parse_reply(shape, self._tokens.pop())
        values = []
        if isinstance(shape, tuple):
            for part in shape:
                values.append((yield from self.read(part, mid_line)))
                mid_line = not isinstance(part, (Row, Lines))
            return tuple(values)
        if not isinstance(shape, (Row, Lines)):
            check_shape(shape)
        elif isinstance(shape, Row) and shape.count is None:
            while not (self._tokens or mid_line or self._next_line()):
                yield HUNGRY
            values = [_parse_reply(shape.item, token) for token in reversed(self._tokens)]
            self._tokens = []
        else:
            count = shape.count if isinstance(shape.count, int) else (yield from self.read(int))
            for _ in range(count):
                values.append((yield from self.read(shape.item)))
        return values

    def _next_line(self) -> bool:
        if not self._lines:
            if self._closed:
                raise Hangup("the input ended")
            if len(self._partial) > MAX_REPLY_LINE:
                raise BadReply(f"the judge sent a line of over {MAX_REPLY_LINE >> 20} MiB")
            return False
        self._tokens = self._lines.popleft().split()[::-1]
        if len(self._tokens) == 1 and self._tokens[0] == self.farewell:
            raise Hangup("the judge sent its farewell")
        return True


def _parse_reply(kind: Any, token: bytes) -> Any:
    try:
        return parse_token(kind, token)
    except ValueError as error:
        raise BadReply(f"in the judge's reply, {error}") from None
