"""Starts a Python script by forking an interpreter that is already up. Linux only."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
from contextlib import suppress

from .interface import Launch, Usage
from .linux import Child
from .stack import InheritedStack

_ZYGOTE = os.path.join(os.path.dirname(__file__), "zygote.py")
# Forks share the interpreter's hash seed, so it is replaced now and then.
_MAX_FORKS = 200
_PATIENCE = 30


class WarmPython:
    """Serves one run at a time of `launch`, whose command is an interpreter and a script."""

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self._forks = 0
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._control.settimeout(_PATIENCE)
        interpreter, *script = launch.argv
        try:
            # Pipes, so that it buffers its streams as it would for a real run.
            with theirs, InheritedStack(launch.stack):
                self._zygote = subprocess.Popen(
                    [interpreter, _ZYGOTE, str(theirs.fileno()), *script],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=launch.folder,
                    env=launch.environment,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
        except BaseException:
            self._control.close()
            raise

    def is_spent(self) -> bool:
        return self._forks >= _MAX_FORKS or self._zygote.poll() is not None

    def start(self) -> Child:
        """Raises ConnectionError if the interpreter has gone."""
        self._forks += 1
        return _Fork(self.launch, self._control)

    def close(self) -> None:
        self._control.close()
        with self._zygote:
            self._zygote.kill()


class _Fork(Child):
    def __init__(self, launch: Launch, control: socket.socket) -> None:
        self._control = control
        super().__init__(launch, self._ask_for_fork)

    def _ask_for_fork(self, ends: list[int]) -> int:
        socket.send_fds(self._control, [b"fork"], ends)
        answer = self._control.recv(64)
        if not answer:
            raise ConnectionError("the warm interpreter has ended")
        return int(answer)

    def _collect(self) -> tuple[int, Usage]:
        with suppress(OSError):
            self._control.send(b"reap")
            if answer := self._control.recv(128):
                status, cpu, memory = answer.split()
                return os.waitstatus_to_exitcode(int(status)), Usage(float(cpu), int(memory) / 1024)
        return -signal.SIGKILL, Usage()  # the script killed its parent
