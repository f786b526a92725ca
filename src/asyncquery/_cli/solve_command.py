from __future__ import annotations

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from .._core.errors import UsageError, Verdict, crash
from .._engine.loop import run_loop
from .._engine.speaking import close, speak
from .._loading.solvers import load_solver
from .._protocol.inbox import BadReply, Hangup
from .._protocol.speaker import Speaker
from .._standalone.stdio import StdioLink, take_stdout
from .status import ACCEPTED, REJECTED

if TYPE_CHECKING:
    from .._protocol.speaker import Solver


class _ToJudge(StdioLink):
    async def send(self, data: bytes) -> None:
        await super().send(data)
        if self.is_broken:
            raise Hangup("the judge has gone")


def main(options: Namespace) -> int:
    solver = load_solver(options.solver)
    if not callable(solver):
        raise UsageError(f"{solver} is not a coroutine solver: it has no `async def solve`")
    link = _ToJudge(0, take_stdout())
    try:
        if options.connect is None:
            run_loop(_speak(solver, link))
        else:
            from .._engine.solving import face_judge

            run_loop(face_judge(solver, options.connect))
    except UsageError:
        raise
    except BadReply as error:
        raise UsageError(str(error)) from None
    except Exception as error:
        print(crash(Verdict.RTE, "the solver", error).detail, end="", file=sys.stderr)
        return REJECTED
    return ACCEPTED


async def _speak(solver: Solver, link: StdioLink) -> None:
    speaker = Speaker(solver)
    try:
        await speak(speaker, link)
    except Hangup:
        pass
    finally:
        if speaker.is_suspended():
            await close(speaker)
