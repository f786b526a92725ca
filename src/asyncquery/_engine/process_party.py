"""A solver program, from its build to the end of each of its runs."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from .._core.errors import Fault, UsageError, Verdict
from .._core.limits import MIB
from .._core.shortcut import Shortcut
from .._programs.build import build, build_identity, files_of
from .._programs.launching import Built, start
from .._programs.program import Program
from .._programs.warming import note_run
from .._system.interface import Stall
from .idleness import diagnose
from .in_step import answer_in_step
from .stage import Entrant, Party, Stage, Start, Starter

MAX_UNREAD = 64 * MIB


class Unrunnable(UsageError):
    """One solver cannot be built or started here. Among many, that costs only its own verdict."""


@dataclass
class ProgramEntrant(Entrant):
    program: Program
    name: str = ""

    async def prepare(self, stage: Stage) -> Starter:
        if self.program.sandbox and self.program not in stage.host.built:
            from .._programs.sandbox import check_available

            check_available()  # its refusal is for every solver
        try:
            built = await build(self.program, stage.host)
        except UsageError as error:
            raise Unrunnable(str(error)) from None
        await note_run(built, stage.host)
        stage.interaction.warn(built.warning)

        async def start_one(how: Start) -> Party:
            return ProcessParty(built, how, stage)

        return start_one

    def afresh(self) -> Entrant:
        return replace(self, program=replace(self.program, warm_start=False))

    def files(self) -> list[Path]:
        return files_of(self.program)

    def identity(self) -> object:
        return build_identity(self.program)


class ProcessParty(Party):
    """A running solver program, in a scratch folder of its own."""

    def __init__(self, built: Built, how: Start, stage: Stage) -> None:
        super().__init__(stage.interaction)
        if built.readable is not None and stage.secret is not None:
            from .._programs.sandbox import check_hidden

            check_hidden(stage.secret, built.readable)
        with ExitStack() as stack:
            workspace = stack.enter_context(stage.host.workspace(built))
            built.copy_data_to(workspace.folder)
            if how.files is not None:
                shutil.copytree(how.files, workspace.folder, dirs_exist_ok=True)
            feed, limits = self.incoming.feed, stage.limits
            try:
                child = start(built, workspace, stage.watch, feed, limits, how.arguments)
            except UsageError as error:
                raise Unrunnable(str(error)) from None
            self.child = stack.enter_context(child)
            self._resources: ExitStack | None = stack.pop_all()

    def redirect(self, on_output: Callable[[bytes], None]) -> None:
        self.child.on_output = on_output

    def give(self, data: bytes) -> None:
        self.child.give(data)

    def unread(self) -> int:
        return len(self.child.backlog)

    def throttle(self, paused: bool) -> None:
        self.child.throttle(paused)

    def charge(self, seconds: float) -> None:
        self.child.waited += seconds

    def stall(self) -> Stall:
        return self.child.stall()

    def is_stuck(self, stall: Stall) -> bool:
        return self.child.is_stuck(stall)

    async def explain_stall(self, stall: Stall, unfinished: bytes, hint: str) -> Fault:
        return await diagnose(self.child, stall, unfinished, hint)

    async def advance(self) -> bool:
        if not self.has_ended and self.child.ended:
            self.has_ended, self.failure = True, self.child.fault()
            return True
        return False

    async def receive(self, shortcut: Shortcut | None) -> bytes | None:
        host, clock = self.child.watch.host, self.interaction.clock
        if self.incoming.lines and clock.mark > host.next_break:  # a long batch needs no waiting
            await host.take_break()
            clock.charge_waiting()
        return await super().receive(shortcut)

    async def flush(self) -> None:
        self.child.give(self.take_outgoing())
        if self.unread() > MAX_UNREAD:
            why = f"the solver left over {MAX_UNREAD // MIB} MiB of replies unread"
            raise Fault(Verdict.OLE, why)

    async def hang_up(self) -> None:
        # Its stderr so far may explain a fault. What it says of our farewell would come by chance.
        self.child.watch.catch_up()
        self.child.give(self.take_outgoing())
        self.child.end_input()

    async def listen(self, shortcut: Shortcut | None) -> bool:
        child, watch = self.child, self.child.watch
        if child.ended:
            if (fault := child.fault()) is not None:
                raise fault
            return False
        if shortcut and shortcut.room() > 0 and child.can_go_in_step and not self.incoming.partial:
            is_active = answer_in_step(child, shortcut, self.interaction)
        else:
            is_active = await watch.wait()
            child.waited += watch.waited
            self.interaction.clock.charge_waiting()
        # It may have written just before it blocked, so the pipe is looked at after the probe.
        if not is_active and child.is_stuck(stall := child.stall()) and not watch.catch_up():
            raise await self.explain_stall(stall, bytes(self.incoming.partial), "")
        return True

    async def close(self, error: BaseException | None = None) -> None:
        if self._resources is not None:
            with self._resources:
                self._resources = None
                if self.interaction.fault is not None:
                    self.child.review()
            child = self.child
            self.interaction.add_usage(child.cpu_time, child.memory, child.error_text())
