"""Checks the arguments of the public functions and classes. Each check raises UsageError."""

from __future__ import annotations

import os
from collections.abc import Iterable
from math import inf
from pathlib import Path

from .errors import UsageError


def wrong_argument(name: str, rule: str, value: object) -> UsageError:
    """Make the error that says what an argument should be, and what it was."""
    return UsageError(f"{name} is {rule}, not {value!r:.80}")


def check_kind(name: str, value: object, kind: type | tuple[type, ...], rule: str) -> None:
    """Check that an argument is None, or of the kind that `rule` describes."""
    if not (value is None or isinstance(value, kind)):
        raise wrong_argument(name, rule, value)


def check_switches(**switches: object) -> None:
    """Check that each argument is True, False or None. A string such as "no" would be true."""
    for name, value in switches.items():
        if not (isinstance(value, int) or value in (True, False, None)):
            raise wrong_argument(name, "True or False", value)


def check_callbacks(**callbacks: object) -> None:
    """Check that each argument is a function or None."""
    for name, value in callbacks.items():
        if not (value is None or callable(value)):
            raise wrong_argument(name, "a function", value)


def check_count(name: str, value: object, low: int = 1, high: float = inf) -> None:
    """Check that an argument is a whole number from `low` to `high`."""
    if not (isinstance(value, int) and low <= value <= high):
        end = "up" if high == inf else f"to {high:,}"
        raise UsageError(f"{name} must be a whole number from {low} {end}, not {value!r:.80}")


def check_positive(name: str, value: object, unit: str = "", most: float = inf) -> None:
    """Check that an argument is a number above 0, and at most `most`, which may be infinite."""
    if isinstance(value, bool) or not (isinstance(value, (int, float)) and 0 < value <= most):
        number = f"number of {unit}" if unit else "number"
        raise UsageError(f"{name} must be a positive {number}, not {value!r:.80}")


def checked_path(name: str, value: object) -> Path | None:
    """Return an argument as a path, or None if it is None."""
    if value is None:
        return None
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not (isinstance(text, str) and text) or "\0" in text:
        raise wrong_argument(name, "a path", value)
    return Path(text)


def checked_words(name: str, value: object, rule: str = "a list of words") -> tuple[str, ...]:
    """Return a list of strings or paths as strings. One string alone is refused, and not split."""
    if isinstance(value, (str, os.PathLike)):
        raise UsageError(f"{name} is {rule}, such as {str(value).split()!r:.200}")
    if not isinstance(value, Iterable):
        raise wrong_argument(name, rule, value)
    words = tuple(os.fspath(x) if isinstance(x, os.PathLike) else x for x in value)
    for word in words:
        if not isinstance(word, str) or "\0" in word:
            raise UsageError(f"{name} is {rule}, and cannot hold {word!r:.80}")
    return words
