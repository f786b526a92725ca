"""Lets a judge face a solver at the far end of a link, which we can neither start nor measure."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from typing import cast

from .._core.clock import Timeout
from .._core.errors import Verdict
from .._core.interaction import Interaction
from .._core.peer import MAX_LINE
from .._core.shortcut import Shortcut
from .._core.streams import Link, StreamPeer
from .._engine.deadline import TICK
from .._engine.stage import Entrant, Party, Stage, Starter
from .socket_link import SHORT_LINE, SocketLink, answer_socket

# With a distant client, or among thousands, each stretch of the fast route would only time out.
_BRISK = TICK / 2


@dataclass
class StreamEntrant(Entrant):
    """A solver that is already running behind a link."""

    link: Link
    idle: float = inf  # seconds for each whole line, which a trickle or blank lines do not renew
    max_line: int = MAX_LINE

    async def prepare(self, stage: Stage) -> Starter:
        return lambda how: _StreamParty(self, stage.interaction)


class _StreamParty(StreamPeer, Party):
    """Bounds each wait for the solver by the entrant's idle time."""

    def __init__(self, entrant: StreamEntrant, interaction: Interaction) -> None:
        super().__init__(entrant.link, interaction, entrant.max_line)
        self._idle = idle = entrant.idle
        self._why_silent = f"no line came for {idle:g} s: flush after each line"
        self._why_deaf = f"the solver read no replies for {idle:g} s"
        self._line_timeout: Timeout | None = None
        self._timed_from: tuple[int, float] | None = None  # the place at which that was started
        is_fit = isinstance(entrant.link, SocketLink) and entrant.max_line >= SHORT_LINE
        self._socket = cast("SocketLink", entrant.link) if is_fit else None
        self._is_brisk = False  # its last line came soon enough for the fast route to pay

    async def flush(self) -> None:
        clock = self.interaction.clock
        clock.timeout = Timeout(self._idle, Verdict.ILE, self._why_deaf)
        await super().flush()
        clock.timeout = None

    async def listen(self, shortcut: Shortcut | None) -> bool:
        if self._timed_from != self._place():
            is_in_step = self._is_brisk and not (self.incoming.partial or self.has_hung_up)
            if shortcut and self._socket and is_in_step:
                await answer_socket(self._socket, shortcut, self)
            self._timed_from = self._place()
            self._line_timeout = Timeout(self._idle, Verdict.ILE, self._why_silent)
            if self.incoming.lines or self.outgoing:
                return True
        clock = self.interaction.clock
        clock.timeout = None if self.has_hung_up else self._line_timeout
        try:
            return await super().listen(shortcut)
        finally:
            clock.timeout = None
            self._is_brisk = clock.mark - self.interaction.began < _BRISK

    def _place(self) -> tuple[int, float]:
        """Return something that changes with each line, unless the line is blank."""
        return self.interaction.queries, self.interaction.began
