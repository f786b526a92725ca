"""Hides the operating system behind one interface: `linux` is tuned, `portable` runs anywhere."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .interface import System


def current() -> System:
    """Choose the best route that this machine allows."""
    warning = ""
    if sys.platform == "linux" and not os.environ.get("ASYNCQUERY_PORTABLE"):
        from . import linux

        if not (missing := linux.missing_feature()):
            return linux.Linux()
        warning = f"{missing}, so limits are only sampled, and a forgotten flush shows as TLE"
    from .portable import Portable

    return Portable(warning)
