"""Joins a judge program to runs of the solver, in the way that its convention names."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

from .._core.errors import Fault, UsageError, Verdict
from .._core.party import Party
from .._core.wire import MAX_RUNS
from .._engine.stage import Stage
from .._programs.fifos import FifoChannel
from .._programs.launching import Start
from .._programs.running import RunningProgram
from .conduit import Conduit

# What a tester starts in place of the solver. It asks us for a run, and copies bytes both ways.
_STAND_IN = """\
#!/bin/sh
run={folder}/$$
mkfifo "$run.in" "$run.out" || exit
for word; do printf '%s\\0' "$word"; done >"$run.arguments"
echo $$ >{folder}/requests.out
exec 3<&0
cat <&3 >"$run.out" 2>/dev/null &
exec cat "$run.in" </dev/null 3<&-
"""


class Wiring:
    """Joins one run of the solver to the judge's own stdin and stdout."""

    def __init__(self, stage: Stage, folder: Path, start: Start) -> None:
        self.paths: list[str] = []  # which the judge is told of
        self.judges_stdio: tuple[int, int] | None = None  # if those are not to be our pipes
        self.parties: list[Party] = []
        self._stage = stage
        self._folder = folder
        self._start = start
        self._resources = ExitStack()

    def open(self) -> None:
        """Make whatever the judge needs before it starts."""

    def wants_run(self) -> bool:
        """Tell whether another run should be started now."""
        return not self.parties

    async def connect(self, judge: RunningProgram) -> Conduit:
        """Start the next run, and join it to the judge."""
        return Conduit(await self._spawn(self._start), judge)

    async def _spawn(self, start: Start) -> Party:
        self.parties.append(await self._stage.start_solver(start))
        return self.parties[-1]

    def _fifos(self, name: str) -> FifoChannel:
        if os.name != "posix":
            raise UsageError("this judge talks through named FIFOs, which Windows does not have")
        paths = self._folder / f"{name}.in", self._folder / f"{name}.out"
        channel = FifoChannel(self._stage.monitor, paths)
        self._resources.callback(channel.close_pipes)
        return channel

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()


class Copies(NamedTuple):
    """The runs of a solver under a CMS manager, which all start together."""

    processes: int
    fifo_io: bool  # each is given the paths of its FIFOs, and does not talk on stdin and stdout

    def announce(self, stage: Stage) -> None:
        """Make the stage ready for so many runs, which share one time limit."""
        stage.interaction.sums_cpu = True
        stage.host.system.prepare(self.processes + 1)
        stage.monitor.expect(self.processes)

    def start(self, start: Start, number: int, fifos: Sequence[str | Path]) -> Start:
        """Give one run its arguments. `fifos` are the one that it reads and the one it writes."""
        index = [str(number)] if self.processes > 1 else []
        paths = map(str, fifos) if self.fifo_io else ()
        return start._replace(arguments=[*paths, *index, *start.arguments])


class FifoWiring(Wiring):
    """Gives a CMS manager two FIFOs for each run of the solver."""

    def __init__(self, stage: Stage, folder: Path, start: Start, copies: Copies) -> None:
        super().__init__(stage, folder, start)
        self._copies = copies

    def open(self) -> None:
        self._channels = [self._fifos(f"manager{n}") for n in range(self._copies.processes)]
        self.paths = [str(path) for each in self._channels for path in each.paths]
        self._copies.announce(self._stage)

    def wants_run(self) -> bool:
        return len(self.parties) < len(self._channels)

    async def connect(self, judge: RunningProgram) -> Conduit:
        channel = self._channels[number := len(self.parties)]
        fifos = self._fifos(f"solver{number}") if self._copies.fifo_io else None
        start = self._copies.start(self._start, number, fifos.paths if fifos else ())
        conduit = Conduit(await self._spawn(start._replace(fifos=fifos)), channel, True)
        if fifos:
            channel.allow_backwards(fifos)
        return conduit


class StandInWiring(Wiring):
    """Gives a tester a command that stands in for the solver, and starts a run for each call."""

    def open(self) -> None:
        script = self._folder / "solver"
        script.write_text(_STAND_IN.format(folder=shlex.quote(str(self._folder))))
        script.chmod(0o700)
        self.paths, self._requests = [str(script)], bytearray()
        self._fifos("requests").on_output = self._requests.extend
        # A writer of our own keeps the requests from ending with the first of them.
        self._resources.callback(os.close, os.open(self._folder / "requests.out", os.O_WRONLY))

    def wants_run(self) -> bool:
        return b"\n" in self._requests

    async def connect(self, judge: RunningProgram) -> Conduit:
        if len(self.parties) >= MAX_RUNS:
            raise Fault(Verdict.JE, f"the tester started the solver over {MAX_RUNS:,} times")
        name = self._requests.partition(b"\n")[0].decode()
        del self._requests[: len(name) + 1]
        words = os.fsdecode((self._folder / f"{name}.arguments").read_bytes()).split("\0")[:-1]
        for party in self.parties:
            if party.has_ended:
                await party.close()
        party = await self._spawn(self._start._replace(arguments=words))
        return Conduit(party, self._fifos(name))
