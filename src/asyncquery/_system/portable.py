"""Child processes anywhere: psutil for measurements, and threads for the pipes.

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
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from errno import EAGAIN
from typing import IO, Any

import anyio.to_thread
import psutil

from .._core.limits import MIB
from .interface import OWNER, Launch, Placement, Poller, Process, Reader, Stall, Usage
from .stack import InheritedStack

_CHUNK = 1 << 16


class Portable:
    can_fork = has_recent_glibc = False

    def start(self, launch: Launch, dedicated: bool) -> Process:
        return Child(launch)

    def poller(self) -> Poller:
        return Selector()

    def placement(self) -> Placement | None:
        return None

    def restart_with_trimmable_heap(self) -> None:
        pass

    def trim_heap(self) -> None:
        pass

    def starved(self) -> float:
        return 0.0


class Child:
    ends_with_its_peak = False

    def __init__(self, launch: Launch) -> None:
        environment = {os.fsdecode(k): os.fsdecode(v) for k, v in launch.environment.items()}
        self._mark = environment[OWNER]
        self._started = time.time()
        self._used = Usage()
        self._threads: list[threading.Thread] = []
        with ExitStack() as undo:
            pairs = [[undo.enter_context(end) for end in socket.socketpair()] for _ in range(4)]
            with InheritedStack(launch.stack):
                self._child = subprocess.Popen(
                    launch.argv,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=launch.folder,
                    env=environment,
                    bufsize=0,
                    start_new_session=True,
                )
            undo.enter_context(self._child)
            undo.callback(self._child.kill)
            self.pid = self._child.pid
            self._in_thread(_into_pipe, pairs[0][1], self._child.stdin)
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
                self._used = self._used._replace(cpu=used.ru_utime + used.ru_stime)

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
                return [child, *child.children(recursive=True)]
        return []

    def usage(self) -> Usage:
        cpu = memory = 0.0
        for member in self._family():
            with suppress(psutil.Error):
                cpu += sum(member.cpu_times()[:4])
                memory += member.memory_info().rss / MIB
        return Usage(cpu, memory or None)

    def own_memory(self) -> float | None:
        return self.usage().memory

    def stall(self, inputs: Sequence[int]) -> Stall:
        return Stall.UNKNOWN

    def reader(self) -> Reader | None:
        return None

    def reap(self) -> tuple[int, Usage]:
        doomed = self._family()
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        for other in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                is_new = other.create_time() >= self._started - 2  # some clocks count in seconds
                if is_new and other.environ().get(OWNER, "").startswith(self._mark):
                    doomed.append(other)
        for member in doomed:
            with suppress(psutil.Error):
                member.kill()
        self._threads[-1].join()
        return self._child.returncode, self._used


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
        return [(key.fd, events) for key, events in self._selector.select(timeout)]

    async def wait(self, timeout: float) -> list[tuple[int, int]]:
        return await anyio.to_thread.run_sync(self.poll, timeout)

    def close(self) -> None:
        self._selector.close()
