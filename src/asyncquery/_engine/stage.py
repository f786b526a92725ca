"""Defines the three roles of an interaction, and the stage on which they meet.

An `Entrant` is a solver that can be started, a `Party` is one run of it, and a `Judge` starts as
many as it needs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from .._core.case import Case
from .._core.errors import Abort, Fault, UsageError
from .._core.interaction import Interaction, Observer
from .._core.limits import SettledLimits
from .._core.party import Party
from .._core.report import Report
from .._programs.admission import admission
from .._programs.fifos import FifoChannel
from .._programs.host import Host
from .._programs.running import Monitor
from .deadline import Deadline


class Unrunnable(UsageError):
    """One solver cannot be built or started here. Among many, that costs only its own verdict."""


class Undecided(Exception):
    """A dialogue that nobody saw has gone in a way that only the relay can judge."""


class Start(NamedTuple):
    """What a judge may ask of a run of a solver program."""

    arguments: Sequence[str] = ()
    files: Path | None = None  # a folder whose contents go where it runs
    counts_stderr: bool = False  # toward its output limit
    fifos: FifoChannel | None = None  # on which it talks, in place of stdin and stdout
    is_joined: bool = False  # directly to its judge, so the system must count what it writes
    stdio: tuple[int, int] | None = None  # the pipes that join it


Starter = Callable[[Start], Party]


class Entrant:
    """A solver of any kind, in the form in which the engine starts it."""

    name = ""
    is_caller = False  # it is the caller, who may leave it waiting for as long as it likes
    is_a_file = False  # of a coroutine, which another process can load by its path
    can_hang_us = False  # it runs in our process, and is not known to be harmless

    @property
    def can_be_joined(self) -> bool:
        """Whether it can talk to a judge program without the relay."""
        return False

    async def prepare(self, stage: Stage) -> Starter:
        """Get ready to be started. Raises Fault for a compile error."""
        raise NotImplementedError

    def takes_fifos(self) -> bool:
        """Guess whether it expects the paths of two FIFOs as its arguments."""
        return False

    def afresh(self) -> Entrant:
        """Return the same solver, with nothing kept warm from earlier cases."""
        return self

    def files(self) -> list[Path]:
        """List the user's files that it is made of."""
        return []

    def identity(self) -> object:
        """Describe what else can change how it behaves."""
        return None


class Judge(Protocol):
    """A judge of any kind."""

    async def run(self, case: Case, stage: Stage) -> None:
        """Hold the dialogue, and give the interaction its score or its fault. May raise Fault."""

    def files(self) -> list[Path]:
        """List the user's files that it is made of."""

    def secrets(self) -> list[Path]:
        """List the files and folders that a sandbox must hide from the solver."""

    def identity(self) -> object:
        """Describe what else can change its rulings."""


class Stage:
    """What the judge and the parties of one interaction share."""

    def __init__(
        self, limits: SettledLimits, host: Host, observe: Observer | None = None, often: bool = True
    ) -> None:
        self.often = often  # many more cases will follow, so a costlier build pays
        self.interaction = Interaction(observe)
        self.limits = limits
        self.host = host
        self.secrets: list[Path] = []  # of this case, which a sandbox must not show
        self.generated: bytes | None = None  # the case, if a generator program made it
        self._parties: list[Party] = []
        self.is_admitted = False

    @cached_property
    def monitor(self) -> Monitor:
        return Monitor(self.host)

    async def admit(self) -> None:
        """Wait in the loop's queue before any program is started."""
        if not (self.host.dedicated or self.is_admitted or self.entrant.is_caller):
            self.is_admitted = True
            await admission().enter(self.monitor)

    async def spawn(self, start: Start = Start()) -> Party:  # noqa: B008
        """Start one more run of the solver. The stage ends it, unless the judge does."""
        self._parties.append(party := self._starter(start))
        await party.start()
        return party

    async def interact(self, judge: Judge, entrant: Entrant, case: Case) -> Report:
        """Judge one case, which has been resolved already."""
        interaction, self.judge, self.entrant = self.interaction, judge, entrant
        self.deadline = Deadline(interaction, self.limits)
        with self.deadline:
            error = None
            try:
                self._starter = await entrant.prepare(self)
                await judge.run(case, self)
            except (Fault, Abort) as fault:
                interaction.fail(fault)
            except BaseException as raised:
                error = raised
            # Not in the handler, or the solver's clean-up would run with this as its context.
            await self._close(error)
        interaction.close_exchange()
        interaction.release_stderr()
        if interaction.unseen:
            try:
                await interaction.show()
            except Abort as abort:
                raise abort.error from None
        return interaction.report(case, self.generated)

    async def _close(self, error: BaseException | None) -> None:
        """End every run and free what the stage holds, and then raise the error, if any is left."""
        while self._parties:
            try:
                await self._parties.pop().close(error)
            except Fault as fault:  # what cancelled us was the solver's own doing
                self.interaction.fail_here(fault)
                error = None
            except BaseException as raised:
                error = raised
        if self.is_admitted:
            admission().leave(self.monitor)
        if "monitor" in vars(self):
            self.monitor.close()
        vars(self).pop("_starter", None)  # a cycle would keep the case in memory
        if error is not None:
            raise error
