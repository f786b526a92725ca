"""Defines the judges that know no protocol, and give a solver a line when it waits."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from .._protocol.shapes import quote
from .._rules.case import Case
from .._rules.errors import Fault, Verdict, counted
from .._rules.solver_run import SolverRun, Stall
from .judging import CaseContext, Judge

# Where stalls cannot be seen, a solver that neither writes nor computes is taken to be waiting:
# after the first of these times well enough to be given a line, and after the second for good.
_GLANCE, _PATIENCE = 0.25, 2.0

MAX_EXTRA_LINES = 100_000  # that a solver may write, beyond as many as the sample has


class PacedJudge(Judge):
    """Faces one run of a solver program. Each kind says how to `hear` and `take_turn`."""

    solver: SolverRun
    is_over = False  # set by a kind of judge that has no more use for the solver

    def hear(self, line: str) -> None:
        """Take note of a line of the solver's. May raise Fault."""

    async def take_turn(self, stall: Stall) -> bool:
        """Act on a solver that seems to wait, and say if it is to be charged for its silence.

        This is called again every few milliseconds, for as long as the silence lasts.
        """
        raise NotImplementedError

    def conclude(self) -> None:
        """Rule on a dialogue in which the solver has not failed. May raise Fault."""

    def say(self, line: str) -> None:
        """Give the solver a line, and record it."""
        data = line.encode("utf-8", "surrogateescape") + b"\n"
        self.solver.interaction.said(data, self.solver.number)
        self.solver.interaction.close_exchange()
        self.solver.give(data)
        self._stir()

    def waits_for_good(self, stall: Stall) -> bool:
        """Tell whether the solver is stuck, or has long been idle where stalls are unseen."""
        return self.solver.is_stuck(stall) or (stall is Stall.UNKNOWN and self._idle > _PATIENCE)

    async def rule_idle(self, stall: Stall, hint: str = "") -> None:
        """Raise ILE, with its likely cause, once it is sure that the solver will not go on."""
        if self.solver.is_stuck(stall):
            unfinished = bytes(self.solver.incoming.partial)
            if (fault := await self.solver.explain_stall(stall, unfinished, hint)) is not None:
                raise fault

    async def run(self, case: Case, context: CaseContext) -> None:
        context.interaction.begin()
        solver = self.solver = await context.start_solver()
        self._stir()
        try:
            while not (solver.has_ended or self.is_over):
                await self._wait(context)
                await solver.advance()
                if (
                    solver.has_ended
                    and not solver.failure
                    and (rest := solver.incoming.last_line())
                ):
                    solver.incoming.lines.append(rest)
                await self._hear_lines()
            if solver.failure is not None:
                raise solver.failure
            self.conclude()
        except Fault as fault:
            context.interaction.fail_here(fault)

    def _stir(self) -> None:
        """Start the count of idle time afresh, since the solver has shown a sign of life."""
        self._idle, self._cpu_time = 0.0, self.solver.cpu_time

    async def _hear_lines(self) -> None:
        interaction, incoming = self.solver.interaction, self.solver.incoming
        while incoming.lines:
            if (line := incoming.lines.popleft()).strip():
                interaction.record_solver_lines(line, self.solver.number)
                interaction.close_exchange()
                self.hear(line.decode("utf-8", "backslashreplace").strip())
                self._stir()
        incoming.check()
        await interaction.show()

    async def _wait(self, context: CaseContext) -> None:
        solver, monitor, interaction = self.solver, context.monitor, context.interaction
        is_active = await monitor.wait()
        stall = Stall.NO if is_active else solver.stall()
        self._idle += monitor.waited
        if solver.cpu_time - self._cpu_time > _GLANCE / 2:
            self._stir()
        is_charged = True
        # It may have written just before it blocked, so the pipe is looked at after the probe.
        if not (is_active or monitor.catch_up()) and (
            stall >= Stall.LIKELY or self._idle > _GLANCE
        ):
            interaction.release_stderr()
            await interaction.show()
            if solver.incoming.partial.strip():
                await self.rule_idle(stall)
            else:
                is_charged = await self.take_turn(stall)
        if is_charged:
            solver.charge(monitor.waited)
            interaction.clock.charge_waiting()
        else:
            interaction.clock.charge_judge()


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
    """Plays a sample's input to the solver, and notes where its output first departs.

    A solver may ask other queries than the sample's and still be right. So departing is no fault,
    but the replies stop there: a crash on replies to other queries would prove nothing.
    """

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
                await self.solver.hang_up()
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
            self.solver.interaction.warn(
                f"the solver wrote nothing at {place}; if that is its turn, a flush is missing"
            )
        if self._output and self.departure is None and self._heard < len(self._output):
            self.departure = Departure(self._heard + 1, None, self._output[self._heard])
        self.solver.interaction.rule(None, self._outcome())

    def _wrote_only_at_exit(self) -> bool:
        """Tell whether its queries came out all at once, after it had read what answers them."""
        first, given_before = self._opening
        is_query = first[:1] == "?" or (self._silent_blank is not None and first[:1] != "!")
        is_late = self.solver.has_ended and given_before == self._given > 1
        return is_query and is_late and self._heard > 1 and not self._has_guessed

    def _outcome(self) -> str:
        if self.departure is not None:
            return str(self.departure)
        if not self.solver.has_ended:
            return "the solver waits for a reply, and the sample has no more"
        unread = f", with {counted(len(self._replies), 'line')} unread" if self._replies else ""
        return ("the solver keeps to the sample" if self._output else "the solver ends") + unread
