"""Lets a judge that calls `wire.restart()` work as a multi-pass ICPC validator.

Such a validator is started afresh for each pass, and a coroutine cannot be saved. So the judge
begins again every time, and hears the earlier runs from their records in the feedback folder.
"""

from __future__ import annotations

import hashlib
import os
import random
from pathlib import Path

from .._core.errors import Fault, Verdict
from .._core.interaction import Interaction
from .._core.peer import Peer
from .._core.shortcut import Shortcut
from .._core.streams import Link
from .._core.textfiles import write_whole


class NextPass(BaseException):
    """The judge wants a fresh run. No `except Exception` of the judge's must catch this."""


class Passes:
    """Gives a judge its runs: those of earlier passes, and then the one behind the link."""

    def __init__(self, feedback: Path, link: Link, interaction: Interaction) -> None:
        self._feedback, self._link, self._interaction = feedback, link, interaction
        self._runs: list[_Run] = []
        self._is_live = False
        seed = feedback / "seed.txt"
        self._seed = seed.read_text() if seed.exists() else os.urandom(16).hex()
        random.seed(self._seed)  # a judge that draws at random must draw the same in every pass

    async def spawn(self) -> Peer:
        """Return the next run, or raise NextPass if that belongs to a later pass."""
        if self._runs:
            self._conclude(self._runs[-1])
        heard = self._record("heard", len(self._runs))
        self._is_live = not heard.exists()
        link = self._link if self._is_live else _Recording(heard.read_bytes())
        self._runs.append(run := _Run(link, self._interaction))
        return run

    def _conclude(self, run: _Run) -> None:
        if not run.is_closed:
            raise Fault(Verdict.JE, "the judge calls wire.spawn(), which a package cannot express")
        said = self._record("said", run.run)
        if self._is_live:
            write_whole(self._feedback / "seed.txt", self._seed)
            write_whole(self._record("heard", run.run), bytes(run.heard))
            write_whole(said, run.said.hexdigest())
            raise NextPass
        if said.read_text() != run.said.hexdigest():
            why = "it must depend only on its case, the solver's lines and the `random` module"
            raise Fault(Verdict.JE, f"the judge spoke differently when it was resumed: {why}")

    def _record(self, kind: str, run: int) -> Path:
        return self._feedback / f"{kind}-{run + 1}.txt"


class _Run(Peer):
    """One run of the solver, which keeps what it has said and a digest of what it was told."""

    def __init__(self, link: Link, interaction: Interaction) -> None:
        super().__init__(interaction)
        self.heard, self.said, self.is_closed = bytearray(), hashlib.sha256(), False
        self._link = link
        self._has_hung_up = False

    def take_outgoing(self) -> bytes:
        self.said.update(data := super().take_outgoing())
        return data

    async def flush(self) -> None:
        await self._link.send(self.take_outgoing())

    async def listen(self, shortcut: Shortcut | None) -> bool:
        self.incoming.feed(data := await self._link.receive())
        self.heard += data
        return bool(data)

    async def hang_up(self) -> None:
        if not self._has_hung_up:
            self._has_hung_up = True
            await self._link.hang_up(self.take_outgoing())

    async def close(self, error: BaseException | None = None) -> None:
        self.is_closed = True


class _Recording:
    """A link that repeats what a solver said in an earlier pass."""

    def __init__(self, heard: bytes) -> None:
        self._left = heard

    async def send(self, data: bytes) -> None:
        pass

    async def receive(self) -> bytes:
        data, self._left = self._left, b""
        return data

    async def hang_up(self, last_words: bytes) -> None:
        pass
