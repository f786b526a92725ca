"""`asyncquery solve`: be the solver, on stdio or a socket."""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import nullcontext
from math import inf
from typing import TYPE_CHECKING

from .._core.errors import UsageError, Verdict, crash
from .._core.waits import check_idle
from .._engine.loop import run_loop
from .._engine.solver_driver import Idle, close, speak
from .._loading.solvers import load_solver
from .._protocol.inbox import BadReply
from .._protocol.speaker import Speaker
from .._remote.blocking_target import BlockingJudge, judge_at, judge_on_stdio
from .._standalone.stdio import take_stdout
from .status import ACCEPTED, JUDGE_FAILED, REJECTED

if TYPE_CHECKING:
    from .._protocol.speaker import Solver

_ENDINGS = {
    "farewell": "the judge sent its farewell, which rejects the solver",
    "closed": "the judge hung up before the solver had finished",
}


def main(options: Namespace) -> int:
    """Run the solver against the judge at the other end, and return the exit status."""
    check_idle(idle := inf if options.idle is None else options.idle)
    solver = load_solver(options.solver)
    if not callable(solver):
        raise UsageError(f"{solver} is not a coroutine solver: it has no `async def solve`")
    stdout, is_on_stdio = take_stdout(), options.connect is None
    with (
        nullcontext(judge_on_stdio(0, stdout, idle))
        if is_on_stdio
        else judge_at(options.connect, idle)
    ) as judge:
        try:
            ended = run_loop(_speak(solver, judge))
        except UsageError:
            raise
        except BadReply as error:
            raise UsageError(str(error)) from None
        except Exception as error:
            print(crash(Verdict.RTE, "the solver", error).detail, end="", file=sys.stderr)
            return REJECTED
    if ended == "idle":
        print(f"asyncquery: the judge kept the solver waiting for {idle:g} s", file=sys.stderr)
        return JUDGE_FAILED
    if ended not in _ENDINGS:
        return ACCEPTED
    # A judge that has started us gives the verdict itself, and would take a status for a crash.
    if not is_on_stdio or (ended == "closed" and judge.was_spoken_to):
        print(f"asyncquery: {_ENDINGS[ended]}", file=sys.stderr)
    return ACCEPTED if is_on_stdio else REJECTED


async def _speak(solver: Solver, judge: BlockingJudge) -> str | None:
    """Run the solver, and return how it ended."""
    speaker = Speaker(solver)
    try:
        await speak(speaker, judge)
    except Idle:
        return "idle"
    finally:
        if speaker.is_suspended():
            await close(speaker)
    return speaker.ended
