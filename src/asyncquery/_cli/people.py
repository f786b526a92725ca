"""Lets a person at the terminal be either side of a dialogue."""

from __future__ import annotations

import sys
import threading
from concurrent.futures import Future
from typing import IO

from rich.text import Text

from .._core.limits import MIB
from .._judges.paced_judge import PacedJudge
from .._system.interface import Stall
from .._views.terminal import console
from .._views.text import safe

END_OF_INPUT = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
_PROMPT = Text(f"{'':10}< ", "bold green")


class PersonAsSolver:
    """A link whose far end is stdin and a stream."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self._is_over = False

    async def send(self, data: bytes) -> None:
        print(safe(data.decode("utf-8", "replace")), end="", file=self._stream, flush=True)

    async def receive(self) -> bytes:
        if sys.stdin.isatty() and not self._is_over:
            print("> ", end="", file=sys.stderr, flush=True)
        return b"" if self._is_over else sys.stdin.buffer.readline(MIB)

    async def hang_up(self, last_words: bytes) -> None:
        await self.send(last_words)
        self._is_over = True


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
            self._typing = Future()
            # The loop must go on meanwhile, to show late output and to heed Ctrl-C.
            threading.Thread(target=_read_line, args=[self._typing], daemon=True).start()
        elif self._typing.done():
            typed, self._typing = self._typing.result(), None
            if typed:
                self.say(typed.decode("utf-8", "surrogateescape").rstrip("\r\n"))
            else:
                if self.is_echoed:
                    self._terminal.print()
                self._has_left = True
                await self.party.hang_up()
        return False

    def conclude(self) -> None:
        self.party.interaction.rule(None, "the solver has ended; the verdict is yours")


def _read_line(line: Future[bytes]) -> None:
    # Not `sys.stdin`: Python aborts at exit if a thread still holds the lock of its buffer.
    try:
        with open(0, "rb", buffering=0, closefd=False) as stdin:
            line.set_result(stdin.readline(MIB))
    except OSError:
        line.set_result(b"")
