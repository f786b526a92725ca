"""Shapes: how values are laid out as tokens and lines, and how tokens become values again."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterable, Tuple, Union

    Shape = Union[type, "Row", "Lines", Tuple["Shape", ...]]

MAX_DIGITS = 4000  # int() takes quadratic time, and refuses more than 4,300
SCALARS = {int: "an integer", float: "a number", str: "a word"}


class Row:
    __slots__ = ("count", "item")

    def __init__(self, item: type, count: Any) -> None:
        self.item = item
        self.count = count


class Lines:
    __slots__ = ("count", "item")

    def __init__(self, item: Shape, count: int | None) -> None:
        self.item = item
        self.count = count


def row(item: type = int, count: int | type[int] | None = None) -> Row:
    """The shape of a list on one line: `count` values, or the rest of the line.

    With `int` as the count, the count comes first.
    """
    if not (count is None or count is int or isinstance(count, int)):
        raise TypeError(f"a row's count is a number, or int if it comes first, not {count!r}")
    if item not in SCALARS:
        raise TypeError(f"a row holds int, float or str, not {item!r}")
    return Row(item, count)


def lines(item: Shape, count: int | None = None) -> Lines:
    """The shape of a list with an item on each line. Without `count`, the count comes first."""
    check_shape(item)
    if not (count is None or isinstance(count, int)):
        raise TypeError(f"the count of lines is a number, or None if it comes first, not {count!r}")
    return Lines(item, count)


def check_shape(shape: object) -> None:
    if isinstance(shape, tuple):
        for part in shape:
            check_shape(part)
    elif not isinstance(shape, (Row, Lines)) and shape not in (int, float, str):
        raise TypeError(
            f"{shape!r} is not a shape: use int, float, str, row(...), lines(...) or a tuple"
        )


def parse_token(kind: Any, token: bytes) -> Any:
    """Read by ASCII rules, because int() and float() also take `1_0` and `nan`."""
    try:
        if kind is str:
            return token.decode()
        if kind is int:
            if token.lstrip(b"+-").isdigit() and len(token) <= MAX_DIGITS:
                return int(token)
        elif not token.translate(None, b"0123456789+-.eE") and abs(float(token)) < float("inf"):
            return float(token)
    except ValueError:
        pass
    if kind is int and token.isdigit():
        raise ValueError(f"a number has {len(token):,} digits, and the limit is {MAX_DIGITS:,}")
    raise ValueError(f"{quote(token)} is not {'valid UTF-8' if kind is str else SCALARS[kind]}")


def quote(text: bytes, width: int = 60) -> str:
    """Show the start of a line or token, with control characters escaped."""
    start = text[:width].strip()
    try:
        shown = repr(start.decode())
    except UnicodeDecodeError:
        shown = repr(start)[1:]
    return shown + "..." if len(text) > width else shown


def format_line(tokens: Iterable[object]) -> bytes:
    """Join tokens as print() would, except that lists and other iterables are spread out."""
    return (_join(tokens) + "\n").encode("utf-8", "replace")


def _join(tokens: Iterable[Any]) -> str:
    return " ".join([f"{token}" if type(token) in SCALARS else _spread(token) for token in tokens])


def _spread(token: Any) -> str:
    if isinstance(token, bytes):
        return token.decode("utf-8", "replace")
    if hasattr(token, "__await__"):
        raise TypeError("a request or a coroutine was sent as a value: is an await missing?")
    if isinstance(token, str) or not hasattr(token, "__iter__"):
        return str(token)
    return _join(token)


def is_counted(shape: Shape) -> bool:
    if isinstance(shape, tuple):
        return any(map(is_counted, shape))
    return isinstance(shape, Row) and shape.count is int


def with_counts(shape: Shape, value: Any) -> Any:
    """The value, with the count put before each row that has one."""
    if not is_counted(shape):
        return value
    if isinstance(shape, tuple):
        return [*map(with_counts, shape, value), *value[len(shape) :]]
    items = list(value)
    return len(items), items


def lay_out(shape: Shape, value: Any) -> bytes:
    """The text from which `shape` reads `value` back."""
    if isinstance(shape, Lines):
        items = [lay_out(shape.item, item) for item in value]
        return (format_line([len(items)]) if shape.count is None else b"") + b"".join(items)
    if isinstance(shape, tuple) and any(isinstance(part, Lines) for part in shape):
        cut = [isinstance(part, Lines) for part in shape].index(True)
        text = lay_out(shape[:cut], value[:cut]) if cut else b""
        text += lay_out(shape[cut], value[cut])
        return text + lay_out(shape[cut + 1 :], value[cut + 1 :]) if shape[cut + 1 :] else text
    return format_line((value if shape is int else with_counts(shape, value),))
