"""Stores finished builds and unpacked files by their content, safely under concurrent use.

An entry is a folder. Once asked for, it is kept from pruning until its lease ends, or with no
lease, until the process does.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import platformdirs

from .._core.errors import UsageError, is_shortage
from .._core.textfiles import read_bytes
from .._system.scratch import remove_tree
from .concurrency import off_loop
from .host import Host
from .pruning import Lease, cache_limit, count_new, hold


def cache_folder() -> Path:
    """Return the user's cache folder, or a private temporary one if that cannot be written."""
    if chosen := os.environ.get("ASYNCQUERY_CACHE"):
        return Path(chosen).absolute()
    usual = platformdirs.user_cache_path("asyncquery").absolute()
    nearest = next(each for each in [usual, *usual.parents] if os.path.exists(each))
    if os.name == "nt" or (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return usual
    import tempfile

    spare = Path(tempfile.gettempdir(), f"asyncquery-cache-{os.getuid()}")
    spare.mkdir(mode=0o700, exist_ok=True)
    # We run what is in it, so one that another user made or can write in will not do.
    if spare.lstat().st_uid != os.getuid() or spare.lstat().st_mode & 0o077:
        raise UsageError(f"{spare} is not private to you; ASYNCQUERY_CACHE can move the cache")
    return spare


def fingerprint(words: Iterable[object], files: Iterable[Path]) -> str:
    """Return a key that stands for these values and the contents of these files."""
    digest = hashlib.sha256(repr(list(words)).encode("utf-8", "backslashreplace"))
    for path in files:
        digest.update(hashlib.sha256(read_bytes(path)).digest())
    return digest.hexdigest()[:32]


def finished(key: str, lease: Lease | None = None) -> Path | None:
    """Return the folder that `cached` has made for this key, if it has."""
    folder = cache_folder() / key
    hold(folder, lease)
    return folder if os.path.exists(folder / ".done") else None


async def cached(
    key: str,
    make: Callable[[Path], Awaitable[None]],
    host: Host | None = None,
    lease: Lease | None = None,
) -> Path:
    """Return the folder for this key, which `make` fills if no one has yet.

    It is filled in place, as a build may record its own path, and counts once it is marked done.
    """
    if folder := finished(key, lease):
        return folder
    cache_limit()  # a bad one is refused before the work, not after
    folder = cache_folder() / key
    done = folder / ".done"
    try:
        async with locked(key):
            if done.exists():
                return folder
            try:
                remove_tree(folder)
                folder.mkdir()
                await make(folder)
                done.touch()
            except BaseException:
                remove_tree(folder)
                with suppress(OSError):
                    folder.mkdir()  # an empty entry, with which its lock file will be pruned
                raise
    except OSError as error:
        raise _unusable(error) from None
    await (host.off_loop if host else off_loop)(lambda: count_new(folder))
    return folder


def stored(key: str, fill: Callable[[Path], None], lease: Lease | None = None) -> Path:
    """Return the folder of plain files for this key, which `fill` writes if no one has yet."""
    folder = cache_folder() / key
    hold(folder, lease)
    if not folder.exists():
        draft = folder.with_name(f"{key}.{os.urandom(4).hex()}")
        try:
            draft.mkdir(parents=True)
            fill(draft)
            draft.rename(folder)
        except OSError as error:
            if not folder.exists():  # or else another process was quicker
                raise _unusable(error) from None
        finally:
            remove_tree(draft)
        count_new(folder)
    return folder


@asynccontextmanager
async def locked(name: str) -> AsyncIterator[None]:
    """Wait until no other task or process has this name, and have it during the block."""
    import filelock

    cache_folder().mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(cache_folder() / f"{name}.lock")
    while True:
        try:
            lock.acquire(blocking=False)
            break
        except filelock.Timeout:
            await anyio.sleep(0.02)
    try:
        yield
    finally:
        lock.release()


def is_being_made(key: str) -> bool:
    """Say whether `cached` would have to wait for another task or process."""
    import filelock

    try:
        with filelock.FileLock(cache_folder() / f"{key}.lock").acquire(blocking=False):
            return False
    except filelock.Timeout:
        return True


def without_cache_paths(text: str) -> str:
    """Shorten each path into a cache entry to the part inside that entry."""
    cache = cache_folder()
    # Go and Kotlin print a relative path where that is shorter.
    start = rf"""(?:{re.escape(str(cache))}|(?<![^\s'"`(])[^\s'"`(]*{re.escape(cache.name)})"""
    return re.sub(start + r"[/\\][0-9a-f]{32}[/\\]", "", text) if cache.name in text else text


def _unusable(error: OSError) -> Exception:
    if is_shortage(error):
        return error
    return UsageError(f"cannot write in {cache_folder()}: {error}; ASYNCQUERY_CACHE can move it")
