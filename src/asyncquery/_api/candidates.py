"""Turns the solvers that are to be compared into entrants, each with a name of its own."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeAlias

from .._core.checking import wrong_argument
from .._core.errors import UsageError
from .._engine.stage import Entrant, Stage, Starter, Unrunnable
from .._programs.cache import fingerprint
from .._programs.languages import language_of, load_languages
from .._programs.program import Program
from .._programs.sources import files_in
from .._tasks.task import Task
from .arguments import AnySolver, as_entrant

Solvers: TypeAlias = "Iterable[AnySolver] | Mapping[str, AnySolver] | str | os.PathLike[str]"


@dataclass
class Unloadable(Entrant):
    """Stands in for a solver that could not be loaded, so that only its own row is lost."""

    why: str
    name: str = ""

    async def prepare(self, stage: Stage) -> Starter:
        raise Unrunnable(self.why)

    def identity(self) -> object:
        return self.why


def entrants_of(solvers: Solvers, task: Task, reads_files: bool) -> list[Entrant]:
    """Load the solvers. If their files are going to be read, check here that they can be."""
    named = _named(solvers)
    entrants = [_entrant(solver, task, reads_files) for _, solver in named]
    names = distinct([name or entrant.name for (name, _), entrant in zip(named, entrants)])
    for entrant, name in zip(entrants, names):
        entrant.name = name
    return entrants


def solvers_in(name: str, on_other: Callable[[Path], None] = lambda path: None) -> list[str]:
    """List a folder's sources and executables, at any depth. Any other name is listed alone."""
    if not os.path.isdir(name):
        return [name]
    languages, found = load_languages(), []
    for path in files_in(Path(name)):
        if language_of(path, languages) or (not path.suffix and os.access(path, os.X_OK)):
            found.append(str(path))
        else:
            on_other(path)
    if not found:
        raise UsageError(f"there is no solver in {name}")
    return found


def distinct(names: list[str]) -> list[str]:
    """Tell equal names apart, as `solve` and `solve (2)`."""
    given, taken = set(names), dict[str, None]()
    for name in names:
        numbered = (each for n in count(2) if (each := f"{name} ({n})") not in given)
        taken[next(each for each in chain([name], numbered) if each not in taken)] = None
    return list(taken)


def _named(solvers: Solvers) -> list[tuple[str, Any]]:
    """List the solvers, each after the name that the caller gave it, if any."""
    if isinstance(solvers, Mapping):
        return [(str(name), solver) for name, solver in solvers.items()]
    if not isinstance(solvers, (Iterable, os.PathLike)):
        raise wrong_argument("solvers", "a list, a dict by name or a folder", solvers)
    named: list[tuple[str, Any]] = []
    for each in [solvers] if isinstance(solvers, (str, os.PathLike)) else solvers:
        if isinstance(each, (str, os.PathLike)):
            named += [(path, path) for path in solvers_in(os.fspath(each))]
        else:
            named.append(("", each))
    return named


def _entrant(solver: AnySolver | Unloadable, task: Task, reads_files: bool) -> Entrant:
    if isinstance(solver, Unloadable):
        return solver
    try:
        entrant = as_entrant(solver, task)
        if reads_files:
            fingerprint([], entrant.files())
    except UsageError as error:
        if not isinstance(solver, (str, os.PathLike, Program)):
            raise  # it is no solver at all, which is the caller's mistake
        return Unloadable(str(error), str(solver))
    return entrant
