"""Starts reapers, the parents of programs on Linux, and speaks to them. See `reaper.py`."""

from __future__ import annotations

import atexit
import errno
import marshal
import os
import resource
import signal
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from typing import NamedTuple

from . import procfs, reaper
from .system import Launch

PATIENCE = 30  # seconds after which a reaper or a zygote has hung


class Ending(NamedTuple):
    """What `wait4` said of a process. The default is for one that killed its parent."""

    status: float = signal.SIGKILL
    cpu: float = 0.0
    peak: float = 0.0  # in KiB, or 0 if it is not known
    blocks: float = 0.0  # of 512 bytes, written to disks


class _ReaperSource:
    """The one process that forks all of our reapers. It starts when the first is needed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket, object] | None = None
        atexit.register(self._stop)

    def fork(self, control: socket.socket) -> None:
        """Have a new reaper forked, which takes its requests from this socket."""
        # Programs inherit these from it, so it is replaced if ours have changed.
        rights = os.getresuid(), os.getresgid(), os.getgroups(), os.sched_getaffinity(0)
        with self._lock:
            if self._running and (
                self._running[0].poll() is not None or self._running[2] != rights
            ):
                self._stop()
            if self._running is None:
                ours, theirs = socket.socketpair()
                with ours, theirs:
                    process = subprocess.Popen(
                        [sys.executable, "-I", "-S", reaper.__file__],
                        stdin=theirs.fileno(),
                        stdout=subprocess.DEVNULL,
                        stderr=subprocess.DEVNULL,
                        cwd="/",
                        start_new_session=True,
                    )
                    self._running = process, socket.socket(fileno=ours.detach()), rights
            socket.send_fds(
                self._running[1], [reaper.ORDER.pack(reaper.START, 0, 0)], [control.fileno()]
            )

    def _stop(self) -> None:
        if self._running:
            (process, requests, _), self._running = self._running, None
            with process, requests:
                process.kill()


_SOURCE = _ReaperSource()


class Reaper:
    """A parent that starts programs afresh, one at a time."""

    def __init__(self) -> None:
        self.pid = 0
        self._spent = 0.0  # the CPU time of its earlier programs
        self.control, theirs = socket.socketpair()
        try:
            with theirs:
                _SOURCE.fork(theirs)
        except BaseException:
            self.close()
            raise
        self.control.settimeout(PATIENCE)

    def spawn(self, launch: Launch, ends: list[int]) -> None:
        """Ask for a program to be started, with `ends` as its first descriptors."""
        limits = {resource.RLIMIT_STACK: launch.stack, resource.RLIMIT_FSIZE: launch.file_size}
        cpu = launch.cpu and int(launch.cpu) + 3
        argv, folder = list(map(os.fsencode, launch.argv)), launch.folder or os.getcwd()
        request = marshal.dumps((argv, folder, launch.environment, cpu, limits))
        with suppress(ConnectionError, TimeoutError):  # `started` will tell
            socket.send_fds(self.control, [reaper.ORDER.pack(reaper.START, len(request), 0)], ends)
            self.control.sendall(request)

    def started(self) -> int:
        """Wait until the program has started, and return its id."""
        try:
            pid, self.pid = reaper.STARTED.unpack(self.control.recv(reaper.STARTED.size))
        except (ConnectionError, TimeoutError, struct.error):
            raise OSError(errno.EAGAIN, "cannot start a parent process for the program") from None
        if pid < 0:
            raise OSError(-pid, os.strerror(-pid))
        return int(pid)

    def descendants(self) -> dict[int, list[int]]:
        """List the program's processes, each with its threads."""
        return procfs.descendants(self.pid)

    def reaped_cpu(self) -> float:
        """Return the CPU time of the program's orphans that have ended."""
        return max(0.0, procfs.cpu_time(self.pid, own=False) - self._spent)

    def kill(self) -> None:
        """Have all of the program's processes killed. `control` is readable once they are gone."""
        self._order(reaper.KILL)

    def hold(self, thread: int, core: int) -> None:
        """Have one of the program's threads kept on a core."""
        self._order(reaper.HOLD, thread, core)

    def free(self) -> None:
        """Have the threads that are held given all of their cores again."""
        self._order(reaper.FREE)

    def _order(self, kind: int, thread: int = 0, core: int = 0) -> None:
        with suppress(OSError):
            self.control.send(reaper.ORDER.pack(kind, thread, core))

    def collect(self) -> tuple[Ending, Ending]:
        """Wait for the program's end, and return what it used and what its orphans used."""
        try:
            answer = self.control.recv(2 * reaper.ENDED.size)
            own, orphans = map(Ending._make, reaper.ENDED.iter_unpack(answer))
        except (OSError, ValueError):
            self.close()
            raise ConnectionError("the reaper has ended") from None
        self._spent += own.cpu + orphans.cpu
        return own, orphans

    def dismiss(self) -> None:
        """Have it end, but keep `control` open, which then reads as if it had been killed."""
        with suppress(OSError):
            self.control.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.control.close()
