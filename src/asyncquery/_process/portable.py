"""Implements `System` anywhere, with psutil for measurements and threads for the pipes.

Windows can poll only sockets, so a thread joins each of the child's pipes to a socket pair.
"""

from __future__ import annotations

import os
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from errno import EAGAIN
from functools import lru_cache
from typing import IO, Any

import psutil

from .._rules.limits import MIB
from .._rules.solver_run import Stall
from .concurrency import off_loop
from .scratch import Growth
from .system import Forker, Launch, Poller, Process, Reader, Thread, Usage

_CHUNK = 1 << 16
# Each program gets this variable, which marks even the descendants that leave its process group.
# Nested owners extend the value.
_OWNER = "ASYNCQUERY_OWNER"
_STARTING = threading.Lock()
_OWN_GROUP = 0  # on Windows, so that Ctrl-C reaches only us
if sys.platform == "win32":
    _OWN_GROUP = subprocess.CREATE_NEW_PROCESS_GROUP
# Windows ends a crash with one of these statuses, where other systems send a signal.
_WINDOWS_CRASHES = {
    0xC0000005: -signal.SIGSEGV,  # access violation
    0xC00000FD: -signal.SIGSEGV,  # stack overflow
    0xC0000094: -signal.SIGFPE,  # integer division by zero
    0xC0000095: -signal.SIGFPE,  # integer overflow
    0xC000001D: -signal.SIGILL,
    0xC0000409: -signal.SIGABRT,  # fail fast, as `abort` does
}


class Portable:
    """The `System` that needs nothing of Linux. It has no zygotes, and cannot see a stall."""

    can_fork = can_join = has_recent_glibc = False

    def __init__(self, warning: str) -> None:
        self.warning = warning
        if sys.platform == "win32":
            import msvcrt

            # Children inherit this. Without it a crash opens a dialog, and so runs out of time.
            msvcrt.SetErrorMode(msvcrt.SEM_FAILCRITICALERRORS | msvcrt.SEM_NOGPFAULTERRORBOX)

    def prepare(self, count: int = 1) -> None:
        pass

    def start(self, launch: Launch) -> Process:
        return PortableChild(launch)

    def start_zygote(self, launch: Launch, claims_core: bool) -> Forker:
        raise ConnectionError("there are no zygotes on the portable route")

    def close(self) -> None:
        pass

    def poller(self) -> Poller:
        return Selector()

    def restart_with_trimmable_heap(self) -> None:
        pass

    def trim_heap(self) -> None:
        pass


@contextmanager
def _stack_limit(size: int | None) -> Iterator[None]:
    """Raise our own limit while a child starts, since the limit at exec lays out its memory."""
    with _STARTING, ExitStack() as undo:
        if size is not None and sys.platform != "win32":
            import resource

            _, hard = before = resource.getrlimit(resource.RLIMIT_STACK)
            size = size if hard == resource.RLIM_INFINITY else min(size, hard)
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_STACK, (size, hard))
                undo.callback(resource.setrlimit, resource.RLIMIT_STACK, before)
        yield


class PortableChild:
    """A `Process` that `subprocess` starts and psutil samples."""

    reports_exact_peak = False

    def __init__(self, launch: Launch) -> None:
        environment = {os.fsdecode(k): os.fsdecode(v) for k, v in launch.environment.items()}
        self._mark = environment[_OWNER] = os.environ.get(_OWNER, "") + os.urandom(6).hex()
        self._started = time.time()
        self._growth = Growth(launch.scratch)
        self._used, self._final_cpu = Usage(), 0.0
        self._known: dict[psutil.Process, float] = {}  # every process ever seen, with its CPU time
        self._sampled = self._advanced = time.perf_counter()
        self._threads: list[threading.Thread] = []
        with ExitStack() as undo:
            pairs = [[undo.enter_context(end) for end in socket.socketpair()] for _ in range(4)]
            reading = nullcontext() if launch.stdin is None else open(launch.stdin, "rb")  # noqa: SIM115
            with reading as file, _stack_limit(launch.stack):
                self._child = subprocess.Popen(
                    launch.argv,
                    stdin=file or subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=launch.folder,
                    env=environment,
                    bufsize=0,
                    start_new_session=True,
                    creationflags=_OWN_GROUP,
                )
            undo.enter_context(self._child)
            undo.callback(self._child.kill)
            self.pid = self._child.pid
            if launch.stdin is None:
                self._in_thread(_into_pipe, pairs[0][1], self._child.stdin)
            else:
                pairs[0][1].close()
            self._in_thread(_out_of_pipe, self._child.stdout, pairs[1][1])
            self._in_thread(_out_of_pipe, self._child.stderr, pairs[2][1])
            self._in_thread(self._await_exit, pairs[3][1])
            undo.pop_all()
        self._sockets = {ours.fileno(): ours for ours, _ in pairs}
        for ours in self._sockets.values():
            ours.setblocking(False)
        self.stdin, self.stdout, self.stderr, self.exit = self._sockets

    def _in_thread(self, work: Callable[..., None], *arguments: Any) -> None:
        thread = threading.Thread(target=work, args=arguments, daemon=True)
        try:
            thread.start()
        except RuntimeError:
            raise OSError(EAGAIN, "cannot start a thread") from None
        self._threads.append(thread)

    def _await_exit(self, bell: socket.socket) -> None:
        with bell:
            if sys.platform == "win32":
                self._child.wait()
                return
            with suppress(ChildProcessError):
                _, status, used = os.wait4(self.pid, 0)
                self._child.returncode = os.waitstatus_to_exitcode(status)
                self._final_cpu = used.ru_utime + used.ru_stime

    def read(self, descriptor: int, size: int, /) -> bytes:
        try:
            return self._sockets[descriptor].recv(size)
        except ConnectionError:
            return b""

    def write(self, descriptor: int, data: bytes | memoryview, /) -> int:
        return self._sockets[descriptor].send(data)

    def close(self, descriptor: int, /) -> None:
        self._sockets.pop(descriptor).close()

    def _family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            if self._child.returncode is None:
                child = psutil.Process(self.pid)
                for member in (child, *child.children(recursive=True)):
                    self._known.setdefault(member, 0.0)
        return [member for member in self._known if member.is_running()]

    def confirm_start(self) -> None:
        pass

    def usage(self) -> Usage:
        cpu = memory = 0.0
        tasks, is_runnable, before = 0, False, self._used
        for member in self._family():
            with suppress(psutil.Error), member.oneshot():
                times = member.cpu_times()
                self._known[member] = times.user + times.system
                cpu += sum(times[:4])
                memory += member.memory_info().rss / MIB
                tasks += member.num_threads()
                is_runnable |= _is_runnable(member)
        cpu, now = max(cpu, before.cpu, sum(self._known.values())), time.perf_counter()
        if cpu > before.cpu:
            self._advanced = now
        starved = before.starved
        # Elsewhere than on Linux a sleeping process looks runnable too, so more is asked there.
        if is_runnable and (psutil.LINUX or (now < self._advanced + 1 and _is_machine_full())):
            starved = max(0.0, starved + now - self._sampled - (cpu - before.cpu))
        self._sampled = now
        memory, tasks = max(memory, before.memory or 0), max(tasks, before.tasks)
        self._used = Usage(cpu, memory or None, starved, self._growth.measure() / MIB, tasks)
        return self._used

    def active_threads(self) -> list[Thread]:
        return []  # so it is never held

    def hold(self, threads: Sequence[int], core: int) -> None:
        pass

    def free(self) -> None:
        pass

    def own_memory(self) -> float | None:
        return self.usage().memory

    def stall(self, inputs: Sequence[int]) -> Stall:
        return Stall.UNKNOWN

    def reader(self) -> Reader | None:
        return None

    def kill(self) -> None:
        doomed = self._family()
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        for member in doomed:
            with suppress(psutil.Error):
                member.kill()

    def reap(self) -> tuple[int, Usage]:
        for other in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                is_new = other.create_time() >= self._started - 2  # some clocks count in seconds
                if is_new and other.environ().get(_OWNER, "").startswith(self._mark):
                    self._known.setdefault(other, 0.0)
        used = self.usage()
        self.kill()
        self._threads[-1].join()
        status = _WINDOWS_CRASHES.get(self._child.returncode, self._child.returncode)
        return status, used._replace(cpu=max(used.cpu, self._final_cpu))


def _is_runnable(process: psutil.Process) -> bool:
    """Tell whether any thread is. On Linux, a process's status is only that of its first."""
    members = [psutil.Process(x.id) for x in process.threads()] if psutil.LINUX else [process]
    return any(member.status() == psutil.STATUS_RUNNING for member in members)


@lru_cache(1)
def _load(tenth_of_a_second: int) -> float:
    return psutil.cpu_percent()


def _is_machine_full() -> bool:
    return _load(int(time.perf_counter() * 10)) > 90


def _into_pipe(source: socket.socket, pipe: IO[bytes]) -> None:
    with suppress(OSError), source, pipe:
        while data := source.recv(_CHUNK):
            while data:
                data = data[pipe.write(data) :]


def _out_of_pipe(pipe: IO[bytes], sink: socket.socket) -> None:
    with suppress(OSError), sink, pipe:
        while data := pipe.read(_CHUNK):
            sink.sendall(data)


class Selector:
    """A `Poller` that is built on `selectors`, and waits in a thread."""

    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()

    def add(self, descriptor: int, for_writing: bool = False) -> None:
        event = selectors.EVENT_WRITE if for_writing else selectors.EVENT_READ
        self._selector.register(descriptor, event)

    def remove(self, descriptor: int) -> None:
        self._selector.unregister(descriptor)

    def poll(self, timeout: float, most: int = 0, /) -> list[tuple[int, int]]:
        if not self._selector.get_map():  # Windows refuses to select on nothing
            time.sleep(timeout)
            return []
        return [(key.fd, events) for key, events in self._selector.select(timeout)][: most or None]

    async def wait(self, timeout: float) -> list[tuple[int, int]]:
        return await off_loop(lambda: self.poll(timeout), waits=True)

    def close(self) -> None:
        self._selector.close()
