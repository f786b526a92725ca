"""Requests: what a solver yields or awaits."""

from __future__ import annotations

from .shapes import Lines, check_shape, is_counted, with_counts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Generator, Iterable

    from .shapes import Shape


class Step:
    """Anything that a solver may yield. Awaiting it instead lets sub-routines ask too."""

    __slots__ = ()

    def __await__(self) -> Generator[Any, Any, Any]:
        try:
            return (yield self)
        except (RuntimeError, TypeError) as error:
            if "bad yield" not in str(error) and "unrecognized yield" not in str(error):
                raise
        raise RuntimeError(
            "a request was awaited outside the solver's own task; "
            "to ask several queries at once, use batch(...)"
        )


class Request(Step):
    """A line to send, a reply to read, or both."""

    # There is no __init__, because calling one would cost a tenth of a whole query.
    __slots__ = ("reply", "tokens")
    tokens: tuple[Any, ...] | None
    reply: Shape | None


class Batch(Step):
    __slots__ = ("requests",)

    def __init__(self, requests: Iterable[Request]) -> None:
        self.requests = requests


class StopOn(Step):
    __slots__ = ("farewell",)

    def __init__(self, farewell: int | str) -> None:
        self.farewell = farewell


def ask(*tokens: object, reply: Shape | None = int) -> Request:
    """Send the tokens as one line, and read a reply of the given shape."""
    request = Request()
    request.tokens = tokens
    request.reply = reply
    return request


def tell(*tokens: object) -> Request:
    """Send the tokens as one line that gets no reply."""
    return ask(*tokens, reply=None)


def read(shape: Shape = int) -> Request:
    """Read what the judge sends unasked."""
    request = Request()
    request.tokens = None
    request.reply = shape
    return request


def batch(requests: Iterable[Request]) -> Batch:
    """Pipeline independent requests, and get the list of their replies."""
    return Batch(requests)


def stop_on(farewell: int | str) -> StopOn:
    """From now on, end the solver quietly when the judge sends this token alone on a line."""
    return StopOn(farewell)


class Message:
    """One kind of solver line. The judge parses with it, and a solver may call it to ask."""

    def __init__(self, tag: str | None, *fields: Shape, reply: Shape | None = None) -> None:
        if tag is not None and (not isinstance(tag, str) or tag.split() != [tag]):
            raise TypeError(f"a message's tag is one word, or None, not {tag!r}")
        check_shape(fields if reply is None else (*fields, reply))
        if any(isinstance(field, Lines) for field in fields):
            raise TypeError("a message is one line: read the rest with wire.read(lines(...))")
        self.tag = tag
        self.fields = fields
        self.reply = reply
        self._start = () if tag is None else (tag,)
        self._is_counted = is_counted(fields)

    def __call__(self, *values: object) -> Request:
        if self._is_counted:
            values = tuple(with_counts(self.fields, values))
        request = Request()
        request.tokens = self._start + values
        request.reply = self.reply
        return request
