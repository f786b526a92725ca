"""Keeps a solver and its judge on one core while they only take turns.

Left to itself, Linux gives each of them a core. Every turn then wakes a sleeping core, and the
writer is charged for that, which can multiply a talkative solver's CPU time several times over.

A solver starts with every core. Only the one thread that talks is held, and its reaper frees it
before a new thread or child can inherit the restriction (see `Holder` in `reaper.py`).
"""

from __future__ import annotations

import os
import socket
import threading
from contextlib import suppress
from time import perf_counter, thread_time

from .system import Process, Thread

OPENING_LINES = 1  # that a solver writes before it is first held

_LONGEST_TURN = 250e-6  # CPU seconds; in a longer turn, waking a core costs too little to matter
_FEWEST_TURNS = 8  # between two reviews, for a dialogue to count as brisk
_CROWDED = 0.35  # the share of our core that other programs may take before we leave it
_CLAIM_NAME = "\0asyncquery-core-{}"
_claims: dict[int, Claim] = {}  # by our thread


class Placement:
    """Decides whether one dialogue shares a core, and which."""

    def __init__(self) -> None:
        self._solvers: list[Process] = []
        self._judges: list[Process] = []
        self._claim: Claim | None = None
        self._reviewed = perf_counter(), thread_time()

    @property
    def is_shared(self) -> bool:
        """Whether the dialogue is now held on one core."""
        return self._claim is not None

    def add(self, process: Process, is_judge: bool) -> None:
        """Count a program as one side of the dialogue."""
        (self._judges if is_judge else self._solvers).append(process)

    def remove(self, process: Process) -> None:
        """Forget a program that has ended."""
        for side in (self._solvers, self._judges):
            if process in side:
                side.remove(process)
        if not self._solvers:
            self.release()

    def begin(self) -> None:
        """Share a core on trust once a lone solver has spoken, as most dialogues end unreviewed."""
        if len(self._solvers) == 1 and not self.is_shared:
            self._hold(self._look())
            if self.is_shared:
                os.sched_yield()  # for the reaper to act before our reply wakes the solver

    def review(self) -> None:
        """Share a core or stop sharing it, by what the programs did since the last review."""
        if not self._solvers:
            return
        (began, our_cpu), active = self._reviewed, self._look()
        elapsed, our_cpu = self._reviewed[0] - began, self._reviewed[1] - our_cpu
        threads = [thread for each in active.values() for thread in each]
        cpu, turns = sum(x.cpu for x in threads), sum(x.turns for x in threads)
        lost_to_others = min(elapsed - cpu - our_cpu, sum(x.starved for x in threads))
        is_crowded = self.is_shared and lost_to_others > _CROWDED * elapsed
        if is_crowded or turns < _FEWEST_TURNS or cpu > turns * _LONGEST_TURN:
            self.release()
        else:  # one of several solvers may be only starting
            self._hold({x: own for x, own in active.items() if any(each.turns > 2 for each in own)})

    def release(self) -> None:
        """Give every program all of its cores again."""
        claim, self._claim = self._claim, None
        if claim is not None:
            for process in self._solvers + self._judges:
                process.free()
            claim.leave()

    def _look(self) -> dict[Process, list[Thread]]:
        self._reviewed = perf_counter(), thread_time()
        return {process: process.active_threads() for process in self._solvers + self._judges}

    def _hold(self, active: dict[Process, list[Thread]]) -> None:
        """Put these threads on one core, unless a solver runs several or no core is free."""
        counts = [len(active.get(solver, ())) for solver in self._solvers]
        if max(counts) != 1:
            self.release()
        elif claim := self._claim or Claim.join():
            self._claim = claim
            for process, threads in active.items():
                if threads:
                    process.hold([thread.tid for thread in threads], claim.core)


class Claim:
    """A core that one of our threads has to itself among all of the machine's asyncquery commands.

    The claim is the name of an abstract socket, which the kernel frees however we end. All the
    dialogues of an event loop use the same one, since they take turns on the loop anyway.
    """

    def __init__(self, core: int) -> None:
        self.core = core
        self._thread, self._users = threading.get_ident(), 0
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._socket.bind(_CLAIM_NAME.format(core))
        except OSError:
            self._socket.close()
            raise
        _claims[self._thread] = self

    @classmethod
    def join(cls) -> Claim | None:
        """Use the calling thread's claim, or make one. Return None if no core is free."""
        claim = _claims.get(threading.get_ident())
        for core in () if claim else _cores_to_try():
            with suppress(OSError):
                claim = cls(core)
                break
        if claim is not None:
            claim._users += 1
        return claim

    def leave(self) -> None:
        """Stop using the claim, and give the core up if nobody else does."""
        self._users -= 1
        if not self._users:
            del _claims[self._thread]
            self._socket.close()


class OnOurCore:
    """Keeps the calling thread on the core that it has claimed, if any, during a `with` block.

    We enter it only to wait for a program. So the caller's code and a judge's keep their affinity,
    and so do the threads and children that they start.
    """

    _cores: set[int] | None = None  # to go back to

    def __enter__(self) -> None:
        if claim := _claims.get(threading.get_ident()):
            try:
                if claim.core in (cores := os.sched_getaffinity(0)):
                    self._cores = cores
                    os.sched_setaffinity(0, [claim.core])
            except OSError:  # the core has been taken from us
                self._cores = None
            except BaseException:  # Ctrl-C, which `with` would not follow with an exit
                self.__exit__()
                raise

    def __exit__(self, *exception: object) -> None:
        if self._cores is not None:
            os.sched_setaffinity(0, self._cores)


def _cores_to_try() -> list[int]:
    """List the cores that we may use. The one that the kernel has chosen for us comes first."""
    from .reaper import call_libc

    cores, here = os.sched_getaffinity(0), call_libc("sched_getcpu")
    return sorted(cores, key=lambda core: (core < here, core)) if len(cores) > 1 else []
