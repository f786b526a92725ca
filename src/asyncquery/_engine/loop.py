"""The event loop of our own processes."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    try:
        from uvloop import new_event_loop
    except ImportError:
        from asyncio import new_event_loop  # type: ignore[assignment]

    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        # Not `runner.run`, which would put off Ctrl-C for as long as a read blocks.
        return runner.get_loop().run_until_complete(main)
