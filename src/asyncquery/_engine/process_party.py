"""A solver program, from its build to the end of each of its runs."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from .._core.errors import Fault, UsageError, Verdict
from .._core.limits import MIB
from .._core.shortcut import Shortcut
from .._programs.build import build, build_identity, files_of
from .._programs.host import Workspace
from .._programs.launching import Built, start
from .._programs.limited import Limited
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
        host = stage.host
        if self.program.sandbox and self.program not in host.built:
            from .._programs.sandbox import check_available

            await host.run_blocking(check_available)  # its refusal is for every solver
        try:
            built = await build(self.program, host, stage.often)
        except UsageError as error:
            raise Unrunnable(str(error)) from None
        await note_run(built, host)
        stage.interaction.warn(built.warning)
        stage.interaction.warn(host.system.warning)
        return lambda how: ProcessParty(built, how, stage)

    def afresh(self) -> Entrant:
        return replace(self, program=replace(self.program, warm_start=False))

    def files(self) -> list[Path]:
        return files_of(self.program)

    def identity(self) -> object:
        return build_identity(self.program)


class ProcessParty(Party):
    """A running solver program, in a scratch folder of its own."""

    child: Limited

    def __init__(self, built: Built, how: Start, stage: Stage) -> None:
        super().__init__(stage.interaction)
        self._built = built
        self._how = how
        self._stage = stage
        self._workspace: Workspace | None = stage.host.workspace(built)
        self._is_running = False

    async def start(self) -> None:
        await self._stage.host.run_blocking(self._launch)

    def _launch(self) -> None:
        built, how, stage, workspace = self._built, self._how, self._stage, self._workspace
        assert workspace is not None
        built.copy_data_to(workspace.folder)
        if how.files is not None:
            shutil.copytree(how.files, workspace.folder, dirs_exist_ok=True)
        hidden = []
        if built.readable is not None:
            if (built, "secrets") not in stage.host.built:
                stage.host.built[built, "secrets"] = stage.judge.secrets()
            hidden = [*stage.secrets, *stage.host.built[built, "secrets"]]
        limits, feed = stage.limits.stretched(built.stretch), self.incoming.feed
        try:
            self.child = start(
                built, workspace, stage.watch, feed, limits, how.arguments, hidden=hidden
            )
        except UsageError as error:
            raise Unrunnable(str(error)) from None
        self.child.own_files, self._is_running = built.own_files, True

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
        workspace, self._workspace = self._workspace, None
        if workspace is None:
            return
        async with workspace:
            if self._is_running:
                with self.child as child:
                    await child.stop()
                self.interaction.add_usage(child.cpu_time, child.memory, child.error_text())
