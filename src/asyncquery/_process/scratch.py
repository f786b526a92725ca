"""Measures and removes the folders in which programs run."""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence
from contextlib import suppress

# Past this many entries each one counts for a block, so that empty files are not free.
_FREE_ENTRIES, _BLOCK = 1000, 4096


class Growth:
    """Counts the bytes by which the files in some folders have grown since it was made."""

    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = folders
        self._before = self._size()

    def measure(self) -> int:
        return max(0, self._size() - self._before)

    def _size(self) -> int:
        size, count, pending = 0, 0, list(self._folders)
        while pending:
            with suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    count += 1
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    else:
                        size += entry.stat(follow_symlinks=False).st_size
        return size + _BLOCK * max(0, count - _FREE_ENTRIES)


def remove_tree(folder: str | os.PathLike[str]) -> None:
    """Remove a folder that a program has used, whatever permissions it left there."""
    import shutil
    import subprocess

    with suppress(OSError):  # this needs no descriptor, and we may have none left
        return os.rmdir(folder)
    with suppress(OSError, RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
        if os.path.isdir(folder) and not os.path.islink(folder):
            os.chmod(folder, stat.S_IRWXU)
            for parent, folders, files in os.walk(folder):
                for path in (os.path.join(parent, name) for name in folders + files):
                    if not os.path.islink(path):
                        os.chmod(path, stat.S_IRWXU)
            shutil.rmtree(folder, ignore_errors=True)
    if os.path.isdir(folder) and os.name == "posix":  # it is too deep for Python's recursion
        with suppress(OSError):
            subprocess.run(["rm", "-rf", "--", folder], stderr=subprocess.DEVNULL)
    return None
