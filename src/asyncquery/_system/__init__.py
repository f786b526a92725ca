"""The seam with the operating system: `linux` is tuned, and `portable` runs anywhere."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .interface import System


def current() -> System:
    if sys.platform == "linux" and not os.environ.get("ASYNCQUERY_PORTABLE"):
        from . import linux

        if linux.is_usable():
            return linux.Linux()
    from .portable import Portable

    return Portable()
