"""Makes programs of a package's files, to be built as its contest would have built them."""

from __future__ import annotations

import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path

from ..._building.build import files_in
from ..._building.cache import fingerprint, stored
from ..._building.program import Program, with_recipe
from ..._building.python_files import first_too_new, imported_modules
from ..._rules.textfiles import read_bytes

# A contest's C++ may be too old or too new for our default.
_OTHER_STANDARDS = ("-std=gnu++17", "-std=gnu++23", "-std=gnu++14")
_VALID_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_LANGUAGE_NAMES = {
    **dict.fromkeys((".cpp", ".cc", ".cxx", ".c++", ".C"), "cpp"),
    **dict.fromkeys((".py", ".py3"), "python3"),
    ".c": "c",
    ".java": "java",
    ".kt": "kotlin",
    ".rs": "rust",
    ".go": "go",
    ".js": "javascript",
    ".pas": "pascal",
    ".php": "php",
}


def is_ignored(path: Path) -> bool:
    """Tell whether the package formats pass over a file with this name."""
    return path.name.startswith((".", "-")) or path.name == "__pycache__"


def visible(folder: Path) -> list[Path]:
    """List by name what a folder holds, except what the formats ignore."""
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted((each for each in entries if not is_ignored(each)), key=lambda each: each.name)


def as_program(path: Path, flags: Sequence[str] = (), scripted: bool = False) -> Program:
    """Make a program of a file or folder. `flags` are for C++; `scripted` allows a build script."""
    is_cpp = any(_LANGUAGE_NAMES.get(each.suffix) == "cpp" for each in files_in(path))
    others = _OTHER_STANDARDS if is_cpp else ()
    program = Program(path, flags=flags if is_cpp else ())
    return with_recipe(program, scripted=scripted, brings_data=True, other_flags=others)


@dataclass(frozen=True)
class Contents:
    """An ICPC package's files as its judge sees them, with constants and without invalid names."""

    constants: Mapping[str, str] = field(default_factory=dict)
    checks_names: bool = False  # as 2025-09 does; older packages hold names such as a+b.cpp

    def allows(self, name: str) -> bool:
        """Tell whether a file or a folder of this name counts as part of the package."""
        return not self.checks_names or _VALID_NAME.fullmatch(name) is not None

    def entries(self, folder: Path) -> list[Path]:
        """List by name what a folder holds."""
        return [each for each in visible(folder) if self.allows(each.name)]

    def files(self, path: Path) -> list[Path]:
        """List the files in a folder, at any depth. Given a file, list only that."""
        return [x for x in files_in(path) if all(map(self.allows, x.relative_to(path).parts))]

    def prepared(self, path: Path) -> Path:
        """Return a file or folder itself, or a copy in the cache if the judge sees it otherwise."""
        is_whole = (files := self.files(path)) == files_in(path)
        if is_whole and not self.constants:
            return path
        top = path if path.is_dir() else path.parent
        original = {each.relative_to(top): read_bytes(each) for each in files}
        contents = {name: filled_in(text, self.constants) for name, text in original.items()}
        if is_whole and contents == original:
            return path
        scripts = [name for name in contents if (top / name).stat().st_mode & stat.S_IXUSR]

        def fill(folder: Path) -> None:
            (copy := folder / path.name).mkdir()
            for name, content in contents.items():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                (copy / name).write_bytes(content)
            for name in scripts:
                (copy / name).chmod(0o755)

        return stored(fingerprint([path.name, contents, *scripts], []), fill) / path.name


def filled_in(text: bytes, constants: Mapping[str, str]) -> bytes:
    """Replace each `{{name}}` that is a constant by its value."""

    def fill(found: re.Match[bytes]) -> bytes:
        name = found[1].decode()
        return constants[name].encode() if name in constants else found[0]

    return re.sub(rb"\{\{([A-Za-z_][\w.]*)\}\}", fill, text)


def language_code(path: Path) -> str | None:
    """Return the ICPC code of the language of a file or folder, if we know it by its suffixes."""
    codes = {_LANGUAGE_NAMES.get(each.suffix, "") for each in files_in(path)}
    return max(codes, key=len, default="") or None  # C++ may have a part in C


def on_pypy_if_it_can(program: Program, included: Sequence[Path] = ()) -> Program:
    """Move a Python program to PyPy, if that can run it and the files that will join it.

    Contests run Python submissions on PyPy, and their time limits count on it.
    """
    assert isinstance(program.source, Path)
    files = [each for each in files_in(program.source) if each.suffix in _LANGUAGE_NAMES]
    if not files or any(_LANGUAGE_NAMES[each.suffix] != "python3" for each in files):
        return program
    files += [each for each in included if _LANGUAGE_NAMES.get(each.suffix) == "python3"]
    version = _pypy_version(shutil.which("pypy3"))
    at_hand = {*sys.stdlib_module_names, *(each.stem for each in files)}
    for source in (read_bytes(each).decode("utf-8-sig", "replace") for each in files):
        modules = version and _modules_needed(source, version)
        if modules is None or not at_hand.issuperset(modules):
            return program
    return replace(program, language="pypy")


@lru_cache(maxsize=16)  # an included file joins every submission
def _modules_needed(source: str, version: tuple[int, int]) -> set[str] | None:
    """Return what a source imports, or None if this version of Python cannot run it."""
    if "python2" in source.partition("\n")[0]:
        return None
    try:
        return None if first_too_new(source, version) else imported_modules(source)
    except (SyntaxError, ValueError, RecursionError):
        return None


@cache
def _pypy_version(command: str | None) -> tuple[int, int] | None:
    if command is None:
        return None
    said = subprocess.run([command, "--version"], capture_output=True, text=True).stdout
    found = re.match(r"Python (\d+)\.(\d+)", said)
    return (int(found[1]), int(found[2])) if found else None
