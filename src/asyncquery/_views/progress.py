"""Shows how far a long run has come: a live bar on a terminal, and plain lines elsewhere."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio

from .._engine.task_groups import background

Status = Callable[[], tuple[float | None, str]]  # the share that is done, and a few words

_QUIET_START = 0.3
_LINE_EVERY = 2.0


@asynccontextmanager
async def progress(status: Status) -> AsyncIterator[None]:
    """Show `status` on stderr for the length of a block, unless that ends quickly."""
    async with background() as group:
        group.start_soon(_bar if sys.stderr.isatty() else _lines, status)
        yield


async def _lines(status: Status) -> None:
    pause = _LINE_EVERY
    while True:
        await anyio.sleep(pause)
        print(status()[1], file=sys.stderr, flush=True)
        pause = min(60, pause * 1.5)


async def _bar(status: Status) -> None:
    await anyio.sleep(_QUIET_START)
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from .terminal import console

    with Progress(
        BarColumn(30),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=console(sys.stderr),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=None if status()[0] is None else 1)
        while True:
            share, words = status()
            bar.update(task, completed=min(share or 0, 0.999), description=words, refresh=True)
            await anyio.sleep(0.2)
