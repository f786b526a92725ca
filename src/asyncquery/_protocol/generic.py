"""Lets the protocol's classes be generic without importing `typing`, which is slow to load."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any
    from typing import Generic as Generic

    from typing_extensions import TypeVar

    # The defaults keep a bare `Message` or `Request` valid under strict checking.
    Value = TypeVar("Value", covariant=True, default=Any)
    Reply = TypeVar("Reply", covariant=True, default=Any)

    # These stand for the values of a shape's parts, in overloads.
    A = TypeVar("A")
    B = TypeVar("B")
    C = TypeVar("C")
    D = TypeVar("D")
else:
    Value = Reply = None

    class Generic:
        """Accepts type arguments, as in `Request[int]`, and ignores them."""

        __slots__ = ()

        def __class_getitem__(cls, arguments):
            return cls
