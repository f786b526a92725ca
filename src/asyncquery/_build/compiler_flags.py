"""Splits commands into words, and finds the paths among a compiler's flags."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from .._rules.errors import UsageError

_HEADER_FOLDER = "-I|-iquote|-isystem|-idirafter"
_FORCED_HEADER = "-include|-imacros"
_TAKES_A_PATH = re.compile(f"{_HEADER_FOLDER}|{_FORCED_HEADER}|-L|-cp|-classpath|-r:|@")
_HEADER_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")


def split_words(text: str) -> list[str]:
    """Split text into words as a shell would, but keep backslashes on Windows.

    Raises UsageError for a quote that is left open.
    """
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    lexer.escape = "" if os.name == "nt" else "\\"
    try:
        return list(lexer)
    except ValueError as error:
        raise UsageError(f"cannot split {text!r} into words: {error}") from None


def anchored(flags: Sequence[str], folder: Path) -> list[str]:
    """Make the paths in flags absolute, so that they mean the same wherever the compiler runs.

    `~` is the home folder, and a relative path is looked for in `folder`.
    """
    words = []
    for before, flag in zip(["", *flags], flags):
        option, path = _option_and_path(flag)
        target = folder / os.path.expanduser(path)
        if path and (option or _TAKES_A_PATH.fullmatch(before)):
            is_path = path.startswith("~") or os.path.exists(target)
        else:  # `-X dev` names no path, even beside something called dev
            is_path = bool(re.search(r"[./\\]", path)) and os.path.isfile(target)
        words.append(option + str(target) if is_path else flag)
    return words


def without_folder(word: str) -> str:
    """Cut an absolute path in a flag down to its last name, which is the same on any machine."""
    option, path = _option_and_path(word)
    is_path = os.path.isabs(path) and (option or os.path.exists(path))
    return option + Path(path).name if is_path else word


def header_folders(flags: Sequence[str]) -> list[Path]:
    """List the folders that flags and the environment add to a C compiler's search."""
    listed = [x for name in _HEADER_VARIABLES for x in os.environ.get(name, "").split(os.pathsep)]
    return [*_values(flags, _HEADER_FOLDER), *map(Path, filter(None, listed))]


def files_named_in(flags: Sequence[str]) -> Iterator[Path]:
    """Yield each place where a source, header or library that the flags name might be."""
    yield from (Path(flag.removeprefix("@")) for flag in flags if not flag.startswith("-"))
    for header in _values(flags, _FORCED_HEADER):
        yield from (folder / header for folder in [Path(), *header_folders(flags)])
    for folder, name in product(_values(flags, "-L"), _values(flags, "-l")):
        yield folder / f"lib{name}.a"


def _option_and_path(flag: str) -> tuple[str, str]:
    found = _TAKES_A_PATH.match(flag)
    return (found[0], flag[found.end() :]) if found else ("", flag)


def _values(flags: Sequence[str], options: str) -> list[Path]:
    """List the values of these options. A value is joined to its option, or is the next word."""
    pairs = (
        (re.fullmatch(f"(?:{options})(.*)", flag), after)
        for flag, after in zip(flags, [*flags[1:], ""])
    )
    return [Path(found[1] or after) for found, after in pairs if found]
