"""Turns the solvers that are to be compared into solvers, each with a name of its own."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeAlias

from .._build.cache import fingerprint
from .._build.languages import language_of, load_languages
from .._build.program import Program
from .._build.sources import files_in
from .._dialogue.judging import CaseContext, SolverSpec, Starter, Unrunnable
from .._problems.task import Task
from .._rules.checking import wrong_argument
from .._rules.errors import UsageError
from .arguments import AnySolver, as_spec

Solvers: TypeAlias = "Iterable[AnySolver] | Mapping[str, AnySolver] | str | os.PathLike[str]"


@dataclass
class Unloadable(SolverSpec):
    """Stands in for a solver that could not be loaded, so that only its own row is lost."""

    why: str
    name: str = ""

    async def prepare(self, context: CaseContext) -> Starter:
        raise Unrunnable(self.why)

    def identity(self) -> object:
        return self.why


def specs_of(solvers: Solvers, task: Task, reads_files: bool) -> list[SolverSpec]:
    """Load the solvers. If their files are going to be read, check here that they can be."""
    named = _named(solvers)
    specs = [_spec(solver, task, reads_files) for _, solver in named]
    names = distinct([name or spec.name for (name, _), spec in zip(named, specs)])
    for spec, name in zip(specs, names):
        spec.name = name
    return specs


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


def _spec(solver: AnySolver | Unloadable, task: Task, reads_files: bool) -> SolverSpec:
    if isinstance(solver, Unloadable):
        return solver
    try:
        spec = as_spec(solver, task)
        if reads_files:
            fingerprint([], spec.files())
    except UsageError as error:
        if not isinstance(solver, (str, os.PathLike, Program)):
            raise  # it is no solver at all, which is the caller's mistake
        return Unloadable(str(error), str(solver))
    return spec
