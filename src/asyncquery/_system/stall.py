"""Tells whether a program is waiting for input, from the system call that each thread is in."""

from __future__ import annotations

import enum
import fcntl
import os
import termios
from collections.abc import Callable, Sequence

from . import procfs
from .interface import Stall

# Each call maps to the index of its timeout argument, where it has one.
_CALLS: dict[str, dict[int, tuple[str, int | None]]] = {
    "x86_64": {
        **dict.fromkeys((0, 19), ("read", None)),
        **dict.fromkeys((61, 247, 34, 130), ("wait", None)),
        **dict.fromkeys((232, 281), ("epoll", 3)),
        202: ("futex", 3),
        7: ("poll", 2),
        271: ("select", 2),
        23: ("select", 4),
        270: ("select", 4),
    },
    "aarch64": {
        **dict.fromkeys((63, 65), ("read", None)),
        **dict.fromkeys((260, 95, 133), ("wait", None)),
        22: ("epoll", 3),
        98: ("futex", 3),
        73: ("select", 2),
        72: ("select", 4),
    },
}
_FOREVER = 0xFFFFFFFF  # -1, as a timeout in milliseconds

# Threads of the JVM that wake on timers of their own, and never write a query.
_HOUSEKEEPERS = (
    *(b"VM ", b"C1 ", b"C2 ", b"GC ", b"G1 ", b"Service Thread", b"Monitor Deflati"),
    *(b"Sweeper thread", b"Common-Cleaner", b"Notification Th", b"ArchiveWorker"),
)


class Doing(enum.Enum):
    READING = enum.auto()  # our pipe
    POLLING = enum.auto()  # with no timeout, on descriptors that may include our pipe
    BLOCKED = enum.auto()  # until another of its own threads acts
    HOUSEKEEPING = enum.auto()
    BUSY = enum.auto()  # or asleep: it will go on by itself
    UNKNOWN = enum.auto()


def probe(list_family: Callable[[], dict[int, list[int]]], inputs: Sequence[int]) -> Stall:
    """Tell whether a program's processes all wait for these pipes, given as our descriptors."""
    if fcntl.ioctl(inputs[0], termios.FIONREAD, bytes(4)) != bytes(4):
        return Stall.NO
    pipe = f"pipe:[{os.fstat(inputs[0]).st_ino}]"
    calls = _CALLS.get(os.uname().machine)
    if calls is None:
        return Stall.UNKNOWN
    family = list_family()
    tasks = [(member, thread) for member, threads in family.items() for thread in threads]
    turns = [procfs.schedule(f"{member}/task/{thread}")[1] for member, thread in tasks]
    doing = set()
    for member, thread in tasks:
        activity = _activity(member, thread, pipe, calls)
        if activity is Doing.BUSY and _is_housekeeper(member, thread, family[member]):
            activity = Doing.HOUSEKEEPING
        if activity is Doing.BUSY:
            return Stall.NO
        doing.add(activity)
    if Doing.UNKNOWN in doing:
        return Stall.UNKNOWN
    if not doing & {Doing.READING, Doing.POLLING}:
        return Stall.NO
    if doing & {Doing.HOUSEKEEPING, Doing.POLLING}:
        return Stall.LIKELY
    # The threads were read one after another, so it is proof only if none of them ran meanwhile.
    later = [procfs.schedule(f"{member}/task/{thread}")[1] for member, thread in tasks]
    return Stall.CERTAIN if later == turns and list_family() == family else Stall.NO


def _activity(pid: int, thread: int, pipe: str, calls: dict[int, tuple[str, int | None]]) -> Doing:
    task = f"{pid}/task/{thread}"
    fields = procfs.read(f"{task}/syscall").split()
    state = procfs.stat(task)[:1]
    if state == [b"Z"]:
        return Doing.BLOCKED
    if state != [b"S"] or fields[:1] == [b"running"]:
        return Doing.BUSY
    if len(fields) < 7:
        return Doing.UNKNOWN
    name, timeout_at = calls.get(int(fields[0]), ("", None))
    arguments = [int(field, 16) for field in fields[1:7]]
    if not name:
        return Doing.BUSY
    if timeout_at is not None:
        timeout = arguments[timeout_at]
        if timeout & _FOREVER != _FOREVER if name in ("epoll", "poll") else timeout:
            return Doing.BUSY
    if name == "read":
        source = procfs.link(f"{task}/fd/{arguments[0]}")
        if source == pipe:
            return Doing.READING
        return Doing.BLOCKED if source.startswith("pipe:") else Doing.BUSY
    if name == "epoll":
        watched = procfs.read(f"{task}/fdinfo/{arguments[0]}")
        return Doing.POLLING if b"ino:%x " % int(pipe[6:-1]) in watched else Doing.BLOCKED
    return Doing.POLLING if name in ("poll", "select") else Doing.BLOCKED


def _is_housekeeper(pid: int, thread: int, threads: list[int]) -> bool:
    if thread == pid:
        return False
    if procfs.read(f"{pid}/task/{thread}/comm").startswith(_HOUSEKEEPERS):
        return True
    # The second thread of Node runs the collector's timers, and that of Go is its monitor.
    return thread == threads[1] and (
        procfs.link(f"{pid}/exe").endswith(("/node", "/nodejs"))
        or b"Go\0\0" in procfs.read(f"{pid}/exe")
    )
