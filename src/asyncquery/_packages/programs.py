"""A package's files as programs, built as its contest would have built them."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from .._core.textfiles import read_bytes
from .._programs.build import files_in
from .._programs.cache import fingerprint, stored
from .._programs.compatibility import first_too_new, imported_modules
from .._programs.program import Program, with_recipe

# A contest's C++ may be too old or too new for our default.
_OTHER_STANDARDS = ("-std=gnu++17", "-std=gnu++23", "-std=gnu++14")
_LANGUAGE_NAMES = {
    **dict.fromkeys((".cpp", ".cc", ".cxx", ".c++", ".C"), "cpp"),
    **dict.fromkeys((".py", ".py3"), "python3"),
    ".c": "c",
    ".java": "java",
    ".kt": "kotlin",
    ".rs": "rust",
    ".go": "go",
    ".js": "javascript",
}


def is_ignored(path: Path) -> bool:
    return path.name.startswith((".", "-")) or path.name == "__pycache__"


def visible(folder: Path) -> list[Path]:
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted((each for each in entries if not is_ignored(each)), key=lambda each: each.name)


def as_program(path: Path, flags: Sequence[str] = (), scripted: bool = False) -> Program:
    is_cpp = any(_LANGUAGE_NAMES.get(each.suffix) == "cpp" for each in files_in(path))
    others = _OTHER_STANDARDS if is_cpp else ()
    program = Program(path, flags=flags if is_cpp else ())
    return with_recipe(program, scripted=scripted, brings_data=True, other_flags=others)


def prepared(path: Path, constants: Mapping[str, str], include: Path | None = None) -> Path:
    """The program with included files copied over it and constants filled in."""
    top = path if path.is_dir() else path.parent
    sources = {each.relative_to(top): each for each in files_in(path)}
    included = {}
    if include is not None and include.is_dir():
        names = [_LANGUAGE_NAMES.get(each.suffix, "") for each in sources]
        for folder in (include / name for name in [*filter(None, names), "default"]):
            if folder.is_dir():
                included = {each.relative_to(folder): each for each in files_in(folder)}
                break
    if not (constants or included):
        return path
    original = {name: read_bytes(each) for name, each in {**sources, **included}.items()}
    contents = {name: filled_in(text, constants) for name, text in original.items()}
    if contents == original and not included:
        return path

    def fill(folder: Path) -> None:
        for name, content in contents.items():
            (folder / path.name / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / path.name / name).write_bytes(content)

    return stored(fingerprint([path.name, contents], []), fill) / path.name


def filled_in(text: bytes, constants: Mapping[str, str]) -> bytes:
    def fill(found: re.Match[bytes]) -> bytes:
        name = found[1].decode()
        return constants[name].encode() if name in constants else found[0]

    return re.sub(rb"\{\{([A-Za-z_][\w.]*)\}\}", fill, text)


def on_pypy_if_it_can(program: Program) -> Program:
    """Contests run Python submissions on PyPy, and their time limits count on it."""
    assert isinstance(program.source, Path)
    files = [each for each in files_in(program.source) if each.suffix in _LANGUAGE_NAMES]
    if not files or any(_LANGUAGE_NAMES[each.suffix] != "python3" for each in files):
        return program
    version = _pypy_version(shutil.which("pypy3"))
    at_hand = {*sys.stdlib_module_names, *(each.stem for each in files)}
    for source in (read_bytes(each).decode("utf-8-sig", "replace") for each in files):
        if version is None or "python2" in source.partition("\n")[0]:
            return program
        try:
            if first_too_new(source, version) or not at_hand.issuperset(imported_modules(source)):
                return program
        except (SyntaxError, ValueError, RecursionError):
            return program
    return replace(program, language="pypy")


@cache
def _pypy_version(command: str | None) -> tuple[int, int] | None:
    if command is None:
        return None
    said = subprocess.run([command, "--version"], capture_output=True, text=True).stdout
    found = re.match(r"Python (\d+)\.(\d+)", said)
    return (int(found[1]), int(found[2])) if found else None
