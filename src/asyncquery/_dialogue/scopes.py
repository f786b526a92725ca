"""Keeps a solver's timeouts and cancel scopes from harming the task that it runs in.

While a request is served, the solver's open scopes enclose our own waits, and its siblings' code.
"""

from __future__ import annotations

import asyncio
from collections.abc import Generator
from contextlib import suppress
from math import inf
from typing import TYPE_CHECKING, Any

import anyio

from .._protocol.requests import Request
from .._protocol.speaker import Speaker
from .._protocol.stepping import unwind
from .._rules.errors import UsageError
from .solver_driver import CLEANUP_SECONDS, TimeoutAroundRequest, close

if TYPE_CHECKING:
    from .._protocol.stepping import Steps


async def close_shielded(
    speaker: Speaker, scope: anyio.CancelScope, cancelled: BaseException | None
) -> None:
    """Unwind a solver, and give its `finally` blocks a moment. What they raise is passed on.

    `scope` must have been entered before the solver started, since a new one would be inside the
    solver's own. Raises TimeoutAroundRequest if the cancellation turns out to be the solver's.
    """
    was_ours, before, failure = scope.cancel_called, cancellations(), None
    scope.shield, scope.deadline = True, anyio.current_time() + CLEANUP_SECONDS
    # Behind the shield, only a scope inside the solver can still be cancelled.
    cancelled_by_solver = not was_ours and anyio.current_effective_deadline() == -inf
    try:
        await close(speaker, cancelled)
    except BaseException as raised:
        if raised is not cancelled and (isinstance(raised, Exception) or not scope.cancel_called):
            failure = raised
    finally:
        scope.shield, scope.deadline = False, inf
    if cancelled and (cancelled_by_solver or cancellations() < before):
        raise TimeoutAroundRequest from failure
    if failure is not None:
        raise failure


def cancellations() -> int:
    """Count the pending requests to cancel this task. On trio there are none to count."""
    try:
        task = asyncio.current_task()
    except RuntimeError:  # trio
        return 0
    return task.cancelling() if task else 0


def refuse_open_scopes(steps: Steps) -> Generator[Any, Any, None]:
    """Pass on a sub-solver's steps, and raise UsageError if it makes a request inside a scope.

    Sub-solvers share a task, so they would leave their scopes in the wrong order. No loop tells
    which scopes are open, but ours refuses to be left while another is open inside it.
    """
    resume: Any = steps.send
    value = probe = None
    while True:
        probe = probe or anyio.CancelScope().__enter__()
        try:
            awaited = resume(value)
        except BaseException as error:
            probe.__exit__(None, None, None)
            if isinstance(error, StopIteration):
                return
            raise
        if isinstance(awaited, Request):
            try:
                probe.__exit__(None, None, None)
            except RuntimeError:
                break
            probe = None
        try:
            resume, value = steps.send, (yield awaited)
        except GeneratorExit:
            raise
        except BaseException as error:
            resume, value = steps.throw, error
    with suppress(Exception, BaseExceptionGroup):  # a task group wraps what unwinds it
        yield from unwind(steps)
    with suppress(RuntimeError):  # on trio, the first attempt has left it
        probe.__exit__(None, None, None)
    raise UsageError(
        "a sub-solver made a request inside a timeout, cancel scope or task group; "
        "put the timeout in the oracle, or pass idle="
    )
