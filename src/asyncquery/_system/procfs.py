"""Readings from Linux's /proc. Whatever has gone, or is unreadable, reads as empty."""

from __future__ import annotations

import os

from .._core.errors import is_shortage

_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")


def read(path: str, size: int = 1 << 13) -> bytes:
    try:
        descriptor = os.open("/proc/" + path, os.O_RDONLY)
        try:
            return os.read(descriptor, size)
        finally:
            os.close(descriptor)
    except OSError as error:
        if is_shortage(error):
            raise
        return b""


def link(path: str) -> str:
    try:
        return os.readlink("/proc/" + path)
    except OSError:
        return ""


def threads(pid: int) -> list[int]:
    try:
        return sorted(map(int, os.listdir(f"/proc/{pid}/task")))
    except OSError:
        return []


def family(pid: int) -> dict[int, list[int]]:
    """A process and its descendants, each with its threads."""
    found = {}
    pending = [pid]
    for member in pending:
        found[member] = threads(member)
        for thread in found[member]:
            pending += map(int, read(f"{member}/task/{thread}/children").split())
    return found


def stat(path: int | str) -> list[bytes]:
    """The fields after the name, so field 3 of proc(5) comes first."""
    return read(f"{path}/stat").rpartition(b")")[2].split()


def cpu_time(pid: int) -> float:
    """Its own, and that of the children that it has waited for."""
    return sum(map(int, stat(pid)[11:15])) / _TICKS_A_SECOND


def memory(pid: int, key: bytes = b"VmHWM:") -> float | None:
    _, found, rest = read(f"{pid}/status").partition(key)
    return int(rest.split(None, 1)[0]) / 1024 if found else None


def schedule(path: int | str) -> tuple[float, int]:
    """A thread's seconds spent waiting for a core, and how many turns it has had on one."""
    fields = read(f"{path}/schedstat").split()
    return (int(fields[1]) / 1e9, int(fields[2])) if fields else (0.0, 0)


def newer_than(pid: int) -> list[int]:
    """The processes that may have been started since this one."""
    newest = int((read("loadavg").split() or [b"0"])[-1])
    if 0 <= newest - pid <= 32:
        return list(range(pid + 1, newest + 1))
    alive = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [other for other in alive if other > pid or newest < pid]  # numbers wrap around


def idle_time() -> dict[int, float]:
    lines = [line.split() for line in read("stat", 1 << 17).splitlines()[1:]]
    return {
        int(fields[0][3:]): int(fields[4]) / _TICKS_A_SECOND
        for fields in lines
        if len(fields) > 4 and fields[0].startswith(b"cpu")
    }
