"""Packs a setup with the user's files, for a machine that shares no disk with this one.

The files are laid out again under one folder there, each at its full path from here.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from .._core.textfiles import read_bytes
from .._programs.cache import cached, fingerprint
from .._programs.compiler_flags import anchored
from .._programs.languages import settings_files
from .._programs.program import Program, argv_of
from .processes import pack
from .work import Setup


class Parcel(NamedTuple):
    """A pickled setup, with the contents of every file that it needs."""

    key: str  # stands for the files
    files: dict[str, bytes]  # by their path here
    setup: bytes  # to be unpickled by a process that starts in the folder of the files

    async def unwrap(self) -> Path:
        """Lay the files out in the cache, if they are not there yet, and return their folder."""

        async def fill(folder: Path) -> None:
            for path, content in self.files.items():
                target = folder / _inside(path)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content)
                target.chmod(0o755)

        return await cached(self.key, fill)


def wrap(setup: Setup) -> Parcel:
    """Pack a setup and its files, so that its paths will point at the copies on a worker."""
    files = [*setup.task.files(), *(path for each in setup.entrants for path in each.files())]
    files += [Path(path).absolute() for path in settings_files()]
    contents = {str(path): read_bytes(path) for path in files}

    def moved(word: str) -> str | Path:
        return path if str(path := Path(word).absolute()) in contents else word

    def reduce(value: object) -> object:
        if value is setup:
            return _setup_on_worker, (vars(setup), Path.cwd())
        if isinstance(value, Path) and value.is_absolute():
            return _on_worker, (str(value),)
        if isinstance(value, Program):
            source = list(map(moved, argv_of(value))) or value.source
            return _program_on_worker, (vars(value), source, anchored(value.flags, Path.cwd()))
        return None

    return Parcel(fingerprint(contents, files), contents, pack(setup, reduce))


def _setup_on_worker(fields: dict[str, Any], folder: Path) -> Setup:
    """Remake a setup, and move to the copy of the user's folder, where their settings apply.

    This is the last step of unpickling, so every path has been placed by now.
    """
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    return Setup(**fields)


def _program_on_worker(fields: dict[str, Any], source: Any, flags: list[str]) -> Program:
    """Remake a program, with the shipped files and folders that its flags name."""

    def moved(found: re.Match[str]) -> str:
        return str(place) if (place := _on_worker(found[0])).exists() else found[0]

    flags = [re.sub(r"/.+", moved, flag) for flag in flags]
    return Program(**{**fields, "source": source, "flags": flags})


def _on_worker(path: str) -> Path:
    """Return where a shipped file lies on the worker."""
    return Path.cwd() / _inside(path)


def _inside(path: str) -> Path:
    return Path(*Path(path).parts[1:])
