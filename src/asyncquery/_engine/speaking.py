"""Drives a solver over a link. It does not import anyio, so that `solve` starts fast."""

from __future__ import annotations

import types
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from .._protocol.inbox import NEEDS_INPUT
from .._protocol.speaker import ENDED, READY, Speaker

if TYPE_CHECKING:
    from .._core.streams import Link

CLEANUP_SECONDS = 1.0  # for a solver's `finally` blocks


async def speak(speaker: Speaker, link: Link) -> None:
    """Run to the solver's end. If that is cut short, the caller closes the speaker."""
    turns = speaker.turns()
    turn = next(turns, ENDED)
    while turn is not ENDED:
        if turn is NEEDS_INPUT:
            speaker.inbox.take(await link.receive())
        elif type(turn) is bytes:
            await link.send(turn)
        elif turn is not READY:
            turn = await pass_on(turn, turns)
            continue
        turn = next(turns, ENDED)


@types.coroutine
def pass_on(awaited: object, turns: Generator[Any, Any, None]) -> Generator[Any, Any, Any]:
    """Hand what the solver awaits to the event loop, and return the solver's next turn."""
    try:
        try:
            outcome = yield awaited
        except GeneratorExit:
            raise
        except BaseException as error:
            return turns.throw(error)
        return turns.send(outcome)
    except StopIteration:
        return ENDED


@types.coroutine
def close(speaker: Speaker, reason: BaseException | None = None) -> Generator[Any, Any, None]:
    yield from speaker.close(reason)
