"""Other tools' problem packages. Nothing is ever written into one."""

from __future__ import annotations

import os
from pathlib import Path

from .._core.errors import UsageError
from .._tasks.task import Task

_MARKS = ("problem.yaml", "problem.xml", "domjudge-problem.ini")


def open_package(path: Path) -> Task:
    root = Path(os.path.abspath(path))
    if root.name in _MARKS and root.is_file():
        root = root.parent
    name = root.stem if root.is_file() else root.name
    if root.suffix == ".py":
        raise UsageError(f"{path} is not a package: `asyncquery export --package` makes one of it")
    try:
        if root.is_file():
            from .archives import unpacked

            root = unpacked(root)
        root = _innermost(root, path)
        if not (root / "problem.yaml").is_file() and (root / "problem.xml").is_file():
            from .polygon import read_polygon

            return read_polygon(root, name)
        from .icpc import read_icpc

        return read_icpc(root, name)
    except OSError as error:
        raise UsageError(f"cannot read {error.filename or path}: {error.strerror}") from None


def _innermost(root: Path, shown: Path) -> Path:
    """A zip often holds the package's folder, and not its contents."""
    inner = [each for each in root.iterdir() if each.is_dir() and each.name != "__MACOSX"]
    for folders in ([root], inner):
        found = [each for each in folders if any((each / mark).is_file() for mark in _MARKS)]
        if len(found) == 1:
            return found[0]
    raise UsageError(f"{shown} is not a problem package: it has no problem.yaml or problem.xml")
