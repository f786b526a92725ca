"""Lets a judge talk to a solver at the far end of a byte stream."""

from __future__ import annotations

from typing import Protocol

from .errors import UsageError
from .interaction import Interaction
from .peer import MAX_LINE, Peer
from .shortcut import Shortcut


class OneRunOnly(UsageError):
    """A judge asked for another run of a solver that is at the far end of a stream."""


class Link(Protocol):
    """A two-way connection to the other side of a dialogue."""

    async def send(self, data: bytes) -> None:
        """Wait until the data is taken. It is dropped if the other side has gone."""

    async def receive(self) -> bytes:
        """Wait for some bytes. Return none at the end of input."""

    async def hang_up(self, last_words: bytes) -> None:
        """Send these, and then the end of input. Never fails."""


class StreamPeer(Peer):
    """A solver behind a link.

    Nothing more is read while replies wait to be sent, which bounds both buffers.
    """

    def __init__(self, link: Link, interaction: Interaction, max_line: int = MAX_LINE) -> None:
        if interaction.runs:
            raise OneRunOnly(
                "this judge starts another run of the solver, and a stream carries only one: "
                "give the solver itself to `run`"
            )
        super().__init__(interaction, max_line)
        self._link = link
        self.has_hung_up = self._is_drained = False

    async def flush(self) -> None:
        await self._link.send(self.take_outgoing())
        self.interaction.clock.charge_waiting()

    async def listen(self, shortcut: Shortcut | None) -> bool:
        if self._is_drained:
            return False
        data = await self._link.receive()
        self.interaction.clock.charge_waiting()
        self.incoming.feed(data)
        self._is_drained = not data
        return True

    async def hang_up(self) -> None:
        if not self.has_hung_up:
            self.has_hung_up = True
            await self._link.hang_up(self.take_outgoing())
