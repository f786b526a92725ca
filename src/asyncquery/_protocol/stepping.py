"""Starts and unwinds one solver, which may be a coroutine or an async generator."""

from __future__ import annotations

from .inbox import Hangup
from .requests import Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Generator

    Steps = Generator[Any, Any, Any]


def requests_of(
    solver: Callable[[], Any], on_return: Callable[[Any], None] = lambda value: None
) -> Steps:
    """Start a solver and yield all that it yields or awaits, the event loop's objects included.

    If the solver returns, `on_return` gets its value, whoever is driving this generator.
    """
    running = solver()
    if hasattr(running, "__await__"):
        on_return((yield from running.__await__()))
        return
    if not hasattr(running, "asend"):
        raise TypeError("a solver is a function defined with `async def`")
    send = running.asend
    step = send(None)
    try:
        while True:
            request = yield from step
            if type(request) is not Request and not isinstance(request, Request):
                step = running.athrow(not_a_request("a solver yields", request))
                continue
            try:
                step = send((yield request))
            except GeneratorExit:
                raise
            except BaseException as error:
                step = running.athrow(error)
    except StopAsyncIteration:
        on_return(None)


def not_a_request(where: str, value: object) -> TypeError:
    hint = "; await a sub-routine instead" if hasattr(value, "__await__") else ""
    kind = type(value).__name__
    return TypeError(f"{where} requests made by ask(), tell() or read(), not {kind}{hint}")


def unwind(steps: Steps, reason: BaseException | None = None) -> Generator[Any, Any, None]:
    """End a solver by raising in it. Its clean-up may await real things, but can ask nothing."""
    resume: Callable[[Any], Any] = steps.throw
    value: Any = reason or Hangup("the dialogue is over")
    refusals = 0
    while refusals < 3:  # a solver that swallows every exception is left to the collector
        try:
            awaited = resume(value)
        except (StopIteration, Hangup):
            return
        if isinstance(awaited, Request):
            refusals += 1
            resume, value = steps.throw, Hangup("the dialogue is over")
            continue
        try:
            resume, value = steps.send, (yield awaited)
        except GeneratorExit:
            raise
        except BaseException as error:
            refusals += 1
            resume, value = steps.throw, error
