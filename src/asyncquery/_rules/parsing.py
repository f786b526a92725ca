"""Holds lines strictly to their declared messages, so that a slip fails at once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._protocol.requests import Message
from .._protocol.shapes import SCALARS, Lines, Row, parse_token, quote
from .errors import counted

if TYPE_CHECKING:
    from .._protocol.shapes import Shape


def describe(message: Message) -> str:
    """Show what a message looks like, as in `'? <int> <int>'`."""
    words = [] if message.tag is None else [message.tag]
    return repr(" ".join(words + [_describe(field) for field in message.fields]))


def _describe(shape: Any) -> str:
    if isinstance(shape, tuple):
        return " ".join(map(_describe, shape))
    if isinstance(shape, Row) and shape.count is int:
        return f"<count> {_describe(shape.item)}..."
    if isinstance(shape, Row):
        return _describe(shape.item) + ("..." if shape.count is None else f"*{shape.count}")
    return "<word>" if shape is str else f"<{shape.__name__}>"


def has_tag(line: bytes, message: Message) -> bool:
    return message.tag is None or line.split(None, 1)[0] == message.tag.encode()


def parse_fields(line: bytes, message: Message) -> list[Any]:
    """Return the fields of a solver's line. Raises ValueError, which says what is wrong."""
    # Splitting a huge line only as far as it can be right keeps memory bounded.
    fixed = all(field in SCALARS for field in message.fields)
    tokens = line.split(None, len(message.fields) + 1 if fixed else -1)
    tokens.reverse()
    if message.tag is not None:
        tokens.pop()
    values = [_take(field, tokens) for field in message.fields]
    if tokens:
        raise ValueError(f"{quote(tokens[-1])} is extra")
    return values


def _take(shape: Shape, tokens: list[bytes]) -> Any:
    if isinstance(shape, tuple):
        return tuple(_take(part, tokens) for part in shape)
    if isinstance(shape, Row):
        count = len(tokens) if shape.count is None else shape.count
        if count is int and (count := _take(int, tokens)) < 0:
            raise ValueError(f"its count is {count}")
        if count > len(tokens):
            raise ValueError(f"it has {counted(len(tokens), 'value')} of {count:,}")
        return [parse_token(shape.item, tokens.pop()) for _ in range(count)]
    if not tokens:
        raise ValueError("a field is missing")
    return parse_token(shape, tokens.pop())


def as_declared(shape: Shape, value: Any) -> Any:
    """Return a judge's reply with True and False as 1 and 0, where it declares integers."""
    if shape is int:
        if isinstance(value, float):
            raise TypeError(f"the reply {value!r} is a float, and its message declares int")
        return int(value) if isinstance(value, bool) else value
    if isinstance(value, (str, bytes)) or not hasattr(value, "__iter__"):
        return value
    if isinstance(shape, tuple):
        items = list(value)
        return [*map(as_declared, shape, items), *items[len(shape) :]]
    if isinstance(shape, (Row, Lines)):
        return [item if type(item) is int else as_declared(shape.item, item) for item in value]
    return value
