"""Finished builds, stored by content, and safe under concurrent use."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

import anyio
import platformdirs

from .._core.errors import UsageError, is_shortage
from .._core.textfiles import read_bytes
from .host import remove_tree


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
    digest = hashlib.sha256(repr(list(words)).encode("utf-8", "backslashreplace"))
    for path in files:
        digest.update(hashlib.sha256(read_bytes(path)).digest())
    return digest.hexdigest()[:32]


async def cached(key: str, make: Callable[[Path], Awaitable[None]]) -> Path:
    """The folder for `key`, which `make` fills if no one has yet.

    It is filled in place, as a build may record its own path, and counts once it is marked done.
    """
    folder = cache_folder() / key
    done = folder / ".done"
    if done.exists():
        return folder
    import filelock

    lock = filelock.FileLock(folder.with_suffix(".lock"))
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        while True:
            try:
                lock.acquire(blocking=False)
                break
            except filelock.Timeout:
                await anyio.sleep(0.02)
        try:
            if not done.exists():
                remove_tree(folder)
                folder.mkdir()
                await make(folder)
                done.touch()
        finally:
            if not done.exists():
                remove_tree(folder)
            lock.release()
    except OSError as error:
        raise _unusable(error) from None
    return folder


def stored(key: str, fill: Callable[[Path], None]) -> Path:
    """The same for plain files, which can be made aside and moved into place."""
    folder = cache_folder() / key
    draft = folder.with_name(f"{key}.{os.urandom(4).hex()}")
    if not folder.exists():
        try:
            draft.mkdir(parents=True)
            fill(draft)
            draft.rename(folder)
        except OSError as error:
            if not folder.exists():  # or else another process was quicker
                raise _unusable(error) from None
        finally:
            remove_tree(draft)
    return folder


def _unusable(error: OSError) -> Exception:
    if is_shortage(error):
        return error
    return UsageError(f"cannot write in {cache_folder()}: {error}; ASYNCQUERY_CACHE can move it")
