"""Runs a program on Linux, afresh or as a fork of a zygote, and measures it through /proc.

The event loops' own subprocess support would not do. It reaps the child, losing its CPU time, and
uvloop hands it sockets, on which opening /dev/stdin fails.
"""

from __future__ import annotations

import os
import select
import signal
import socket
import struct
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from .._rules.limits import MIB
from .._rules.solver_run import Stall
from . import procfs, stall
from .parents import PATIENCE, Ending, Reaper
from .placement import Claim, OnOurCore
from .reaper import ENDED, call_libc
from .scratch import Growth
from .system import ZYGOTE, Launch, Process, Reader, Thread, Usage

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
_SOFTWARE, _TASK_CLOCK = 1, 1
_INHERIT, _EXCLUDE_KERNEL, _EXCLUDE_HYPERVISOR = 1 << 1, 1 << 5, 1 << 6
_CLOEXEC = 8

# The kernel counts bytes written to disks by whole pages or more, and metadata with them.
_DISK_SLACK = 4 * MIB
_STIRRING = 0.05  # of the busiest thread's CPU time


class CpuCounter:
    """Counts for a process, and for all that it starts from now on, where the kernel allows it."""

    def __init__(self, pid: int, so_far: float) -> None:
        self._so_far = so_far
        # Ordinary users must ask to exclude the kernel, though this clock counts its time anyway.
        flags = _INHERIT | _EXCLUDE_KERNEL | _EXCLUDE_HYPERVISOR
        event = struct.pack("IIQ24xQ16x", _SOFTWARE, 64, _TASK_CLOCK, flags)
        call = _PERF_EVENT_OPEN.get(os.uname().machine) if sys.maxsize > 1 << 32 else None
        self._descriptor = call_libc("syscall", call, event, pid, -1, -1, _CLOEXEC) if call else -1

    @property
    def is_counting(self) -> bool:
        return self._descriptor >= 0

    def read(self) -> float:
        """Return the CPU seconds so far, including those from before the count began."""
        nanoseconds = os.read(self._descriptor, 8) if self.is_counting else b""
        return self._so_far + int.from_bytes(nanoseconds, sys.byteorder) / 1e9

    def close(self) -> None:
        if self.is_counting:
            os.close(self._descriptor)
            self._descriptor = -1


class Child:
    """A program that is started afresh. It borrows its parent from `idle`, if one is there."""

    reports_exact_peak = False  # one under the reaper's own, about 6 MiB, cannot be told from that
    read = staticmethod(os.read)
    write = staticmethod(os.write)

    def __init__(self, launch: Launch, idle: list[Reaper], extra: Sequence[int] = ()) -> None:
        self._launch, self._idle = launch, idle
        self._growth = Growth(launch.scratch)
        self._schedules: dict[int, Thread] = {}  # of every thread ever seen
        self._threads: dict[int, Thread] = {}  # their totals at the last look
        self._held: Sequence[int] = ()
        self._seen = Usage()
        self._counter: CpuCounter | None = None
        ours: list[int] = []
        theirs: list[int] = []
        try:
            for number in range(3):
                reading, writing = os.pipe()
                ours.append(reading if number else writing)
                theirs.append(writing if number else reading)
                os.set_blocking(ours[-1], False)
            self.stdin, self.stdout, self.stderr = ours
            if launch.stdin is not None:
                with open(launch.stdin, "rb") as file:
                    os.dup2(file.fileno(), theirs[0], inheritable=False)
            self.pid, self.exit = self._spawn([*(launch.stdio or theirs[:2]), theirs[2], *extra])
            ours = []
        finally:
            for descriptor in ours + theirs:
                os.close(descriptor)

    def _spawn(self, ends: list[int]) -> tuple[int, int]:
        try:
            self.reaper = self._idle.pop()
        except IndexError:
            self.reaper = Reaper()
        try:
            self._writes_before = self._reaped_writes()
            self.reaper.spawn(self._launch, ends)
            pid = 0 if self._launch.is_joined else self.reaper.started()  # see `confirm_start`
            return pid, self.reaper.control.fileno()
        except BaseException:
            self.reaper.close()
            raise

    def confirm_start(self) -> None:
        try:
            self.pid = self.pid or self.reaper.started()
        except BaseException:
            self.reaper.dismiss()
            raise

    def _reaped_writes(self) -> int:
        """Count the bytes written by all the programs that its parents have reaped."""
        parents = self.parents() if self._launch.is_joined else []
        return sum(procfs.number(f"{pid}/io", b"wchar:") for pid in parents)

    def parents(self) -> list[int]:
        """List the processes that reap the program and its orphans."""
        return [self.reaper.pid]

    def close(self, descriptor: int, /) -> None:
        if descriptor != self.exit:  # which is the parent's socket, and serves again
            os.close(descriptor)

    def family(self) -> dict[int, list[int]]:
        """List the program's processes, orphans included, each with its threads."""
        # What wraps a program has one child each, so the wrappers come first.
        return dict(list(self.reaper.descendants().items())[self._launch.wrappers :])

    def usage(self) -> Usage:
        cpu = self.reaper.reaped_cpu()
        family = self.family()
        if self._launch.wrappers:  # process 1 of a sandbox reaps the orphans there
            cpu += sum(procfs.cpu_time(pid, own=False) for pid in procfs.children(self.pid))
        cpu += sum(map(procfs.cpu_time, family))
        for pid, threads in family.items():
            for thread in threads:
                if (schedule := procfs.schedule(pid, thread)).turns:
                    self._schedules[thread] = schedule
        # The time of a child that no one waits for is lost when it ends, so keep the samples too.
        cpu = max(cpu, sum(each.cpu for each in self._schedules.values()))
        peaks = []
        for pid in family:
            status = procfs.read(f"{pid}/status")
            peaks.append(procfs.after(b"VmHWM:", status))
            ignored = procfs.after(b"SigIgn:", status, base=16)
            if self._counter is None and ignored >> signal.SIGCHLD - 1 & 1 and self._launch.cpu:
                self._counter = CpuCounter(pid, cpu)
        if len(family) > 1:
            # Forked processes share pages, which a plain sum would count again and again.
            peaks.append(sum(procfs.number(f"{pid}/smaps_rollup", b"Pss:") for pid in family))
        on_disks = sum(procfs.number(f"{pid}/io", b"\nwrite_bytes:") for pid in family)
        return self._note(cpu, max(peaks, default=0), on_disks, sum(map(len, family.values())))

    def _note(self, cpu: float, peak: float, on_disks: float, tasks: int = 0) -> Usage:
        """Merge a new sample into the usage seen so far, and return the result."""
        seen = self._seen
        written = max(self._growth.measure(), on_disks - _DISK_SLACK) if self._launch.scratch else 0
        self._seen = Usage(
            max(seen.cpu, cpu, self._counter.read() if self._counter else 0),
            max(seen.memory or 0, peak / 1024) or None,
            sum(each.starved for each in self._schedules.values()),
            max(seen.written, written / MIB),
            max(seen.tasks, tasks),
        )
        return self._seen

    def active_threads(self) -> list[Thread]:
        active, has_runtime = [], False
        for pid, threads in self.family().items():
            for thread in threads:
                if len(threads) > 1 and stall.is_housekeeper(pid, thread, threads):
                    has_runtime = True
                    continue
                before = self._threads.get(thread, Thread(thread))
                now = self._threads[thread] = procfs.schedule(pid, thread)
                if now.cpu > before.cpu or now.turns > before.turns or not now.turns:
                    cpu, starved = now.cpu - before.cpu, now.starved - before.starved
                    active.append(Thread(thread, cpu, starved, now.turns - before.turns))
        # Go wakes its spare threads now and then, only for them to find nothing to do.
        least = _STIRRING * max(each.cpu for each in active) if has_runtime and active else 0
        return [each for each in active if each.cpu >= least]

    def hold(self, threads: Sequence[int], core: int) -> None:
        if not set(self._held) <= set(threads):
            self.free()
        self._held = threads
        for thread in threads:
            self.reaper.hold(thread, core)

    def free(self) -> None:
        if self._held:
            self._held = ()
            self.reaper.free()

    def own_memory(self) -> float | None:
        pids = self.family() if self._launch.wrappers else [self.pid]
        return max(filter(None, map(procfs.memory, pids)), default=None)

    def stall(self, inputs: Sequence[int]) -> Stall:
        return stall.probe(self.family, inputs)

    def reader(self) -> Reader | None:
        return stall.find_reader(self.family(), self.stdin)

    def has_ended(self) -> bool:
        """Tell, without waiting, whether its parent has reported its end."""
        poll = select.poll()
        poll.register(self.exit, select.POLLIN)
        return bool(poll.poll(0))

    def kill(self) -> None:
        if self._launch.wrappers:  # killing a sandbox loses the counts of all that is in it
            with suppress(OSError):
                self.usage()
        self.reaper.kill()

    def reap(self) -> tuple[int, Usage]:
        with suppress(OSError):
            self.confirm_start()
        if not self.has_ended():
            self.kill()
        own, orphans = self.collect()
        peak, blocks = max(own.peak, orphans.peak), own.blocks + orphans.blocks
        used = self._note(own.cpu + orphans.cpu, peak, blocks * 512)
        if self._counter:
            self._counter.close()
        if self._launch.is_joined:
            used = used._replace(bytes_written=self._reaped_writes() - self._writes_before)
        return os.waitstatus_to_exitcode(int(own.status)), used

    def collect(self) -> tuple[Ending, Ending]:
        """Wait for its end, and return what it used and what its orphans used."""
        try:
            endings = self.reaper.collect()
        except ConnectionError:  # the program has killed it
            with suppress(OSError):
                if self.pid:  # or else it never started
                    os.killpg(self.pid, signal.SIGKILL)
            return Ending(), Ending()
        self._idle.append(self.reaper)
        return endings


class Warm:
    """A zygote, which serves one run at a time.

    It is itself an ordinary child of a reaper, which therefore gets the orphans of its forks.
    With `claims_core` it forks on our own core, since waking another costs more than a small case.
    Each fork takes back every core before any of the program runs.
    """

    def __init__(self, zygote: Launch, idle: list[Reaper], claims_core: bool) -> None:
        self.control, theirs = socket.socketpair()
        self.control.settimeout(PATIENCE)
        environment = zygote.environment | {ZYGOTE: b"3"}
        launch = replace(zygote, environment=environment, scratch=(), stdio=None, is_joined=False)
        try:
            with theirs:
                self.zygote = Child(launch, idle, [theirs.fileno()])
        except BaseException:
            self.control.close()
            raise
        self.is_up = True
        self.claim = Claim.join() if claims_core else None
        self._alone = self._sign_of_orphans()

    def _sign_of_orphans(self) -> tuple[list[int], list[bytes]]:
        """Read the reaper's living children, and the page faults of its dead ones."""
        pid = self.zygote.reaper.pid
        return procfs.children(pid), procfs.stat(pid)[8:9]

    def has_had_orphans(self) -> bool:
        """Tell whether any run has left a process behind, be it alive or dead."""
        with suppress(OSError):
            return self._sign_of_orphans() != self._alone
        return True

    def start(self, launch: Launch) -> Process:
        return _Fork(launch, self)

    def stop(self) -> Ending:
        """Kill the zygote and all that came of it, and return what the orphans used."""
        if not self.is_up:
            return Ending()
        self.is_up = False
        if self.claim is not None:
            self.claim.leave()
        self.zygote.kill()
        orphans = self.zygote.collect()[1]
        for descriptor in (self.zygote.stdin, self.zygote.stdout, self.zygote.stderr):
            os.close(descriptor)
        self.control.close()
        return orphans


class _Fork(Child):
    """One run that a zygote has forked."""

    reports_exact_peak = True

    def __init__(self, launch: Launch, warm: Warm) -> None:
        self._warm, self.reaper = warm, warm.zygote.reaper
        super().__init__(launch, [])

    def _spawn(self, ends: list[int]) -> tuple[int, int]:
        control, self._writes_before = self._warm.control, self._reaped_writes()
        core = self._warm.claim.core if self._warm.claim else -1
        with OnOurCore():
            socket.send_fds(control, [struct.pack("i", core)], ends)
            answer = control.recv(4)
        if not answer:
            raise ConnectionError("the zygote has ended")
        return int.from_bytes(answer, sys.byteorder), control.fileno()

    def parents(self) -> list[int]:
        return [self.reaper.pid, *([self._warm.zygote.pid] if self._warm.is_up else [])]

    def family(self) -> dict[int, list[int]]:
        family = super().family()
        family.pop(self._warm.zygote.pid, None)
        return family

    def kill(self) -> None:
        if not self.has_ended():  # or else its id is free for another process
            with suppress(OSError):
                os.kill(self.pid, signal.SIGKILL)

    def collect(self) -> tuple[Ending, Ending]:
        try:
            own = Ending._make(ENDED.unpack(self._warm.control.recv(ENDED.size)))
        except (OSError, struct.error):  # the program has killed its parent
            return Ending(), self._warm.stop()
        return own, self._warm.stop() if self._warm.has_had_orphans() else Ending()
