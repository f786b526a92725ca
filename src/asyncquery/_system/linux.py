"""Child processes on Linux: plain pipes, a pidfd, epoll and /proc.

The event loops' own subprocess support would not do. It reaps the child, losing its CPU time, and
uvloop hands it sockets, on which opening /dev/stdin fails.
"""

from __future__ import annotations

import os
import resource
import select
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

import anyio

from .._core.errors import is_shortage
from . import procfs, stall
from .interface import OWNER, Launch, Placement, Poller, Process, Reader, Stall, Usage
from .placement import SharedCore
from .stack import InheritedStack

_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_MAX_SWEEPS = 100

Spawn = Callable[[list[int]], int]  # from the child's three descriptors to its process id


@cache
def is_usable() -> bool:
    try:
        os.close(os.pidfd_open(os.getpid()))
    except (AttributeError, OSError) as error:
        if is_shortage(error):
            raise
        return False
    return os.path.exists("/proc/thread-self/children")


class Linux:
    can_fork = True

    def __init__(self) -> None:
        self.has_recent_glibc = False
        with suppress(OSError, ValueError):
            version = (os.confstr("CS_GNU_LIBC_VERSION") or "").split()[-1].split(".")
            self.has_recent_glibc = tuple(map(int, version[:2])) >= (2, 34)

    def start(self, launch: Launch, dedicated: bool) -> Process:
        return Child(launch, lambda ends: (_spawn if dedicated else _popen)(launch, ends))

    def poller(self) -> Poller:
        return Epoll()

    def placement(self) -> Placement | None:
        return SharedCore() if len(os.sched_getaffinity(0)) > 1 else None

    def restart_with_trimmable_heap(self) -> None:
        # Python's own allocator keeps a whole megabyte for the sake of one live object.
        if self.has_recent_glibc and "PYTHONMALLOC" not in os.environ:
            with suppress(OSError):
                os.execve(sys.executable, sys.orig_argv, {**os.environ, "PYTHONMALLOC": "malloc"})

    def trim_heap(self) -> None:
        with suppress(ImportError, OSError, AttributeError):  # only glibc has it
            import ctypes

            ctypes.CDLL(None).malloc_trim(0)

    def starved(self) -> float:
        return procfs.schedule("thread-self")[0]


def _popen(launch: Launch, ends: list[int]) -> int:
    with InheritedStack(launch.stack):
        child = subprocess.Popen(
            launch.argv,
            stdin=ends[0],
            stdout=ends[1],
            stderr=ends[2],
            cwd=launch.folder,
            env=launch.environment,
            start_new_session=True,
        )
    child.returncode = 0  # we reap it ourselves
    return child.pid


def _spawn(launch: Launch, ends: list[int]) -> int:
    """A fifth quicker than Popen, but it can set the child's folder only by changing ours."""
    home = os.open(".", os.O_PATH)
    try:
        if launch.folder:
            os.chdir(launch.folder)
        with InheritedStack(launch.stack):
            return os.posix_spawnp(
                launch.argv[0],
                list(launch.argv),
                launch.environment,
                file_actions=[(os.POSIX_SPAWN_DUP2, end, to) for to, end in enumerate(ends)],
                setsid=True,
                setsigdef=_IGNORED_BY_PYTHON,
            )
    finally:
        os.fchdir(home)
        os.close(home)


class Child:
    ends_with_its_peak = False
    read = staticmethod(os.read)
    write = staticmethod(os.write)
    close = staticmethod(os.close)

    def __init__(self, launch: Launch, spawn: Spawn) -> None:
        self._mark = OWNER.encode() + b"=" + launch.environment[OWNER.encode()]
        self._starved: dict[int, float] = {}
        self.pid = 0
        ours: list[int] = []
        theirs: list[int] = []
        try:
            for number in range(3):
                reading, writing = os.pipe()
                ours.append(reading if number else writing)
                theirs.append(writing if number else reading)
                os.set_blocking(ours[-1], False)
            self.stdin, self.stdout, self.stderr = ours
            self.pid = spawn(theirs)
            while theirs:
                os.close(theirs.pop())
            self.exit = self._watch_exit()
        except BaseException:
            for descriptor in ours + theirs:
                os.close(descriptor)
            if self.pid:
                self.reap()
            raise
        with suppress(OSError, ValueError):
            resource.prlimit(self.pid, resource.RLIMIT_CORE, (0, 0))
            if launch.cpu is not None:
                resource.prlimit(self.pid, resource.RLIMIT_CPU, (int(launch.cpu) + 3,) * 2)

    def _watch_exit(self) -> int:
        return os.pidfd_open(self.pid)

    def usage(self) -> Usage:
        family = procfs.family(self.pid)
        for pid, threads in family.items():
            for thread in threads:
                waited = procfs.schedule(f"{pid}/task/{thread}")[0]
                self._starved[thread] = waited or self._starved.get(thread, 0.0)
        peaks = [procfs.memory(pid) or 0.0 for pid in family]
        if len(family) > 1:
            # Forked processes share pages, which a plain sum would count again and again.
            shares = [procfs.read(f"{pid}/smaps_rollup").partition(b"Pss:")[2] for pid in family]
            peaks.append(sum(int(share.split(None, 1)[0]) for share in shares if share) / 1024)
        cpu = sum(map(procfs.cpu_time, family))
        return Usage(cpu, max(peaks) or None, sum(self._starved.values()))

    def own_memory(self) -> float | None:
        return procfs.memory(self.pid)

    def family(self) -> dict[int, list[int]]:
        return procfs.family(self.pid)

    def stall(self, inputs: Sequence[int]) -> Stall:
        return stall.probe(self.family, inputs)

    def reader(self) -> Reader | None:
        return stall.find_reader(self.family(), self.stdin)

    def reap(self) -> tuple[int, Usage]:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        ending = self._collect()
        with suppress(OSError):  # out of descriptors: the group, at least, is gone
            self._sweep()
        return ending

    def _collect(self) -> tuple[int, Usage]:
        _, status, used = os.wait4(self.pid, 0)
        # The kernel counts our own peak as the child's, so only a larger figure says anything.
        is_own = used.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + 1024
        memory = used.ru_maxrss / 1024 if is_own else None
        return os.waitstatus_to_exitcode(status), Usage(used.ru_utime + used.ru_stime, memory)

    def _sweep(self) -> None:
        """Kill the descendants that left the process group, until they stop multiplying."""
        for _ in range(_MAX_SWEEPS):
            strays = [pid for pid in procfs.newer_than(self.pid) if self._owns(pid)]
            if not strays:
                return
            for pid in strays:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL)
            select.select([], [], [], 0.001)

    def _owns(self, pid: int) -> bool:
        fields = procfs.stat(pid)
        if not fields or fields[0] == b"Z":
            return False
        return int(fields[3]) == self.pid or self._mark in procfs.read(f"{pid}/environ", 1 << 20)


class Epoll:
    def __init__(self) -> None:
        self._epoll = select.epoll()
        self.poll: Callable[..., list[tuple[int, int]]] = self._epoll.poll

    def add(self, descriptor: int, for_writing: bool = False) -> None:
        self._epoll.register(descriptor, select.EPOLLOUT if for_writing else select.EPOLLIN)

    def remove(self, descriptor: int) -> None:
        self._epoll.unregister(descriptor)

    async def wait(self, timeout: float) -> list[tuple[int, int]]:
        with anyio.move_on_after(timeout):
            await anyio.wait_readable(self._epoll.fileno())
        return self.poll(0)

    def close(self) -> None:
        self._epoll.close()
