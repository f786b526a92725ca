"""Runs one worker process for its pool, and decides whom to blame if it hangs or dies."""

from __future__ import annotations

import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter
from typing import Any, Self

import anyio

from .._core.clock import Timeout, chargeable, overtime
from .._core.errors import Fault, Verdict, is_users
from .._core.limits import SettledLimits
from .._engine.watchdog import BEAT, GAVE_UP, NONE, RUNNING, SOLVER_ENTRY_POINTS
from .._programs.host import Host, remove_tree
from .._programs.limited import describe_status
from .._programs.running import Monitor, RunningProcess
from .._system.interface import Launch, Usage
from .messages import PULSE_BYTES, frame, map_pulse, take_frames

_LOOK_EVERY = 0.1
_GRACE = 0.3  # beyond a limit, for the worker's own watchdog to act first
_FAREWELL_TIME = 0.2
_STACK = 1 << 28  # as deep a recursion as a program is allowed
_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)


class Supervised:
    """Starts a worker process, passes messages to and from it, and kills it if it hangs."""

    def __init__(
        self,
        host: Host,
        packed: bytes,
        limits: SettledLimits,
        home: str | None,
        on_message: Callable[..., None],
        on_print: Callable[[bytes], None] | None,
    ) -> None:
        self._limits = limits
        self._on_message = on_message
        self._buffer = bytearray()
        self._stuck_since: Usage | None = None  # its usage when it was first seen to be stuck
        self._last_beat = NONE
        self._stuck_for = self._looked_at = 0.0
        self._hang: Fault | None = None
        with ExitStack() as stack:
            # Its own scratch folders go in this one, so that none outlives it.
            folder = tempfile.mkdtemp(prefix="asyncquery-")
            stack.callback(remove_tree, folder)
            self._pulse_path = Path(folder, "pulse")
            self._pulse_path.write_bytes(b"\xff" * PULSE_BYTES)
            with self._pulse_path.open("r+b") as file:
                self._pulse = map_pulse(file)
            stack.callback(delattr, self, "_pulse")
            variables = {**os.environ, "TMPDIR": folder}
            environment = {os.fsencode(k): os.fsencode(v) for k, v in variables.items()}
            argv = [sys.executable, "-P", "-m", f"{__package__}.worker", str(self._pulse_path)]
            self._monitor = stack.enter_context(Monitor(host))
            process = host.system.start(Launch(argv, home, environment, stack=_STACK))
            self._child = stack.enter_context(RunningProcess(self._monitor, process, self._receive))
            self._child.on_stderr = on_print or id
            self.send(sys.path, packed)
            self._resources = stack.pop_all()

    def send(self, *message: Any) -> None:
        self._child.give(frame(*message))

    def _receive(self, data: bytes) -> None:
        self._buffer += data
        for message in take_frames(self._buffer):
            self._on_message(*message)

    async def until_it_ends(self) -> tuple[int, Fault]:
        """Wait for its end. Return the case that it was running, or NONE, and that case's fault."""
        child, next_look = self._child, 0.0
        while not child.ended:
            await self._monitor.wait(_LOOK_EVERY)
            if child.status is None and perf_counter() > next_look:
                next_look = perf_counter() + _LOOK_EVERY
                await self._look()
        if self._hang is None and child.status == GAVE_UP:
            self._hang = Fault(Verdict.TLE, "the solver ran out of time, and would not be stopped")
        how = f"the solver's process {describe_status(child.status or 0)}"
        return self._pulse[RUNNING], self._hang or Fault(Verdict.RTE, how, child.error_text())

    @property
    def was_killed_by_another(self) -> bool:
        """Whether a SIGKILL that we did not send ended it, as when memory runs out."""
        return self._hang is None and self._child.status == -getattr(signal, "SIGKILL", 0)

    async def _look(self) -> None:
        """Kill the worker if its pulse has stood still for longer than the limits allow."""
        beat, limits = self._pulse[BEAT], self._limits
        then, self._looked_at = self._looked_at, perf_counter()
        self._stuck_for += chargeable(self._looked_at - then, 2 * _LOOK_EVERY)
        last_beat, self._last_beat = self._last_beat, beat
        if beat != last_beat or self._pulse[RUNNING] == NONE:
            self._stuck_since = None  # measuring a worker is dear, so a healthy one is left alone
            return
        if self._stuck_since is None:
            self._stuck_since, self._stuck_for = self._child.process.usage(), 0.0
            return
        before, used = self._stuck_since, self._child.process.usage()
        wall = self._stuck_for - (used.starved - before.starved) - _GRACE
        cpu = used.cpu - before.cpu - _GRACE
        if not (why := overtime(limits, cpu, wall)):
            return
        is_solver, where = await self._locate()
        # On a crowded machine so much wall time is excused that it alone would hide a hang.
        is_due = is_solver or max(wall, cpu) > limits.judge_time
        if self._pulse[BEAT] != beat or not is_due:
            return
        self._hang = Fault(Verdict.TLE, f"the solver {why}", where)
        if not is_solver:
            self._hang = Fault(Verdict.JE, Timeout.of_judge(limits).message, where)
        self._child.kill()

    async def _locate(self) -> tuple[bool, str]:
        """Tell whether it is stuck in the solver, and where. A signal makes it write its stack."""
        if not hasattr(signal, "SIGUSR1"):
            return True, ""
        start = self._pulse_path.stat().st_size
        os.kill(self._child.process.pid, signal.SIGUSR1)
        await anyio.sleep(_LOOK_EVERY)
        dump = self._pulse_path.read_bytes()[start:].decode("utf-8", "replace")
        frames = _FRAME.findall(dump.rpartition("(most recent call first)")[2])
        ours = {name for file, _, name in frames if not is_users(file)}
        is_solver = not ours or not ours.isdisjoint(code.co_name for code in SOLVER_ENTRY_POINTS)
        where = "".join(f'  File "{f}", line {n}, in {name}\n' for f, n, name in frames[:1])
        return is_solver, where and f"It was stopped here:\n{where}"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        with self._resources, anyio.move_on_after(_FAREWELL_TIME, shield=True):
            self._child.end_input()
            while not self._child.ended:
                await self._monitor.wait(_FAREWELL_TIME / 4)
