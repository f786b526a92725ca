"""Keeps with each cached build what it read, and finds the build that still holds.

What a build will read is known only afterwards, so its key cannot cover that. Its receipt does.
Where the receipt no longer holds, the present state of the same files gives the next key to try.
No entry is ever replaced, so one that is running is safe, and an edit that is undone costs nothing.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .._rules.errors import UsageError
from .._rules.textfiles import write_whole
from .cache import Lease, cache_folder, fingerprint, finished
from .inquiries import Reads
from .program import Program

_RECEIPT = ".read"
_TOOLCHAINS = ("/usr", "/usr/local", "/opt/homebrew", "/")
_OF_A_TOOLCHAIN = r"[/\\](include|lib(32|64|exec)?|share|\w+-\w+-\w+)[/\\]"
_OF_THE_SYSTEM = r"/(Library|Applications|nix)/"


class Found(NamedTuple):
    """Where a search of the cache ended."""

    key: str  # under which the build lies, or else should be made
    folder: Path | None = None
    reads: Reads = Reads()  # of that build


class Receipts:
    """Writes and checks the receipts of one build, whose compiler looks for files in `folders`."""

    def __init__(self, compiler: str, folders: Sequence[Path]) -> None:
        self._folders = [os.path.abspath(folder) for folder in folders]
        homes = [*_TOOLCHAINS, str(Path(os.path.realpath(compiler or "/")).parent.parent)]
        choices = "|".join(re.escape(home.rstrip("/\\")) for home in homes)
        self._installed = re.compile(f"({choices}){_OF_A_TOOLCHAIN}|{_OF_THE_SYSTEM}")

    def find(self, key: str, lease: Lease | None) -> Found:
        """Look for a build of this key, all of whose files are as they were."""
        while folder := finished(key, lease):
            receipt = json.loads((folder / _RECEIPT).read_bytes())
            reads = Reads(*receipt["reads"])
            if (state := self._state(reads)) == receipt["state"]:
                return Found(key, folder, reads)
            key = fingerprint([key, state], [])
        return Found(key)

    def write(self, out: Path, reads: Reads, began: int) -> Reads | None:
        """Leave a receipt with a build, and return what it lists.

        Return None if a file was saved after `began`, which is a time of the file system's.
        """
        files = [x for x in map(_plain, dict.fromkeys(reads.files)) if not x.is_relative_to(out)]
        reads = reads._replace(files=list(dict.fromkeys(map(str, files))))
        (out / _RECEIPT).write_text(json.dumps({"reads": reads, "state": self._state(reads)}))
        changes = [path.stat().st_ctime_ns for path in self.own_files(reads)]
        was_saved = any(began < change <= time.time_ns() for change in changes)
        return None if was_saved and reads.is_complete else reads

    def own_files(self, reads: Reads) -> list[Path]:
        """List the files that are the user's, and not the toolchain's or the system's."""
        return [Path(x) for x in reads.files if not self._installed.match(x) and os.path.isfile(x)]

    def _state(self, reads: Reads) -> str:
        """Digest what was read, and whatever the compiler might now find in its place."""
        own = self.own_files(reads)
        tails: dict[str, set[str]] = {}  # each name that may have been asked for, by its first part
        for parts in (name.replace(os.sep, "/").split("/") for name in reads.files):
            for start in range(1, len(parts)):
                tails.setdefault(parts[start], set()).add("/".join(parts[start:]))
        rivals = {
            f"{folder}/{tail}"
            for folder in {*self._folders, *(str(path.parent) for path in own)}
            for first in tails.keys() & {"..", *_listing(folder)}
            for tail in tails[first]
        }
        stamps = [self._stamp(name) for name in reads.files]
        values = list(map(os.environ.get, reads.variables))
        # From a copy of the program in another folder, `../name` is another file.
        places = list(map(os.path.realpath, self._folders)) if own else []
        return fingerprint([stamps, values, places, sorted(filter(os.path.isfile, rivals))], [])

    def _stamp(self, name: str) -> object:
        with suppress(OSError):
            if self._installed.match(name):
                return (status := os.stat(name)).st_size, status.st_mtime_ns
            if os.path.isdir(name):
                return sorted(_listing(name))
            if os.path.isfile(name):
                with open(name, "rb") as file:
                    return hashlib.file_digest(file, "sha256").digest()
        return None


def note_read(program: Program, files: Sequence[Path]) -> None:
    """Keep the further files of a program's latest build, for those who cannot wait for one."""
    if program._recipe.text is None and list(files) != last_read(program):
        with suppress(UsageError):  # a cache that cannot be written
            write_whole(_note_of(program), json.dumps(list(map(str, files))))


def last_read(program: Program) -> list[Path]:
    """List the files last noted for a program of this path, whatever its flags were then."""
    try:
        return list(filter(Path.is_file, map(Path, json.loads(_note_of(program).read_bytes()))))
    except (OSError, ValueError):
        return []


def _note_of(program: Program) -> Path:
    return cache_folder() / f"{fingerprint([program.source], [])}{_RECEIPT}"


def _listing(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _plain(name: str) -> Path:
    """Make a path absolute, and take out each `..` unless one comes after a symbolic link."""
    path, short = Path(name).absolute(), os.path.abspath(name)
    is_same = ".." not in path.parts or os.path.realpath(short) == os.path.realpath(path)
    return Path(short) if is_same else path
