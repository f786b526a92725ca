"""The families of judge programs, which we can both call and act as. Each has a module here.

Exported packages carry these, so they need only the standard library of Python 3.9.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from ..errors import UsageError, suggest

if TYPE_CHECKING:
    from .base import Convention

CONVENTIONS = ("testlib", "icpc", "dmoj", "cms", "codejam", "oj")


def convention_named(name: str) -> Convention:
    """Load a convention's module, and return it. Raises UsageError for an unknown name."""
    if name not in (*CONVENTIONS, "tool"):  # we can call a tester, but not act as one
        raise UsageError(f"there is no convention {name}{suggest(str(name), CONVENTIONS)}")
    return import_module(f"{__name__}.{name}").CONVENTION  # type: ignore[no-any-return]
