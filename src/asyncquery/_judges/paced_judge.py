"""Defines the base of judges that know no protocol, and give a solver a line when it waits."""

from __future__ import annotations

from pathlib import Path

from .._core.case import Case
from .._core.errors import Fault
from .._core.party import Party, Stall
from .._engine.stage import Stage

# Where stalls cannot be seen, a solver that neither writes nor computes is taken to be waiting:
# after the first of these times well enough to be given a line, and after the second for good.
_GLANCE, _PATIENCE = 0.25, 2.0


class PacedJudge:
    """Faces one run of a solver program. Each kind says how to `hear` and `take_turn`."""

    party: Party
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
        self.party.interaction.said(data, self.party.run)
        self.party.interaction.close_exchange()
        self.party.give(data)
        self._stir()

    def waits_for_good(self, stall: Stall) -> bool:
        """Tell whether the solver is stuck, or has long been idle where stalls are unseen."""
        return self.party.is_stuck(stall) or (stall is Stall.UNKNOWN and self._idle > _PATIENCE)

    async def rule_idle(self, stall: Stall, hint: str = "") -> None:
        """Raise ILE, with its likely cause, once it is sure that the solver will not go on."""
        if self.party.is_stuck(stall):
            unfinished = bytes(self.party.incoming.partial)
            if (fault := await self.party.explain_stall(stall, unfinished, hint)) is not None:
                raise fault

    async def run(self, case: Case, stage: Stage) -> None:
        stage.interaction.begin()
        party = self.party = await stage.start_solver()
        self._stir()
        try:
            while not (party.has_ended or self.is_over):
                await self._wait(stage)
                await party.advance()
                if party.has_ended and not party.failure and (rest := party.incoming.last_line()):
                    party.incoming.lines.append(rest)
                await self._hear_lines()
            if party.failure is not None:
                raise party.failure
            self.conclude()
        except Fault as fault:
            stage.interaction.fail_here(fault)

    def _stir(self) -> None:
        """Start the count of idle time afresh, since the solver has shown a sign of life."""
        self._idle, self._cpu_time = 0.0, self.party.cpu_time

    async def _hear_lines(self) -> None:
        interaction, incoming = self.party.interaction, self.party.incoming
        while incoming.lines:
            if (line := incoming.lines.popleft()).strip():
                interaction.overheard(line, self.party.run)
                interaction.close_exchange()
                self.hear(line.decode("utf-8", "backslashreplace").strip())
                self._stir()
        incoming.check()
        await interaction.show()

    async def _wait(self, stage: Stage) -> None:
        party, monitor, interaction = self.party, stage.monitor, stage.interaction
        is_active = await monitor.wait()
        stall = Stall.NO if is_active else party.stall()
        self._idle += monitor.waited
        if party.cpu_time - self._cpu_time > _GLANCE / 2:
            self._stir()
        is_charged = True
        # It may have written just before it blocked, so the pipe is looked at after the probe.
        if not (is_active or monitor.catch_up()) and (
            stall >= Stall.LIKELY or self._idle > _GLANCE
        ):
            interaction.release_stderr()
            await interaction.show()
            if party.incoming.partial.strip():
                await self.rule_idle(stall)
            else:
                is_charged = await self.take_turn(stall)
        if is_charged:
            party.charge(monitor.waited)
            interaction.clock.charge_waiting()
        else:
            interaction.clock.charge_judge()

    def files(self) -> list[Path]:
        return []

    def secrets(self) -> list[Path]:
        return []

    def identity(self) -> object:
        return None
