"""A solver or judge that runs as a process of its own."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from .._core.errors import UsageError


@dataclass(frozen=True)
class Program:
    """A source file, a folder of them or an executable; or, given as a list, any command.

    language: overrides the choice by extension.
    flags: for the compiler, or for the interpreter where there is none.
    sandbox: build and run under bubblewrap, with no network and none of the user's files.
    warm_start: let a script or native program that runs many times be forked, not started.
    """

    source: str | os.PathLike[str] | Sequence[str]
    _: KW_ONLY
    language: str | None = None
    flags: Sequence[str] = ()
    sandbox: bool = False
    warm_start: bool = True
    _entry: str | None = field(default=None, repr=False)  # the main file or class of a folder
    _scripted: bool = field(default=False, repr=False)  # a folder may have `build` and `run`
    _brings_data: bool = field(default=False, repr=False)  # its other files go where it runs
    _other_flags: tuple[str, ...] = field(default=(), repr=False)  # tried in turn after a CE

    def __post_init__(self) -> None:
        if isinstance(self.flags, str):
            raise UsageError(f"flags is a list of words, such as {self.flags.split()!r}")
        source: Path | tuple[str, ...]
        if isinstance(self.source, (str, os.PathLike)):
            source = Path(os.path.abspath(self.source))
        elif not (source := tuple(map(os.fspath, self.source))):
            raise UsageError("the command is empty")
        object.__setattr__(self, "source", source)
        object.__setattr__(self, "flags", tuple(self.flags))

    def __str__(self) -> str:
        return self.source.name if isinstance(self.source, Path) else " ".join(map(str, self._argv))

    @property
    def _argv(self) -> tuple[str, ...]:
        return self.source if isinstance(self.source, tuple) else ()
