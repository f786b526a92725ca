"""Turns the arguments that choose a case into a `Case`."""

from __future__ import annotations

from argparse import Namespace

from .._core.case import Case
from .._core.errors import UsageError


def case_from(options: Namespace) -> Case | None:
    """Return the case that the flags name, if they name one."""
    case = Case(options.size, options.seed, options.family)
    if options.case is not None and case != Case():
        raise UsageError("--case names the whole case, so leave out --size, --seed and --family")
    case.file = options.case
    return None if case == Case() else case
