"""A solver at the far end of a link, which we can neither start nor measure."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

from .._core.clock import Timeout
from .._core.errors import Verdict
from .._core.peer import MAX_LINE
from .._core.shortcut import Shortcut
from .._core.streams import Link, StreamPeer
from .stage import Entrant, Party, Stage, Start, Starter


@dataclass
class StreamEntrant(Entrant):
    link: Link
    idle: float = inf  # seconds for each whole line, which a trickle or blank lines do not renew
    max_line: int = MAX_LINE

    async def prepare(self, stage: Stage) -> Starter:
        def start(how: Start) -> Party:
            party = _StreamParty(self.link, stage.interaction, self.max_line)
            party.idle = self.idle
            return party

        return start


class _StreamParty(StreamPeer, Party):
    idle = inf
    _line: tuple[tuple[int, float], Timeout] | None = None  # for the line that is awaited

    async def flush(self) -> None:
        clock, why = self.interaction.clock, f"the solver read no replies for {self.idle:g} s"
        clock.timeout = Timeout(self.idle, Verdict.ILE, why)
        await super().flush()
        clock.timeout = None

    async def listen(self, shortcut: Shortcut | None) -> bool:
        clock = self.interaction.clock
        place = self.interaction.queries, self.interaction.began
        if self._line is None or self._line[0] != place:
            why = f"no line came for {self.idle:g} s: flush after each line"
            self._line = place, Timeout(self.idle, Verdict.ILE, why)
        clock.timeout = None if self._has_hung_up else self._line[1]
        try:
            return await super().listen(shortcut)
        finally:
            clock.timeout = None
