"""Runs the event loop of our own processes."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Coroutine
from contextlib import ExitStack
from typing import Any, TypeVar

T = TypeVar("T")
_DESCRIPTORS = 12


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end on a new loop, which is uvloop's where that is installed."""
    try:
        from uvloop import new_event_loop
    except ImportError:
        from asyncio import new_event_loop  # type: ignore[assignment]

    # uvloop cannot recover from running out of descriptors as it starts, so fail before it does.
    with ExitStack() as spares:
        for _ in range(_DESCRIPTORS):
            spares.callback(os.close, os.open(os.devnull, os.O_RDONLY))
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        # Not `runner.run`, which would put off Ctrl-C for as long as a read blocks.
        return runner.get_loop().run_until_complete(main)
