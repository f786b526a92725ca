"""Reads source files, to find what else they need and where they start."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from .._core.textfiles import read_bytes

_C_FAMILY = {".c", ".cc", ".cpp", ".cxx", ".c++", ".h", ".hh", ".hpp", ".hxx", ".inl", ".tpp"}
CODE = _C_FAMILY | {".py", ".py3", ".pypy", ".rs", ".java", ".js", ".mjs", ".cjs", ".inc"}
_JAVA_TYPE = r"\b(?:class|interface|enum|record)\s+(\w+)"
_NOT_CODE = re.compile(r'//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\'')


def with_dependencies(sources: Sequence[Path], flags: Sequence[str] = ()) -> list[Path]:
    """The sources, and the local files that they include or import, however indirectly."""
    searched = _values(flags, "-I|-iquote|-isystem|-idirafter")
    for variable in ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"):
        searched += map(Path, filter(None, os.environ.get(variable, "").split(os.pathsep)))
    named = [Path(os.path.abspath(x)) for x in _named_in(flags, searched) if os.path.isfile(x)]
    found = list(dict.fromkeys([*sources, *named]))
    for path in found:
        for candidate in _mentions(path, sources[0], searched):
            candidate = Path(os.path.abspath(candidate))
            if candidate not in found and os.path.isfile(candidate):
                found.append(candidate)
    return found


def anchored(flags: Sequence[str], folder: Path) -> list[str]:
    """Make the paths in flags absolute, so that they mean the same wherever the compiler runs."""
    words = []
    for before, flag in zip(["", *flags], flags):
        option = found[0] if (found := re.match(r"-I|-L|-i(quote|system|dirafter)|@", flag)) else ""
        path = flag.removeprefix(option)
        is_value = before in ("-D", "-U", "-l", "-x")
        is_path = path and not is_value and os.path.exists(folder / path)
        words.append(option + str(folder / path) if is_path else flag)
    return words


def _values(flags: Sequence[str], names: str) -> list[Path]:
    """Each is joined to its flag, or is the next word."""
    pairs = (
        (re.fullmatch(f"(?:{names})(.*)", flag), after)
        for flag, after in zip(flags, [*flags[1:], ""])
    )
    return [Path(found[1] or after) for found, after in pairs if found]


def _named_in(flags: Sequence[str], searched: list[Path]) -> Iterator[Path]:
    yield from (Path(flag.removeprefix("@")) for flag in flags if not flag.startswith("-"))
    for header in _values(flags, "-include|-imacros"):
        yield from (folder / header for folder in [Path(), *searched])
    for folder, name in product(_values(flags, "-L"), _values(flags, "-l")):
        yield folder / f"lib{name}.a"


def _mentions(path: Path, main: Path, searched: list[Path]) -> Iterator[Path]:
    text, folder = _text(path), path.parent
    if main.suffix.lower() in _C_FAMILY:
        # `#define` too, since a macro may name a header.
        pattern = r'^\s*#\s*(?:include|embed|define\s+\w+)\s*["<]([^">\n\0]+)[">]'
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
    """Where a program of several files starts."""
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
    """The name under which a compiler will take this file, which is not always the user's."""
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
    """The top-level types: the name, whether it is public, and whether it has `main`."""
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
