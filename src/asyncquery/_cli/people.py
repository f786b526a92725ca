"""Lets a person at the terminal be either side of a dialogue."""

from __future__ import annotations

import sys
from concurrent.futures import Future
from typing import IO

from rich.text import Text

from .._dialogue.paced_judges import PacedJudge
from .._rules.limits import MIB
from .._rules.link import Link
from .._rules.solver_run import Stall
from .._rules.stdio import read_in_thread
from .._views.terminal import console
from .._views.text import safe

END_OF_INPUT = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
_PROMPT = Text(f"{'':10}< ", "bold green")


class PersonAsSolver(Link):
    """A link to a person, who types on stdin and reads a stream."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    async def send(self, data: bytes) -> bool:
        print(safe(data.decode("utf-8", "replace")), end="", file=self._stream, flush=True)
        return True

    async def receive(self) -> bytes:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        return sys.stdin.buffer.readline(MIB)

    async def send_last(self, data: bytes) -> None:
        await self.send(data)

    async def linger(self) -> bytes:
        return b""  # a person need not end their input to get the verdict


class PersonAsJudge(PacedJudge):
    """Asks for a line on stdin whenever the solver waits. The time that takes is nobody's."""

    def __init__(self, stream: IO[str]) -> None:
        self.is_echoed = sys.stdin.isatty() and stream.isatty()  # so the replies need no showing
        self._terminal = console(stream)
        self._typing: Future[bytes] | None = None
        self._has_left = False

    async def take_turn(self, stall: Stall) -> bool:
        if self._has_left:
            return True
        if self._typing is None:
            if self.is_echoed:
                self._terminal.print(_PROMPT, end="")
            # The loop must go on meanwhile, to show late output and to heed Ctrl-C.
            self._typing = read_in_thread(_read_line)
        elif self._typing.done():
            typed, self._typing = self._typing.result(), None
            if typed:
                self.say(typed.decode("utf-8", "surrogateescape").rstrip("\r\n"))
            else:
                if self.is_echoed:
                    self._terminal.print()
                self._has_left = True
                await self.solver.hang_up()
        return False

    def conclude(self) -> None:
        self.solver.interaction.rule(None, "the solver has ended; the verdict is yours")


def _read_line() -> bytes:
    # Not `sys.stdin`: Python aborts at exit if a thread still holds the lock of its buffer.
    try:
        with open(0, "rb", buffering=0, closefd=False) as stdin:
            return stdin.readline(MIB)
    except OSError:
        return b""
