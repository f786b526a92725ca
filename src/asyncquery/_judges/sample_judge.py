"""Lets a statement's sample be the judge, which gives a line of input when the solver waits.

A solver may ask other queries than the sample's and still be right. So departing from the sample
is no fault, but the replies stop there: a crash on replies to other queries would prove nothing.
"""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from .._core.errors import Fault, Verdict, counted
from .._core.party import Stall
from .._protocol.shapes import quote
from .paced_judge import PacedJudge

MAX_EXTRA_LINES = 100_000  # that a solver may write, beyond as many as the sample has


class Reply(NamedTuple):
    """A line of a sample's input."""

    text: str
    after: int = 0  # how many lines of the output are known to come before it
    follows_blank: bool = False  # which suggests that the solver speaks just before it


class Sample(NamedTuple):
    """A statement's example: the lines that the solver is given, and those that it writes."""

    replies: list[Reply]
    output: list[str] | None  # None if it was not given


class Departure(NamedTuple):
    """The first line in which the solver's output differs from the sample's."""

    line: int  # counted from 1, without blank lines
    sent: str | None  # None if the solver has ended
    expected: str | None  # None if the sample has

    def __str__(self) -> str:
        sent = "ends" if self.sent is None else f"writes {quote(self.sent.encode())}"
        expected = "ends" if self.expected is None else f"has {quote(self.expected.encode())}"
        return f"at line {self.line:,} of the output, the solver {sent} and the sample {expected}"


class SampleJudge(PacedJudge):
    """Plays a sample's input to the solver, and notes where its output first departs."""

    def __init__(self, sample: Sample) -> None:
        self.departure: Departure | None = None
        self._output = sample.output
        self._replies = deque(sample.replies)
        self._given = self._heard = 0
        self._has_spoken = False  # since the last reply
        self._has_guessed = False  # it gave a reply without seeing the solver wait for it
        self._silent_blank: Reply | None = None  # the first that the solver passed without a word
        self._opening: tuple[str, int] = ("", 0)  # its first line, and the replies before that

    def hear(self, line: str) -> None:
        self._heard, self._has_spoken = self._heard + 1, True
        if self._heard == 1:
            self._opening = line, self._given
        if self._heard > len(self._output or ()) + MAX_EXTRA_LINES:
            raise Fault(Verdict.OLE, f"the solver wrote over {MAX_EXTRA_LINES:,} lines")
        if self._output is not None and self.departure is None:
            expected = self._output[self._heard - 1] if self._heard <= len(self._output) else None
            if line.split() != (expected or "").split():
                self.departure = Departure(self._heard, line, expected)

    async def take_turn(self, stall: Stall) -> bool:
        if (hint := self._owed_line()) is not None:
            await self.rule_idle(stall, hint)
            return True
        if self._replies and self.departure is None:
            self._give(self._replies.popleft(), stall)
            return False
        if self.waits_for_good(stall):
            if self._output is None or self.departure is not None:
                self.is_over = True
            else:  # the sample is complete, and a solver may well read to the end of its input
                await self.party.hang_up()
                return True
        return stall is Stall.NO

    def _owed_line(self) -> str | None:
        """Return the end of a message that says it is the solver's turn, if it surely is."""
        if self._output is None:
            return None if self._replies or self._heard else "; it has had all of the input"
        due = self._replies[0].after if self._replies else len(self._output)
        if self.departure is None and self._heard < due:
            return f"; the sample goes on with {quote(self._output[self._heard].encode())}"
        return None

    def _give(self, reply: Reply, stall: Stall) -> None:
        self._has_guessed |= stall < Stall.LIKELY
        if reply.follows_blank and not (self._has_spoken or self._has_guessed):
            self._silent_blank = self._silent_blank or reply
        self._given, self._has_spoken = self._given + 1, False
        self.say(reply.text)

    def conclude(self) -> None:
        if self._wrote_only_at_exit():
            why = "the solver read its replies before any of its queries came out"
            raise Fault(Verdict.ILE, f"{why}: flush after each line, and do not read ahead")
        if self._silent_blank is not None:
            place = f"the blank line before {quote(self._silent_blank.text.encode())}"
            self.party.interaction.warn(
                f"the solver wrote nothing at {place}; if that is its turn, a flush is missing"
            )
        if self._output and self.departure is None and self._heard < len(self._output):
            self.departure = Departure(self._heard + 1, None, self._output[self._heard])
        self.party.interaction.rule(None, self._outcome())

    def _wrote_only_at_exit(self) -> bool:
        """Tell whether its queries came out all at once, after it had read what answers them."""
        first, given_before = self._opening
        is_query = first[:1] == "?" or (self._silent_blank is not None and first[:1] != "!")
        is_late = self.party.has_ended and given_before == self._given > 1
        return is_query and is_late and self._heard > 1 and not self._has_guessed

    def _outcome(self) -> str:
        if self.departure is not None:
            return str(self.departure)
        if not self.party.has_ended:
            return "the solver waits for a reply, and the sample has no more"
        unread = f", with {counted(len(self._replies), 'line')} unread" if self._replies else ""
        return ("the solver keeps to the sample" if self._output else "the solver ends") + unread
