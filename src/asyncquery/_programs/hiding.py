"""Finds what a sandbox must hide, and where in its mounts that would show."""

from __future__ import annotations

import glob
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

PLUG_IN_GROUP = "asyncquery.problems"
_OTHER_INSTALLS = "lib*/py*/*-packages/asyncquery/solvers"


def secrets_among(hidden: Iterable[Path]) -> list[Path]:
    """List the real paths to hide: these, their bytecode, and every installed problem."""
    given = [Path(os.path.realpath(path)) for path in hidden]
    return [*_with_bytecode(given), *_installed_problems(tuple(sys.path))]


def without_secrets(
    readable: Iterable[Path], secrets: Sequence[Path], argv: Iterable[str]
) -> list[Path]:
    """Drop the secret files that a program asked for by importing or including them.

    A program that itself lies in a secret, as a package's submission does, keeps its files there.
    """
    named = [word.rpartition(".py:")[0] + ".py" if ".py:" in word else word for word in argv]
    own = [os.path.realpath(word) for word in named if os.path.isabs(word)]
    others = [secret for secret in secrets if not any(_is_in(path, secret) for path in own)]

    def is_secret(real: str) -> bool:
        return any(_is_in(real, secret) for secret in others) and os.path.isfile(real)

    return [path for path in readable if not is_secret(os.path.realpath(path))]


def places_of(secrets: Sequence[Path], shown: Iterable[Path]) -> Iterator[Path]:
    """Yield each path at which a secret lies inside a shown folder, which may be a link."""
    for folder in shown:
        real = os.path.realpath(folder)
        for secret in secrets:
            if _is_in(secret, real) and str(secret) != real and secret.exists():
                yield folder / secret.relative_to(real)


def _is_in(path: str | Path, folder: str | Path) -> bool:
    # Path.is_relative_to is far slower, and this runs for each pair at each start.
    return f"{path}/".startswith(f"{folder}/")


def _with_bytecode(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield path
        if path.suffix == ".py":
            yield from path.parent.glob(f"__pycache__/{glob.escape(path.stem)}.*")


@lru_cache(1)
def _installed_problems(search_path: tuple[str, ...]) -> list[Path]:
    """Find the built-in problems and the plug-ins, with their solvers, and import none of them."""
    from importlib.metadata import entry_points

    modules = {"asyncquery.solvers"}
    for point in entry_points(group=PLUG_IN_GROUP):
        files = (point.dist.files or []) if point.dist else []
        tops = [file.parts[0] for file in files if file.suffix == ".py"]
        modules.update(name.partition(".")[0] for name in [point.module, *tops])
    found: list[str] = []
    for name in modules - {"asyncquery", ""}:
        with suppress(ImportError, ValueError):
            if spec := find_spec(name):
                found += spec.submodule_search_locations or filter(None, [spec.origin])
    for prefix in {"/usr", "/usr/local", sys.prefix, sys.base_prefix}:
        found += glob.glob(f"{glob.escape(prefix)}/{_OTHER_INSTALLS}")
    return list(_with_bytecode({Path(path).resolve() for path in found}))
