"""What Linux can be told, and can tell, of the calling thread. Elsewhere these do nothing."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import suppress

OUR_HOUSEKEEPER = b"asyncquery-beat"


def mark_housekeeper() -> None:
    """Mark the calling thread as one that writes no lines, so that it cannot hide a stall."""
    with suppress(OSError), open("/proc/thread-self/comm", "r+b", buffering=0) as name:
        name.write(OUR_HOUSEKEEPER)


def starved() -> float:
    """Return how long the calling thread has waited for a core, in all."""
    if sys.platform != "linux":
        return 0.0
    from . import procfs

    return procfs.schedule(os.getpid(), threading.get_native_id()).starved
