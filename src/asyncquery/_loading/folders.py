"""Lists the solvers in a folder."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from .._core.errors import UsageError
from .._programs.build import files_in
from .._programs.languages import language_of, load_languages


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
