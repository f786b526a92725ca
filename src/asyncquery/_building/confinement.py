"""Decides which files a sandboxed program and its compiler may read."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from .._process import sandbox
from .._process.launching import Built, command
from .cargo import cargo_home
from .layout import Layout
from .sources import CODE

_SETTINGS = {"csharp": "mono", "pascal": "fpc*.cfg", "php": "php"}  # of toolchains, under /etc


def readable_for(layout: Layout, tools: Sequence[str]) -> list[Path]:
    """List what a program in a known language may read, besides the system and its build."""
    readable = [folder for tool in tools if tool for folder in sandbox.toolchain(tool)]
    # Any other file is hidden even if a source names it, or `#include "case.txt"` would work.
    given = {*layout.sources, *layout.supplied}
    readable += [path for path in layout.needed if path in given or path.suffix in CODE]
    # A copy finds "../library.h" by way of the original's folder, which must therefore exist.
    readable += filter(Path.is_absolute, (layout.origins.get(x, Path()) for x in layout.sources))
    if layout.crate is not None:
        readable += [x for x in layout.needed if x.name in ("Cargo.toml", "Cargo.lock")]
        readable += [cargo_home() / "registry", cargo_home() / "git"]
    if pattern := _SETTINGS.get(layout.language.name):
        readable += Path("/etc").glob(pattern)
    if layout.language.name == "coroutine":
        readable += sandbox.our_folders()
    return readable


def withheld(layout: Layout, files: Sequence[Path], hidden: Sequence[Path]) -> list[Path]:
    """List those of the files that a program asks for that are hidden, and it has no right to.

    It has a right to its graders, and to the rest of a hidden folder in which it lies itself.
    """
    own = layout.origin(layout.solution).resolve()
    secrets = [path.resolve() for path in hidden if not own.is_relative_to(path.resolve())]
    given = {*layout.sources, *layout.supplied}
    asked = [path for path in files if path not in given]
    return [path for path in asked if any(map(path.resolve().is_relative_to, secrets))]


def confined_compiler(
    argv: Sequence[str],
    readable: Sequence[Path],
    hidden: Sequence[Path],
    out: Path,
    variables: Mapping[str, str],
) -> Built:
    """Return a compiler's command as it runs in the sandbox, where it can write only in `out`."""
    settings = [f"{name}={value}" for name, value in variables.items()]
    words = ["env", *settings, *argv] if settings else argv
    return command(sandbox.confine(words, readable, out, hidden))


def confined_command(argv: Sequence[str], found: str) -> Built:
    """Confine a command whose first word is the file `found`. It sees the files that it names."""
    words = [found, *argv[1:]]
    files = {word: Path(word).absolute() for word in words if os.path.isfile(word)}
    built = command([str(files.get(word, word)) for word in words])
    built.readable = [*sandbox.toolchain(argv[0]), *list(files.values())[1:]]
    if os.sep in argv[0] and argv[0] != sys.executable:
        built.readable.append(files[found])
    return built
