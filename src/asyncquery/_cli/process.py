"""What a command does to the process that it owns: signals, descriptors and its stdout."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import anyio

from .._engine.loop import run_loop

if TYPE_CHECKING:
    from rich.console import RenderableType

_ENDING = [getattr(signal, x) for x in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, x)]
_MOST_DESCRIPTORS = 1 << 16


def until_signal(work: Callable[[], Awaitable[object]]) -> int | None:
    """Run the work. A signal cancels it, so that it can clean up, and is then returned."""
    _raise_descriptor_limit()
    caught: list[int] = []

    async def cancellable() -> None:
        loop = asyncio.get_running_loop()

        def cancel(number: int, frame: object) -> None:
            caught.append(number)
            if len(caught) > 2:  # the loop is not getting a turn
                raise KeyboardInterrupt
            loop.call_soon_threadsafe(scope.cancel)

        with anyio.CancelScope() as scope:
            handled = [each for each in _ENDING if signal.getsignal(each) is not signal.SIG_IGN]
            before = {each: signal.signal(each, cancel) for each in {signal.SIGINT, *handled}}
            try:
                await work()
            finally:
                for each, handler in before.items():
                    signal.signal(each, handler)

    run_loop(cancellable())
    return caught[0] if caught else None


def _raise_descriptor_limit() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = _MOST_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _MOST_DESCRIPTORS)
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))


class Output:
    """The real stdout. Make this before any user's code runs, whose prints then go to stderr."""

    def __init__(self, as_json: bool) -> None:
        from .._standalone.stdio import take_stdout

        self.as_json = as_json
        self.file = os.fdopen(take_stdout(), "w", errors="backslashreplace")

    def record(self, data: dict[str, Any]) -> None:
        self.file.write(json.dumps(data) + "\n")
        self.file.flush()

    def show(self, view: Iterable[RenderableType]) -> None:
        from .._views.terminal import console, show

        show(view, console(self.file))
