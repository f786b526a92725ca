"""Reads Linux's /proc. Whatever has gone, or is unreadable, reads as empty."""

from __future__ import annotations

import os

from .._rules.errors import is_shortage
from .system import Thread

_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")


def read(path: str, size: int = 1 << 13, whole: bool = False) -> bytes:
    """Return the contents of a file of /proc, or nothing if it cannot be read."""
    try:
        descriptor = os.open("/proc/" + path, os.O_RDONLY)
        try:
            data = os.read(descriptor, size)
            while whole and data and (more := os.read(descriptor, size)):
                data += more
            return data
        finally:
            os.close(descriptor)
    except OSError as error:
        if is_shortage(error):
            raise
        return b""


def link(path: str) -> str:
    """Return the target of a link in /proc."""
    try:
        return os.readlink("/proc/" + path)
    except OSError:
        return ""


def threads(pid: int) -> list[int]:
    """List the ids of a process's threads, in rising order."""
    try:
        return sorted(map(int, os.listdir(f"/proc/{pid}/task")))
    except OSError:
        return []


def children(pid: int, thread: int = 0) -> list[int]:
    """List the children of one thread, by default the first."""
    return list(map(int, read(f"{pid}/task/{thread or pid}/children", whole=True).split()))


def descendants(pid: int) -> dict[int, list[int]]:
    """List what descends from a process with one thread, eldest first, each with its threads."""
    found = {}
    pending = children(pid)
    for member in pending:
        found[member] = threads(member)
        for thread in found[member]:
            pending += children(member, thread)
    return found


def stat(path: int | str) -> list[bytes]:
    """Return the fields after the name, so field 3 of proc(5) comes first."""
    return read(f"{path}/stat").rpartition(b")")[2].split()


def cpu_time(pid: int, own: bool = True) -> float:
    """Add up the CPU time of the children that a process has waited for, and its own."""
    return sum(map(int, stat(pid)[11 if own else 13 : 15])) / _TICKS_A_SECOND


def after(key: bytes, text: bytes, base: int = 10) -> int:
    """Return the number that follows `key`, or 0."""
    rest = text.partition(key)[2]
    return int(rest.split(None, 1)[0], base) if rest else 0


def number(path: str, key: bytes) -> int:
    """Return the number that follows `key` in a file of /proc, or 0."""
    return after(key, read(path))


def memory(pid: int, key: bytes = b"VmHWM:") -> float | None:
    """Return one of a process's sizes in MiB, by default its peak."""
    return number(f"{pid}/status", key) / 1024 or None


def schedule(pid: int, thread: int) -> Thread:
    """Return a thread's totals of time on a core, time spent waiting for one, and turns on one."""
    cpu, starved, turns = read(f"{pid}/task/{thread}/schedstat").split() or (0, 0, 0)
    return Thread(thread, int(cpu) / 1e9, int(starved) / 1e9, int(turns))
