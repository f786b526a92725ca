"""Runs one round of --watch, and ends it if the watcher is killed with no chance to do so."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from contextlib import suppress

import psutil

from . import main
from .process import CLEAN_UP
from .status import INTERRUPTED

_LOOK_EVERY = 0.2


def _follow(watcher_id: int) -> None:
    if hasattr(signal, "pthread_sigmask"):  # signals must wake the main thread
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    with suppress(psutil.NoSuchProcess):
        watcher = psutil.Process(watcher_id)
        while watcher.is_running() and watcher.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_LOOK_EVERY)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(CLEAN_UP)
    os._exit(INTERRUPTED)


if __name__ == "__main__":
    threading.Thread(target=_follow, args=(int(sys.argv[1]),), daemon=True).start()
    sys.exit(main(sys.argv[2:]))
