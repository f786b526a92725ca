"""Defines the one interface to the far end of a dialogue, whether we judge or solve."""

from __future__ import annotations

from time import perf_counter

LINGER = 1.0  # seconds that the far end has, after we hang up, to close or to write too much
_LAST_LOOK = 0.01  # seconds


class Idle(BaseException):
    """The judge at the far end has kept the solver waiting for too long, or can never reply."""


class Link:
    """Carries bytes to and from a socket, a stream, a pipe, a program or a person.

    Each kind defines `send` and `receive`. One that we hang up on also defines `send_last` and
    `receive_within`. A link to a judge may raise Idle from any wait.
    """

    has_hung_up = False
    can_read_ahead = True  # other tasks run while it waits to receive
    ends_both_ways = True  # once a send has failed, the input ends too, so a read cannot hang
    _lingers_until: float | None = None

    async def send(self, data: bytes) -> bool:
        """Wait until the data is taken. Return False if the far end has gone."""
        raise NotImplementedError

    async def receive(self) -> bytes:
        """Wait for some bytes. Return empty bytes at the end of input."""
        raise NotImplementedError

    async def send_last(self, data: bytes) -> None:
        """Send the data, which may be empty, and then the end of input. Never fails."""
        raise NotImplementedError

    async def receive_within(self, seconds: float) -> bytes | None:
        """Do as `receive` does, but return None if nothing comes in that time."""
        raise NotImplementedError

    def restart_idle_time(self) -> None:
        """Note that the next wait is for another reply, if this link limits the wait for each."""

    async def hang_up(self, last_words: bytes = b"") -> None:
        """End our side of the dialogue, unless it has ended. From then on, read with `linger`."""
        if not self.has_hung_up:
            self.has_hung_up = True
            await self.send_last(last_words)
            self._lingers_until = perf_counter() + LINGER

    async def linger(self) -> bytes:
        """Wait for bytes that follow our hang-up. They are empty at the end, or after LINGER."""
        if self._lingers_until is None:
            return b""
        left = self._lingers_until - perf_counter()
        if left > 0 and (data := await self.receive_within(left)) is not None:
            return data
        # What came in time while the loop was blocked still counts, so there is one last read.
        self._lingers_until = None
        return await self.receive_within(_LAST_LOOK) or b""

    async def drain(self) -> None:
        """Linger to the end, and drop what comes."""
        while await self.linger():
            pass
