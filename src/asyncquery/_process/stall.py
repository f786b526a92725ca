"""Tells whether a program is waiting for input, from the system call that each thread is in."""

from __future__ import annotations

import enum
import fcntl
import os
import re
import signal
import struct
import termios
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from select import POLLIN
from stat import S_ISFIFO

from .._rules.solver_run import Stall
from . import procfs
from .own_thread import OUR_HOUSEKEEPER
from .system import Reader

Family = dict[int, list[int]]  # each process, with its threads
Pipes = dict[tuple[int, int], bool]  # whether each input is empty, by its device and inode

# The calls that can block for good, each with the index of its timeout argument, if it has one.
# Any other is taken to return by itself. An open() sleeps only for the other end of a FIFO.
_CALLS: dict[int, tuple[str, int | None]] | None = {
    "x86_64": {
        **dict.fromkeys((0, 19), ("read", None)),
        **dict.fromkeys((61, 247, 34, 130, 2, 257), ("wait", None)),
        **dict.fromkeys((232, 281), ("epoll", 3)),
        **dict.fromkeys((23, 270), ("select", 4)),
        202: ("futex", 3),
        7: ("poll", 2),
        271: ("ppoll", 2),
    },
    "aarch64": {
        **dict.fromkeys((63, 65), ("read", None)),
        **dict.fromkeys((260, 95, 133, 56), ("wait", None)),
        22: ("epoll", 3),
        98: ("futex", 3),
        73: ("ppoll", 2),
        72: ("select", 4),
    },
}.get(os.uname().machine)
_FOREVER = 0xFFFFFFFF  # -1, as a timeout in milliseconds
_PAGE = os.sysconf("SC_PAGE_SIZE")
_MOST_COPIED = 128  # MiB
_MOST_PAGES = 1 << 18  # of one mapping, since a sanitizer maps terabytes
# In fdinfo: an armed timerfd, or a signalfd that takes SIGALRM.
_TIMER = re.compile(rb"it_value: (?!\(0, 0\))|sigmask:\s\w{12}[2367abef]")

# Threads that wake on timers of their own and never write a line: the JVM's, and the one that
# `asyncquery judge` has when it is itself run as a judge program.
_HOUSEKEEPERS = (
    OUR_HOUSEKEEPER,
    *(b"VM ", b"C1 ", b"C2 ", b"GC ", b"G1 ", b"Service Thread", b"Monitor Deflati"),
    *(b"Sweeper thread", b"Common-Cleaner", b"Notification Th", b"ArchiveWorker"),
)


class Activity(enum.Enum):
    """What one thread is doing."""

    READING = enum.auto()  # an empty input
    POLLING = enum.auto()  # an empty input, with no timeout and no timer
    BLOCKED = enum.auto()  # until another thread or process acts
    HOUSEKEEPING = enum.auto()
    BUSY = enum.auto()  # or asleep: it will go on by itself
    UNKNOWN = enum.auto()


def probe(list_family: Callable[[], Family], inputs: Sequence[int]) -> Stall:
    """Tell whether a program can do nothing until more is written to one of its inputs.

    `inputs` are our own descriptors of those pipes or FIFOs.
    """
    pipes = _pipes(inputs)
    if not any(pipes.values()):
        return Stall.NO
    family = list_family()
    tasks = [(member, thread) for member, threads in family.items() for thread in threads]
    turns = [procfs.schedule(member, thread).turns for member, thread in tasks]
    doing = set()
    for member, thread in tasks:
        activity, _ = _activity(f"{member}/task/{thread}", pipes)
        if activity is Activity.BUSY and is_housekeeper(member, thread, family[member]):
            activity = Activity.HOUSEKEEPING
        if activity is Activity.BUSY:
            return Stall.NO
        doing.add(activity)
    if Activity.UNKNOWN in doing:
        return Stall.UNKNOWN
    if not doing & {Activity.READING, Activity.POLLING}:
        return Stall.NO
    if any(map(_may_have_alarm, family)):
        return Stall.UNKNOWN
    if doing & {Activity.HOUSEKEEPING, Activity.POLLING}:
        return Stall.LIKELY
    # The threads were read one after another, so it is proof only if none of them ran meanwhile.
    later = [procfs.schedule(member, thread).turns for member, thread in tasks]
    return Stall.CERTAIN if later == turns and list_family() == family else Stall.NO


def find_reader(family: Family, pipe: int) -> Reader | None:
    """Find the process that waits to read this pipe, given as a descriptor of ours."""
    for pid, threads in family.items():
        for thread in threads:
            activity, buffer = _activity(f"{pid}/task/{thread}", _pipes([pipe]))
            if activity in (Activity.READING, Activity.POLLING):
                has_script = procfs.read(f"{pid}/cmdline").count(0) > 1
                name = os.path.basename(procfs.link(f"{pid}/exe")) if has_script else ""
                interrupt = partial(os.kill, pid, signal.SIGINT)
                return Reader(buffer.start, name, interrupt, partial(_copy_memory, family, buffer))
    return None


def _pipes(inputs: Sequence[int]) -> Pipes:
    """Identify each input by device and inode, since a sandbox may show a FIFO at another path."""
    return {
        (file.st_dev, file.st_ino): fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)) == bytes(4)
        for pipe, file in zip(inputs, map(os.fstat, inputs), strict=True)
    }


def _activity(task: str, pipes: Pipes) -> tuple[Activity, range]:
    """Tell what a thread is doing and, if it is in read(), which addresses it reads into."""
    fields = procfs.read(f"{task}/syscall").split()
    state = procfs.stat(task)[:1]
    if state == [b"Z"]:
        return Activity.BLOCKED, range(0)
    if state != [b"S"] or fields[:1] == [b"running"]:
        return Activity.BUSY, range(0)
    if len(fields) < 7 or _CALLS is None:
        return Activity.UNKNOWN, range(0)
    call, timeout_at = _CALLS.get(int(fields[0]), ("", None))
    arguments = [int(field, 16) for field in fields[1:7]]
    timeout = 0 if timeout_at is None else arguments[timeout_at]
    if not call or (timeout & _FOREVER != _FOREVER if call in ("epoll", "poll") else timeout):
        return Activity.BUSY, range(0)
    activity = Activity.BLOCKED
    for descriptor in _awaited(task, call, arguments):
        with suppress(OSError):
            file = os.stat(f"/proc/{task}/fd/{descriptor}")
            if is_empty := pipes.get((file.st_dev, file.st_ino)):
                activity = Activity.READING if call == "read" else Activity.POLLING
            elif is_empty is False or (call == "read" and not S_ISFIFO(file.st_mode)):
                return Activity.BUSY, range(0)
        if _TIMER.search(procfs.read(f"{task}/fdinfo/{descriptor}")):
            return Activity.BUSY, range(0)
    return activity, range(arguments[1], sum(arguments[1:3])) if call == "read" else range(0)


def _awaited(task: str, call: str, arguments: list[int]) -> list[int]:
    """List the descriptors that a blocked call waits to read."""
    first, second = arguments[:2]
    if call == "epoll":
        return list(map(int, re.findall(rb"tfd: +(\d+)", procfs.read(f"{task}/fdinfo/{first}"))))
    if call == "select":
        bits = int.from_bytes(_peek(f"{task}/mem", second, (first + 7) // 8), "little")
        return [descriptor for descriptor in range(bits.bit_length()) if bits >> descriptor & 1]
    if call in ("poll", "ppoll"):
        entries = struct.iter_unpack("ihh", _peek(f"{task}/mem", first, 8 * second))
        return [descriptor for descriptor, events, _ in entries if events & POLLIN]
    return [first] if call == "read" else []


def _may_have_alarm(pid: int) -> bool:
    """Tell whether a timer's signal may wake a process. Linux does not show if one is armed."""
    caught = int(procfs.read(f"{pid}/status").partition(b"SigCgt:")[2][:17] or b"0", 16)
    # Go, and a shell with an exit trap, catch every signal without expecting any.
    alarm, other = (caught >> (number - 1) & 1 for number in (signal.SIGALRM, signal.SIGVTALRM))
    return bool((alarm and not other) or procfs.read(f"{pid}/timers"))


def is_housekeeper(pid: int, thread: int, threads: list[int]) -> bool:
    """Tell whether a thread belongs to the language's runtime, and runs none of the program."""
    if thread == pid:
        return False
    if procfs.read(f"{pid}/task/{thread}/comm").startswith(_HOUSEKEEPERS):
        return True
    # The second thread of Node runs the collector's timers, and that of Go is its monitor.
    return thread == threads[1] and (
        procfs.link(f"{pid}/exe").endswith(("/node", "/nodejs"))
        or b"Go\0\0" in procfs.read(f"{pid}/exe")
    )


def _copy_memory(family: Family, left_out: range) -> bytes:
    """Copy the writable pages that these processes have touched, but for some addresses."""
    if sum(procfs.memory(pid, b"RssAnon:") or 0 for pid in family) > _MOST_COPIED:
        return b""
    pieces = []
    for pid in family:
        with suppress(OSError), open(f"/proc/{pid}/maps", "rb") as maps:
            for bounds in re.findall(rb"(?m)^(\w+)-(\w+) rw", maps.read()):
                low, high = (int(bound, 16) // _PAGE for bound in bounds)
                pages = _peek(f"{pid}/pagemap", 8 * low, 8 * min(high - low, _MOST_PAGES))
                # The top two of a page's 64 bits say that it is in memory or in swap.
                for run in re.finditer(rb"[\x40-\xff]+", pages[7::8]):
                    start = (low + run.start()) * _PAGE
                    data = _peek(f"{pid}/mem", start, len(run[0]) * _PAGE)
                    pieces.append(data[: max(0, left_out.start - start)])
                    pieces.append(data[max(0, left_out.stop - start) :])
    return b"".join(pieces)


def _peek(path: str, offset: int, size: int) -> bytes:
    """Read part of a file in /proc, or nothing if that fails."""
    with suppress(OSError, OverflowError), open(f"/proc/{path}", "rb", buffering=0) as file:
        return os.pread(file.fileno(), size, offset)
    return b""
