"""Defines what the rest of the package may ask of an operating system."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from .._rules.solver_run import Stall

ZYGOTE = b"ASYNCQUERY_ZYGOTE"  # the variable that gives a zygote its control socket


@dataclass(slots=True)
class Launch:
    """How to start a program."""

    argv: Sequence[str]
    folder: str | None
    environment: dict[bytes, bytes]
    cpu: float | None = None  # a backstop, for when we are stopped and the child is not
    stack: int | None = None  # bytes
    file_size: int | None = None  # bytes, for any one file
    scratch: Sequence[str] = ()  # folders that it writes in; with none, `written` is not counted
    wrappers: int = 0  # processes that stand between us and the program, as a sandbox's do
    # Its stdin and stdout, if those are not to be our pipes. A zygote serves whichever they are.
    stdio: tuple[int, int] | None = field(default=None, compare=False)
    stdin: Path | None = field(default=None, compare=False)  # a file, and no pipe
    # It talks to its judge unseen, so its writes are counted. See `Process.confirm_start` too.
    is_joined: bool = field(default=False, compare=False)


class Usage(NamedTuple):
    """What a program has used so far, over all of its processes."""

    cpu: float = 0.0
    memory: float | None = None  # peak, in MiB
    starved: float = 0.0  # seconds spent ready to run, with no core to run on
    written: float = 0.0  # to files, in MiB
    tasks: int = 0  # the most processes and threads seen at once
    bytes_written: int = 0  # to all descriptors; known only at the end, with `Launch.is_joined`


class Thread(NamedTuple):
    """What one thread of a program has done in some stretch of time."""

    tid: int
    cpu: float = 0.0
    starved: float = 0.0
    turns: int = 0  # how often it was given a core


class Reader(NamedTuple):
    """A process that is blocked on a program's input."""

    buffer: int  # the address that it reads into, or 0 if it polls
    interpreter: str  # such as "python3" or "java"; empty if it is machine code
    interrupt: Callable[[], None]  # sends it SIGINT
    copy_memory: Callable[[], bytes]  # what the program has written to; empty if it is too large


class Process(Protocol):
    """A child and its descendants. The four descriptors never block, and can be polled."""

    pid: int
    stdin: int
    stdout: int
    stderr: int
    exit: int  # readable once the child has ended
    reports_exact_peak: bool  # `reap` gives the peak memory, however small it is

    def read(self, descriptor: int, size: int, /) -> bytes: ...

    def write(self, descriptor: int, data: bytes | memoryview, /) -> int: ...

    def close(self, descriptor: int, /) -> None: ...

    def confirm_start(self) -> None:
        """Wait until it has started, or raise OSError. This comes first for one that is joined.

        Those are not waited for when they are launched, so that many can start side by side.
        """

    def usage(self) -> Usage:
        """Measure what the program has used so far."""

    def active_threads(self) -> list[Thread]:
        """List the threads that have run since the last call, but for its runtime's own."""

    def hold(self, threads: Sequence[int], core: int) -> None:
        """Keep just these threads on a core, each until it starts a thread or a child."""

    def free(self) -> None:
        """Give the threads that are held all of their cores again."""

    def own_memory(self) -> float | None:
        """Return the first process's peak alone, which is quicker to read than `usage`."""

    def stall(self, inputs: Sequence[int]) -> Stall:
        """Tell whether it waits to read one of these pipes, given as descriptors of ours."""

    def kill(self) -> None:
        """Start to kill it. Once `exit` is readable, `reap` has nothing to wait for."""

    def reader(self) -> Reader | None:
        """Find the process that is blocked on `stdin`, which must still be open."""

    def reap(self) -> tuple[int, Usage]:
        """Kill all that is left, and return the exit status: negative for a signal."""


class Poller(Protocol):
    """Waits for any of a set of descriptors, as epoll does."""

    def add(self, descriptor: int, for_writing: bool = False) -> None: ...

    def remove(self, descriptor: int) -> None: ...

    def poll(self, timeout: float, most: int = ..., /) -> list[tuple[int, int]]:
        """Block until some descriptors are ready. The first of each pair is the descriptor."""

    async def wait(self, timeout: float) -> list[tuple[int, int]]:
        """Do as `poll` does, while the event loop does other work."""

    def close(self) -> None: ...


class Forker(Protocol):
    """A zygote: a program that is up, has run none of its own code, and forks for each run."""

    is_up: bool

    def start(self, launch: Launch) -> Process:
        """Fork a run. Raises ConnectionError or TimeoutError if the zygote has gone or hangs."""

    def stop(self) -> object:
        """Kill the zygote, and all that it started."""


class System(Protocol):
    """One route to the operating system: how programs are started, and their pipes polled."""

    can_fork: bool
    can_join: bool  # it heeds `Launch.stdio` and `is_joined`
    has_recent_glibc: bool  # before 2.34, threads crash in a static program
    warning: str  # for the user, if this route is a fallback

    def prepare(self, count: int = 1) -> None:
        """Get ready in the background for so many programs to start. It is only for speed."""

    def start(self, launch: Launch) -> Process:
        """Start a program. Any thread may call this."""

    def start_zygote(self, launch: Launch, claims_core: bool) -> Forker:
        """Start a program as a zygote, where `can_fork` allows it."""

    def close(self) -> None:
        """Let go of what was kept for later starts."""

    def poller(self) -> Poller:
        """Make a poller for the descriptors of this system's processes."""

    def restart_with_trimmable_heap(self) -> None:
        """Run our own command again in this process, if that lets `trim_heap` do more."""

    def trim_heap(self) -> None:
        """Hand freed memory back to the system."""
