"""Runs a solver against a judge that is somewhere else."""

from __future__ import annotations

import inspect
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any

from anyio.abc import AnyByteStream

from .._build.program import Program
from .._dialogue.client import Solved, connected, face_judge
from .._dialogue.links import FunctionLink, StreamLink, started
from .._problems.solvers import load_solver
from .._process.concurrency import off_loop
from .._rules.checking import check_callbacks, check_positive, wrong_argument
from .._rules.errors import UsageError
from .._rules.interaction import Observer
from .._rules.link import Link
from .arguments import AnySolver

if TYPE_CHECKING:
    from .._protocol.speaker import Solver


async def solve(
    solver: AnySolver,
    target: AnyByteStream | str | Program | Callable[..., object] | None = None,
    *,
    idle: float | None = None,
    opening: Iterable[object] | None = None,
    observe: Observer | None = None,
    stream: AnyByteStream | str | None = None,
) -> Solved:
    """Run a solver against a judge that gives us no verdict, and tell how it ended.

    Args:
        solver: An `async def` function, or the name or path of one.
        target: The judge. It is an anyio byte stream, which stays open; an address, `HOST:PORT` or
            `unix:PATH`; a Program, which talks on its stdin and stdout; or a function, which may
            be async. A function is called with the tokens of each line, numbers as numbers, and
            returns the reply, or None for no reply.
        idle: The seconds that each reply may take, or connecting. By default there is no limit.
        opening: The lines that a function target says first, one for each item.
        observe: Is called with each Exchange, an unanswered one included. It may be async.
        stream: Another name for `target`.

    Raises:
        UsageError: An argument is wrong, or the target cannot be reached, built or started.
        BadReply: The judge's text did not have the shape that the solver asked for.

    What the solver, a function target or the observer raises is passed on as it is.
    """
    if (target is None) == (stream is None):
        raise UsageError("solve takes one target: a stream, an address, a Program or a function")
    check_positive("the idle time", idle := inf if idle is None else idle, "seconds")
    check_callbacks(observe=observe)
    checked = _checked_solver(await _loaded(solver))
    async with _opened(stream if target is None else target, opening, idle) as link:
        return await face_judge(checked, link, idle, observe)


async def _loaded(solver: AnySolver) -> Solver | Program:
    if isinstance(solver, (str, os.PathLike)):
        return await off_loop(partial(load_solver, solver))
    return solver


def _checked_solver(solver: Solver | Program) -> Solver:
    """Return the solver in a form that raises UsageError if it turns out not to be async."""
    if not callable(solver):
        hint = ": pass the function, without calling it" if _is_running(solver) else ""
        raise UsageError(f"solve takes a coroutine solver, and {solver} is not one{hint}")
    try:
        with suppress(ValueError):  # some built-in callables have no signature
            inspect.signature(solver, follow_wrapped=False).bind()
    except TypeError as error:
        raise UsageError(f"a solver takes no arguments, but this one is {error}") from None

    def start() -> Any:
        if not _is_running(running := solver()):
            raise UsageError("a solver is a function defined with `async def`")
        return running

    return start


def _is_running(value: object) -> bool:
    return isinstance(value, (Awaitable, AsyncGenerator))


def _opened(
    target: Any, opening: Iterable[object] | None, idle: float
) -> AbstractAsyncContextManager[Link]:
    is_stream = hasattr(target, "send") and hasattr(target, "receive")
    if callable(target) and not is_stream:
        if isinstance(opening, (str, bytes)) or not isinstance(opening, (Iterable, type(None))):
            raise wrong_argument("opening", "a list of lines, such as [100]", opening)
        return nullcontext(FunctionLink(target, () if opening is None else opening))
    if opening is not None:
        raise UsageError("opening is for a target that is a function: any other speaks for itself")
    if is_stream:
        return nullcontext(StreamLink(target))
    if isinstance(target, Program):
        return started(target)
    if isinstance(target, str):
        return connected(target, idle)
    kinds = "an anyio byte stream, an address, a Program or a function"
    raise wrong_argument("a target", kinds, target)
