"""Joins one run of a solver to a judge program's channel for it, and records what passes."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable

from .._process.monitor import Channel
from .._process.running import RunningProgram
from .._rules.interaction import RECENT
from .._rules.solver_run import SolverRun
from .._rules.traffic import is_binary
from .program_run import ProgramRun
from .pump import Lane

_COMMENT = re.compile(rb"^[ \t]*#", re.MULTILINE)


class Unanswered:
    """The solver's lines that have had no reply yet, if each line gets one line in reply."""

    def __init__(self, has_comments: bool) -> None:
        self.count = 0
        self._has_comments = has_comments  # which need no reply, and are not counted
        self._chunks: deque[tuple[bytes, int]] = deque()  # each with its number of lines
        self._answered = 0  # lines of the first chunk

    def add(self, text: bytes) -> None:
        """Note some whole lines that the solver has sent."""
        lines = text.count(b"\n")
        if self._has_comments:
            lines -= len(_COMMENT.findall(text, 0, text.rfind(b"\n") + 1))
        self._chunks.append((text, lines))
        self.count += lines

    def answer(self, lines: int) -> None:
        """Strike off the earliest lines, since the judge has replied to so many."""
        lines = min(lines, self.count)
        self.count -= lines
        self._answered += lines
        while self._chunks and self._chunks[0][1] <= self._answered:
            self._answered -= self._chunks.popleft()[1]

    def lose_track(self, more: int) -> None:
        """Keep only their number, with so many more, after lines have passed by another route."""
        count = self.count + more
        self.answer(self.count)
        self.add(b"\n" * count)

    def first(self) -> tuple[bytes, int]:
        """Return the earliest of them, or nothing if it is not known, and how many lines follow."""
        self.answer(0)
        if not self.count:
            return b"", 0
        lines = self._chunks[0][0].split(b"\n")
        counted = [n for n, x in enumerate(lines) if not (self._has_comments and _COMMENT.match(x))]
        place = counted[self._answered]
        return lines[place].strip(), sum(x.count(b"\n") for x, _ in self._chunks) - place - 1


class Conduit:
    """Passes whole lines to the judge. A raw conduit passes every byte as it comes."""

    def __init__(self, solver: SolverRun, channel: Channel, is_raw: bool = False) -> None:
        self.solver = solver
        self.channel = channel
        self.is_raw = is_raw
        self.unfinished = bytearray()  # a line that counts only if the solver lives to end it
        self.passes_unfinished = False
        self.unanswered = Unanswered(solver.interaction.has_comments)
        self.is_judge_waiting: Callable[[], bool] = bool
        self._speakers: set[bool] = set()
        self._has_replied = False  # since the solver last spoke
        self.on_traffic: Callable[[Conduit | None], None] = lambda speaker: None
        self.on_solvers_text: Callable[[bytes], object] = id
        self._interaction = solver.interaction
        solver.redirect(self._from_solver)
        channel.on_output = self._from_judge

    def _from_judge(self, data: bytes) -> None:
        interaction = self._interaction
        self.solver.give(data)
        self.unanswered.answer(data.count(b"\n"))
        self._has_replied = True
        interaction.is_binary = interaction.is_binary or (self.is_raw and is_binary(data))
        interaction.clock.charge_judge()
        self.record(data, is_judges=True)

    def _from_solver(self, data: bytes) -> None:
        interaction = self._interaction
        if self.is_raw:
            self.channel.give(data)
            interaction.is_binary = interaction.is_binary or is_binary(data)
            self.on_traffic(self)
        is_whole = self.passes_unfinished or interaction.is_binary
        if cut := len(data) if is_whole else data.rfind(b"\n") + 1:
            self.unfinished += data[:cut]
            self.forward()
        self.unfinished += data[cut:]

    def _note_unanswered(self, data: bytes) -> None:
        if self._has_replied and self.unanswered.count >= RECENT and self.is_judge_waiting():
            self.unanswered.answer(self.unanswered.count)  # its queries have several lines each
        self._has_replied = False
        if not self._interaction.is_binary:
            self.unanswered.add(data)

    def forward(self) -> None:
        """Pass on and record what has been held back."""
        if data := bytes(self.unfinished):
            self.unfinished.clear()
            self._note_unanswered(data)
            self.on_solvers_text(data)
            if not self.is_raw:
                self.channel.give(data)
            self.record(data, is_judges=False)
            self._interaction.clock.charge_waiting()

    def record(self, data: bytes, is_judges: bool) -> None:
        """Tell the interaction and the relay of something that has been passed on."""
        (self._interaction.said if is_judges else self._interaction.record_solver_lines)(
            data, self.solver.number
        )
        self._speakers.add(is_judges)
        self.on_traffic(None if is_judges else self)

    def lanes(self, judge: RunningProgram) -> list[Lane]:
        """List the directions in which the pump can now carry this conduit's binary messages."""
        solver = self.solver
        # The direction of the FIFOs is settled only once both sides have spoken.
        if len(self._speakers) < 2 or self.unfinished or not isinstance(solver, ProgramRun):
            return []
        both = (
            Lane(judge, self.channel, solver.channel, is_judges=True, record=self.record),
            Lane(solver.child, solver.channel, self.channel, record=self.record),
        )
        return [lane for lane in both if lane.is_clear]
