"""Runs a solver program, from its build to the end of each of its runs."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakKeyDictionary

from .._build.build import build, build_identity, files_of
from .._build.program import Program, with_recipe
from .._build.warming import note_run
from .._process.concurrency import off_loop
from .._process.host import Host
from .._process.launching import Built, Start, spawn
from .._process.monitor import Channel
from .._process.running import Role, RunningProgram
from .._rules.errors import Fault, UsageError, Verdict
from .._rules.limits import MIB
from .._rules.shortcut import Shortcut
from .._rules.solver_run import SolverRun, Stall
from .._rules.textfiles import read_bytes
from .judging import CaseContext, SolverSpec, Starter, Unrunnable
from .pump import answer_in_step
from .stall_advice import diagnose

MAX_UNREAD = 64 * MIB
_SECOND_ARGUMENT = re.compile(rb"\b(argv\s*\[2]|args\s*\[1])")
# Each sandboxed program, and the same with the judge's files hidden from it.
_confined: WeakKeyDictionary[Host, dict[Program, Program]] = WeakKeyDictionary()


@dataclass
class ProgramSpec(SolverSpec):
    """A solver that is built if need be, and runs as a process of its own."""

    program: Program
    name: str = ""

    @property
    def can_be_joined(self) -> bool:
        return not self.program.sandbox  # which would hide from us how much it has written

    async def prepare(self, context: CaseContext) -> Starter:
        host, program = context.host, self.program
        if program.sandbox:
            confined = _confined.setdefault(host, {})
            if program not in confined:
                from .._process.sandbox import check_available

                await off_loop(check_available)  # its refusal is for every solver
                hidden = tuple(await off_loop(context.judge.secrets))
                confined[program] = with_recipe(program, hidden=hidden)
            program = confined[program]
        try:
            built = await build(program, host, context.host.runs_often)
        except UsageError as error:
            raise Unrunnable(str(error)) from None
        await note_run(built, host)
        context.interaction.warn(built.warning)
        context.interaction.warn(host.system.warning)
        await context.admit()
        secrets = program._recipe.hidden

        def start(how: Start) -> SolverRun:
            return ProgramRun(built, how._replace(hidden=[*context.secrets, *secrets]), context)

        return start

    def takes_fifos(self) -> bool:
        given = [Path(each) for each in self.program.grader]
        files = [x for each in given for x in (each.iterdir() if each.is_dir() else [each])]
        # A header such as testlib.h uses arguments that the stub may never be given.
        stubs = [each for each in files if each.is_file() and each.suffix not in (".h", ".hpp")]
        return any(_SECOND_ARGUMENT.search(read_bytes(stub)) for stub in stubs)

    def afresh(self) -> SolverSpec:
        return replace(self, program=replace(self.program, warm_start=False))

    def files(self) -> list[Path]:
        return files_of(self.program)

    def identity(self) -> object:
        return build_identity(self.program)


class ProgramRun(SolverRun):
    """A running solver program, in a scratch folder of its own."""

    child: RunningProgram
    runs_by_itself = True

    def __init__(self, built: Built, how: Start, context: CaseContext) -> None:
        super().__init__(context.interaction)
        self._built = built
        self._how = how
        self._context = context
        self._is_running = False

    async def start(self) -> None:
        built, how, context = self._built, self._how, self._context
        limits, feed = context.limits.stretched(built.stretch), self.incoming.feed
        try:
            child = self.child = await spawn(built, Role.SOLVER, limits, context.monitor, feed, how)
        except UsageError as error:
            raise Unrunnable(str(error)) from None
        child.on_stderr, self._is_running = self.interaction.printed, True
        if child.own_workspace is not None and not built.folder:
            self.folder = Path(child.own_workspace.folder)
        self.channel: Channel = how.fifos or child
        if how.fifos:
            child.end_input()

    def redirect(self, on_output: Callable[[bytes], None]) -> None:
        if self.channel is self.child:
            self.child.on_output = on_output
        else:
            self.child.on_output = self.interaction.printed
            self.channel.on_output = lambda data: on_output(self.child.within_limit(data))

    def give(self, data: bytes) -> None:
        self.channel.give(data)

    def unread(self) -> int:
        return len(self.channel.backlog)

    def throttle(self, paused: bool) -> None:
        self.channel.throttle(paused)

    def charge(self, seconds: float) -> None:
        self.child.account.charge(seconds)

    def stall(self) -> Stall:
        return self.child.stall([self.channel])

    def is_stuck(self, stall: Stall) -> bool:
        return self.child.is_stuck(stall)

    async def explain_stall(self, stall: Stall, unfinished: bytes, hint: str) -> Fault:
        if self._how.fifos:  # the experiments of a diagnosis need its stdin
            why = "the solver waits for input, as does the judge; flush after each message"
            return Fault(Verdict.ILE, f"{why}, and check that it does not read out of turn{hint}")
        fault = await diagnose(self.child, stall, unfinished, hint)
        return Fault(fault.verdict, fault.message)

    async def advance(self) -> bool:
        self.cpu_time = self.child.cpu_time
        if self.child.ended:
            self.channel.stop_expecting()
        if (
            self.has_ended
            or not self.child.ended
            or (self._how.fifos and self.channel.gives_output)
        ):
            return False
        self.has_ended, self.failure = True, self._fault()
        return True

    def _fault(self) -> Fault | None:
        """Say how it failed, if it did. The interaction has its stderr already."""
        fault = self.child.fault()
        return fault and Fault(fault.verdict, fault.message)

    async def receive(self, shortcut: Shortcut | None) -> bytes | None:
        host, clock = self.child.monitor.host, self.interaction.clock
        if self.incoming.lines and clock.mark > host.slice.ends:  # a long batch needs no waiting
            await host.slice.yield_now()
            clock.charge_waiting()
        return await super().receive(shortcut)

    async def flush(self) -> None:
        self.child.give(self.take_outgoing())
        if self.unread() > MAX_UNREAD:
            why = f"the solver left over {MAX_UNREAD // MIB} MiB of replies unread"
            raise Fault(Verdict.OLE, why)

    async def hang_up(self) -> None:
        # Its stderr so far may explain a fault. What it says of our farewell would come by chance.
        self.child.monitor.catch_up()
        self.channel.give(self.take_outgoing())
        self.channel.end_input()

    async def listen(self, shortcut: Shortcut | None) -> bool:
        child, monitor = self.child, self.child.monitor
        if child.ended:
            if (fault := self._fault()) is not None:
                raise fault
            return False
        if shortcut and shortcut.room() > 0 and child.can_go_in_step and not self.incoming.partial:
            is_active = answer_in_step(child, shortcut, self.interaction)
        else:
            is_active = await monitor.wait()
            self.interaction.clock.charge_waiting()
        child.account.charge(monitor.waited)
        if not is_active:
            self.interaction.release_stderr()
        if self.interaction.unseen:
            await self.interaction.show()
        # It may have written just before it blocked, so the pipe is looked at after the probe.
        if not is_active and child.is_stuck(stall := child.stall()) and not monitor.catch_up():
            raise await self.explain_stall(stall, bytes(self.incoming.partial), "")
        return True

    async def close(self, error: BaseException | None = None) -> None:
        if not self._is_running:
            return
        child, self._is_running = self.child, False
        await child.close()
        child.account.measure(child.cpu_time, child.used.starved)
        self.interaction.add_usage(child.account, child.memory)
        if child.finding and child.finding not in str(self.interaction.fault):
            self.interaction.warn(f"a sanitizer found {child.finding}")
