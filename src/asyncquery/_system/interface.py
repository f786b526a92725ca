"""What the rest of the package may ask of an operating system."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

# Every process that we start carries this variable, and so do its descendants, even those that
# leave its process group. Nested owners extend the value.
OWNER = "ASYNCQUERY_OWNER"
ZYGOTE = b"ASYNCQUERY_ZYGOTE"  # the variable that gives a zygote its control socket


@dataclass(slots=True)
class Launch:
    argv: Sequence[str]
    folder: str | None
    environment: dict[bytes, bytes]
    cpu: float | None = None  # a backstop, for when we are killed before the child is
    stack: int | None = None  # bytes


class Usage(NamedTuple):
    cpu: float = 0.0
    memory: float | None = None  # peak, in MiB
    starved: float = 0.0  # seconds spent ready to run, with no core to run on


class Stall(enum.IntEnum):
    """Whether a program can do nothing until it gets more input."""

    NO = enum.auto()
    UNKNOWN = enum.auto()
    LIKELY = enum.auto()
    CERTAIN = enum.auto()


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
    ends_with_its_peak: bool  # `reap` gives the peak memory, however small it is

    def read(self, descriptor: int, size: int, /) -> bytes: ...

    def write(self, descriptor: int, data: bytes | memoryview, /) -> int: ...

    def close(self, descriptor: int, /) -> None: ...

    def usage(self) -> Usage: ...

    def own_memory(self) -> float | None:
        """The child's peak alone, which is quicker to read than `usage`."""

    def stall(self, inputs: Sequence[int]) -> Stall:
        """Whether it waits to read one of these pipes, given as descriptors of ours."""

    def reader(self) -> Reader | None:
        """Find the process that is blocked on `stdin`, which must still be open."""

    def reap(self) -> tuple[int, Usage]:
        """Kill all that is left, and return the exit status: negative for a signal."""


class Poller(Protocol):
    def add(self, descriptor: int, for_writing: bool = False) -> None: ...

    def remove(self, descriptor: int) -> None: ...

    def poll(self, timeout: float, most: int = ..., /) -> list[tuple[int, int]]:
        """Block until some descriptors are ready. The first of each pair is the descriptor."""

    async def wait(self, timeout: float) -> list[tuple[int, int]]:
        """The same, while the event loop does other work."""

    def close(self) -> None: ...


class Placement(Protocol):
    """Keeps a conversation on one core. Only for a process that is ours alone."""

    def review(self, processes: Sequence[Process], round_trips: int) -> None:
        """Called every few milliseconds while these processes talk."""

    def finish(self, round_trips: int) -> None: ...

    def release(self) -> None: ...


class System(Protocol):
    can_fork: bool
    has_recent_glibc: bool  # before 2.34, threads crash in a static program

    def start(self, launch: Launch, dedicated: bool) -> Process:
        """`dedicated` says that no other thread minds a brief change of folder."""

    def poller(self) -> Poller: ...

    def placement(self) -> Placement | None: ...

    def restart_with_trimmable_heap(self) -> None:
        """Run our own command again in this process, if that lets `trim_heap` do more."""

    def trim_heap(self) -> None:
        """Hand freed memory back to the system."""

    def starved(self) -> float:
        """How long the calling thread has waited for a core, in all."""
