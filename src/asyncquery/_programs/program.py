"""A solver or judge that runs as a process of its own."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any

from .._core.errors import UsageError


@dataclass(frozen=True)
class Recipe:
    """The settings of a build that packages and loaders choose, and users do not."""

    entry: str | None = None  # the main file or class of a folder, or a coroutine's name
    scripted: bool = False  # a folder may have the scripts `build` and `run`
    brings_data: bool = False  # its other files are copied to where it runs
    other_flags: tuple[str, ...] = ()  # each is tried in turn after a compile error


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
    _recipe: Recipe = field(default=Recipe(), repr=False)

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
        return self.source.name if isinstance(self.source, Path) else " ".join(argv_of(self))


def with_recipe(program: Program, **changes: Any) -> Program:
    return replace(program, _recipe=replace(program._recipe, **changes))


def recipe_of(program: Program) -> Recipe:
    return program._recipe


def argv_of(program: Program) -> tuple[str, ...]:
    """Return the words of a program that was given as a command, and nothing for a path."""
    return tuple(map(str, program.source)) if isinstance(program.source, tuple) else ()
