"""Starts a program by asking a zygote, zygote.py or zygote.c, to fork. Linux only."""

from __future__ import annotations

import os
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from .interface import ZYGOTE, Launch, Usage
from .linux import Child
from .stack import InheritedStack

# Forks share the zygote's addresses and hash seed, so it is replaced now and then.
_MAX_FORKS = 200
_PATIENCE = 30


class Warm:
    """Serves one run at a time of `launch`."""

    def __init__(self, launch: Launch, as_zygote: Callable[[Launch], Launch]) -> None:
        self.launch = launch
        self._forks = 0
        self._cores = os.sched_getaffinity(0)
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._control.settimeout(_PATIENCE)
        zygote = as_zygote(launch)
        try:
            # Pipes, so that it buffers its streams as it would for a real run.
            with theirs, InheritedStack(launch.stack):
                self._zygote = subprocess.Popen(
                    zygote.argv,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=launch.folder,
                    env=zygote.environment | {ZYGOTE: b"%d" % theirs.fileno()},
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
        except BaseException:
            self._control.close()
            raise

    def is_spent(self) -> bool:
        return self._forks >= _MAX_FORKS

    def start(self) -> Child:
        """Raises ConnectionError or TimeoutError if the zygote has gone or hangs."""
        self._forks += 1
        # A fresh child would inherit the cores that we are on now.
        if (cores := os.sched_getaffinity(0)) != self._cores:
            self._cores = cores
            with suppress(OSError):
                os.sched_setaffinity(self._zygote.pid, cores)
        return _Fork(self.launch, self._control)

    def close(self) -> None:
        self._control.close()
        with self._zygote:
            self._zygote.kill()


class _Fork(Child):
    ends_with_its_peak = True  # its parent is small

    def __init__(self, launch: Launch, control: socket.socket) -> None:
        self._control = control
        super().__init__(launch, self._ask_for_fork)

    def _ask_for_fork(self, ends: list[int]) -> int:
        socket.send_fds(self._control, [b"fork"], ends)
        answer = self._control.recv(64)
        if not answer:
            raise ConnectionError("the zygote has ended")
        return int.from_bytes(answer, sys.byteorder)

    def _collect(self) -> tuple[int, Usage]:
        with suppress(OSError):
            self._control.send(b"reap")
            if answer := self._control.recv(128):
                status, cpu, memory = struct.unpack("3d", answer)
                return os.waitstatus_to_exitcode(int(status)), Usage(cpu, memory / 1024)
        return -signal.SIGKILL, Usage()  # the program killed its parent
