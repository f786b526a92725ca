"""Keeps the cache within its size limit, without removing what any process is using.

A process that uses an entry holds a shared lock on one byte of the cache's file `in-use`, and
an entry is removed only under an exclusive lock on that byte. So any number of entries cost one
descriptor, and the system lets go of them when the process dies.
"""

from __future__ import annotations

import os
import re
import sys
import threading
import time
import weakref
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path

from .._core.errors import UsageError
from .._core.limits import MIB
from .._system.scratch import remove_tree

if sys.platform != "win32":
    import fcntl

DEFAULT_LIMIT = 2048  # MiB
_SMALLEST_ENTRY = MIB  # as counted, which bounds how many entries there are to look through
_SPARED_ON_WINDOWS = 24 * 3600  # seconds since an entry's last use, for want of shared locks
_ENTRY = re.compile(r"[0-9a-f]{32}(\.[0-9a-f]{8})?")  # a finished entry, or a draft of one

_guard = threading.RLock()  # re-entrant, since the garbage collector may end a lease at any time
_descriptors: dict[tuple[int, int], int] = {}  # by device and inode. Closing one drops its locks.
_held: Counter[tuple[int, int]] = Counter()  # our own locks, which never conflict with each other
_room: dict[tuple[Path, int], float] = {}  # bytes that we may add before we look again


class Lease:
    """Keeps the entries that were asked for with it in the cache, for as long as it is alive."""


def cache_limit() -> int:
    """Return the cache's size limit in bytes."""
    text = os.environ.get("ASYNCQUERY_CACHE_LIMIT") or str(DEFAULT_LIMIT)
    if not re.fullmatch(r"[0-9]{1,12}", text):
        raise UsageError(f"ASYNCQUERY_CACHE_LIMIT is a whole number of MiB, not {text!r:.80}")
    return int(text) * MIB


def hold(entry: Path, lease: Lease | None) -> None:
    """Mark an entry as just used, and keep it until the lease ends, or else the process does."""
    with _guard, suppress(OSError):  # a cache that cannot be written cannot be pruned either
        if sys.platform != "win32":
            descriptor, byte = lock = _lock_for(entry)
            _held[lock] += 1
            if lease is not None:
                weakref.finalize(lease, _release, lock)
            fcntl.lockf(descriptor, fcntl.LOCK_SH, 1, byte)
        os.utime(entry)


def count_new(entry: Path) -> None:
    """Record the size of an entry that was just made, and prune the cache if it may be full."""
    with suppress(OSError):
        place = entry.parent, cache_limit()
        room = _room.get(place, 0) - _measure(entry)
        _room[place] = room if room > 0 else _prune(*place)


def _prune(cache: Path, limit: int) -> float:
    """Remove the least recently used entries. Return how much to add before looking again."""
    entries = []
    for name in filter(_ENTRY.fullmatch, os.listdir(cache)):
        with suppress(OSError):  # another process has just removed it
            entries.append(((cache / name).stat().st_mtime, _size(cache / name), cache / name))
    total = sum(size for _, size, _ in entries)
    goal = limit if total <= limit else limit * 0.9  # so that a full cache is not always pruning
    for _, size, entry in sorted(entries):
        if total > goal and _remove_if_unused(entry):
            total -= size
    return min(limit - total, limit / 20)  # other processes add to it as well


def _remove_if_unused(entry: Path) -> bool:
    discarded = entry.with_suffix(f".{os.urandom(4).hex()}")
    try:
        with _guard:
            if sys.platform == "win32":
                if time.time() - entry.stat().st_mtime < _SPARED_ON_WINDOWS:
                    return False
                _move_aside(entry, discarded)
            else:
                descriptor, byte = lock = _lock_for(entry)
                if lock in _held:
                    return False
                fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
                try:
                    _move_aside(entry, discarded)
                finally:
                    fcntl.lockf(descriptor, fcntl.LOCK_UN, 1, byte)
    except OSError:
        return False
    remove_tree(discarded)
    return True


def _move_aside(entry: Path, discarded: Path) -> None:
    """Take an entry away in one step, so that no one finds half of it."""
    entry.rename(discarded)
    for suffix in (".size", ".lock"):
        Path(f"{entry}{suffix}").unlink(missing_ok=True)


def _lock_for(entry: Path) -> tuple[int, int]:
    """Return the descriptor and the byte that stand for an entry and its drafts."""
    path = entry.with_name("in-use")
    if not path.exists():  # the cache is new, or was deleted while we ran
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    status = path.stat()
    file = status.st_dev, status.st_ino
    if file not in _descriptors:
        _descriptors[file] = os.open(path, os.O_RDWR)
    return _descriptors[file], zlib.crc32(entry.stem.encode()) >> 1


def _release(lock: tuple[int, int]) -> None:
    with _guard, suppress(OSError):
        _held[lock] -= 1
        if not _held[lock] and sys.platform != "win32":
            del _held[lock]
            fcntl.lockf(lock[0], fcntl.LOCK_UN, 1, lock[1])


def _size(entry: Path) -> int:
    try:
        return int(Path(f"{entry}.size").read_bytes())
    except (OSError, ValueError):
        return _measure(entry)


def _measure(entry: Path) -> int:
    files = (Path(folder, name) for folder, _, names in os.walk(entry) for name in names)
    size = max(_SMALLEST_ENTRY, sum(path.lstat().st_size for path in files))
    if not entry.suffix:  # a draft is about to be renamed, and would leave its record behind
        Path(f"{entry}.size").write_text(str(size))
    return size
