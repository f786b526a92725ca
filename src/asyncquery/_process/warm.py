"""Starts a program by asking a zygote, zygote.py or zygote.c, to fork. Linux only.

A zygote is itself an ordinary child of a reaper, which therefore gets the orphans of its forks.
"""

from __future__ import annotations

import os
import signal
import socket
import struct
import sys
from contextlib import suppress
from dataclasses import replace

from . import procfs
from .children import Child
from .parents import PATIENCE, Ending, Reaper
from .placement import Claim, OnOurCore
from .reaper import ENDED
from .system import ZYGOTE, Launch, Process


class Warm:
    """A zygote, which serves one run at a time.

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
