"""Reads source files, to find what else they name and where they start.

The scan is a first list, for before a build and for languages with no compiler to ask. Stored
fingerprints cover exactly what it finds, so it must not change: `inquiries.py` finds the rest.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from .._rules.errors import UsageError
from .._rules.textfiles import read_bytes

_HEADER_FOLDER = "-I|-iquote|-isystem|-idirafter"
_FORCED_HEADER = "-include|-imacros"
_TAKES_A_PATH = re.compile(f"{_HEADER_FOLDER}|{_FORCED_HEADER}|-L|-cp|-classpath|-r:|@")
_HEADER_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")

C_FAMILY = {".c", ".cc", ".cpp", ".cxx", ".c++", ".h", ".hh", ".hpp", ".hxx", ".inl", ".tpp"}
CODE = C_FAMILY | {".py", ".py3", ".pypy", ".rs", ".java", ".js", ".mjs", ".cjs", ".inc"}
CODE |= {".pas", ".php"}
_JAVA_TYPE = r"\b(?:class|interface|enum|record)\s+(\w+)"
_NOT_CODE = re.compile(r'//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\'')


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


def files_in(folder: Path) -> list[Path]:
    """List the visible files in a folder, at any depth. Given a file, list only that."""
    if not folder.is_dir():
        return [folder]

    def is_wanted(path: Path) -> bool:
        parts = path.relative_to(folder).parts
        return path.is_file() and not any(p.startswith(".") or p == "__pycache__" for p in parts)

    return sorted(filter(is_wanted, folder.rglob("*")))


def with_dependencies(sources: Sequence[Path], flags: Sequence[str] = ()) -> list[Path]:
    """List the sources, and the local files that they include or import, however indirectly."""
    searched = header_folders(flags)
    named = [Path(os.path.abspath(x)) for x in files_named_in(flags) if os.path.isfile(x)]
    found = list(dict.fromkeys([*sources, *named]))
    for path in found:
        for candidate in _mentions(path, found[0], searched):
            candidate = Path(os.path.abspath(candidate))
            if candidate not in found and os.path.isfile(candidate):
                found.append(candidate)
    return found


def _mentions(path: Path, main: Path, searched: list[Path]) -> Iterator[Path]:
    """Yield each place where a file that this one includes or imports might be."""
    text, folder = _text(path), path.parent
    if main.suffix.lower() in C_FAMILY:
        # `#define` too, since a macro may name a header.
        pattern = r'^[ \t]*#\s*(?:include|embed|define\s+\w+)\s*["<]([^">\n\0]+)[">]'
        for name in re.findall(pattern, text, re.MULTILINE):
            yield from (place / name for place in [folder, *searched])
    elif "py" in main.suffix:
        for module in _python_imports(text):
            dots = len(module) - len(module.lstrip("."))
            place = (folder / ("../" * (dots - 1))) if dots else main.parent
            for part in filter(None, module.split(".")):
                yield from (place / f"{part}.py", place / part / "__init__.py")
                place /= part
    elif path.suffix == ".rs":
        for name in re.findall(r"\bmod\s+(\w+)\s*;", text):
            for place in (folder, folder / path.stem):
                yield from (place / f"{name}.rs", place / name / "mod.rs")
        for name in re.findall(r'(?:include\w*!\s*\(|#\[path\s*=)\s*"([^"\0]+)"', text):
            yield folder / name
    elif path.suffix == ".java":
        used = set(re.findall(r"\b[A-Z]\w*", text)) - set(re.findall(_JAVA_TYPE, text))
        yield from (folder / f"{name}.java" for name in sorted(used))
    elif main.suffix == ".pas":
        units = re.findall(r"\w+", " ".join(re.findall(r"(?i)\buses\s([^;]*)", text)))
        names = [f"{unit}{suffix}" for unit in units for suffix in (".pas", ".pp")]
        for name in [*names, *re.findall(r"(?i)\{\$i(?:nclude)?\s+'?([^}'\0\n]+)", text)]:
            yield from (folder / name.strip(), folder / name.strip().lower())
    elif path.suffix == ".php":
        for name in re.findall(r"""(?:require|include)[^;"']*["']/?([^"'\0]+)["']""", text):
            yield folder / name
    elif path.suffix.endswith("js"):
        for name in re.findall(r"""(?:require\s*\(|from|import)\s*["'](\.[^"'\0]+)["']""", text):
            yield from (folder / name, folder / f"{name}.js", folder / name / "index.js")


def _python_imports(text: str) -> Iterator[str]:
    pattern = r"(?:^|[;:])[ \t]*(?:from\s+([\w.]+)\s+)?import\s+(\([^)]*\)|[^\n;#]+)"
    for parent, names in re.findall(pattern, text, re.MULTILINE):
        joint = "" if not parent or parent.endswith(".") else "."
        for name in re.findall(r"(?:^|[,(])\s*([\w.]+)", names) or [""]:
            yield parent + joint + name


def _text(path: Path) -> str:
    return read_bytes(path).decode("utf-8-sig", "replace")


def main_file(sources: Sequence[Path], entry: str | None) -> Path:
    """Choose the file where a program starts: by `entry`, by its name, or by what it holds."""
    stem = (entry or "").rpartition(".")[2].removesuffix("Kt").lower()
    for wanted in (entry, stem, "__main__", "main"):
        for path in sources:
            if wanted in (path.name, path.stem.lower()):
                return path
    if "py" in sources[0].suffix:
        imported = {each for path in sources for each in with_dependencies([path])[1:]}
        sources = [path for path in sources if path not in imported] or sources
    return next((path for path in sources if re.search(r"\b_*main_*\b", _text(path))), sources[0])


def compiler_name(path: Path) -> str:
    """Return the name under which a compiler will take this file, which may not be the user's."""
    if path.suffix == ".go":
        return "x" + re.sub(r"[\W_]", "", path.stem) + ".go"  # Go reads meaning into _ in a name
    if path.suffix == ".kt":
        return re.sub(r"[^A-Za-z0-9]", "_", path.stem).lstrip("0123456789_") + "_.kt"
    if path.suffix == ".java":
        for name, is_public, _ in _java_types(path):
            if is_public:
                return f"{name}.java"
    return path.name


def main_class(path: Path) -> str:
    """Return the full name of the class that the JVM should start, for this main file."""
    if path.suffix not in (".java", ".kt"):
        return path.stem
    package = re.search(r"^\s*package\s+([\w.]+)", _text(path), re.MULTILINE)
    if path.suffix == ".java":
        name = next((name for name, _, has_main in _java_types(path) if has_main), path.stem)
    else:
        stem = compiler_name(path).removesuffix(".kt")
        name = stem[0].upper() + stem[1:] + "Kt"
    return f"{package[1]}.{name}" if package else name


def _java_types(path: Path) -> list[tuple[str, bool, bool]]:
    """List each top-level type's name, whether it is public, and whether it has `main`."""
    types: list[tuple[str, bool, bool]] = []
    depth = 0
    pattern = rf"[{{}}]|(\bpublic\s+(?:\w+\s+)*?)?{_JAVA_TYPE}|\bvoid\s+(main)\s*\("
    for found in re.finditer(pattern, _NOT_CODE.sub(" ", _text(path))):
        depth += (found[0] == "{") - (found[0] == "}")
        if found[2] and depth == 0:
            types.append((found[2], bool(found[1]), False))
        elif found[3] and depth == 1 and types:
            types[-1] = (*types[-1][:2], True)
    return types
