"""Looks into Python files by parsing them, since importing a script would run it."""

from __future__ import annotations

import ast
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._rules.errors import UsageError
from .._rules.textfiles import read_bytes

_NOT_PARSED = (SyntaxError, ValueError, RecursionError, MemoryError)
_QUICKLY_COMPILED = 32 << 10  # bytes. The compiler keeps the GIL, and so stops the event loop.
_DEFAULT_LIMITS = (1000, sys.int_info.default_max_str_digits)
_filters = threading.Lock()


# Vermin sees these only on literals, as it infers no types.
_METHODS = {"bit_count": (3, 10), "removeprefix": (3, 9), "removesuffix": (3, 9)}
_GENERICS = {"list", "dict", "set", "frozenset", "tuple", "type"}


@contextmanager
def without_warnings() -> Iterator[None]:
    """Hide what the parser says of users' code. Threads take turns, as the filters are global."""
    with _filters, warnings.catch_warnings(action="ignore"):
        yield


def surely_compiles(path: Path) -> bool:
    """Say whether a fresh Python would compile this file. False means that one must be asked."""
    source = read_bytes(path)
    limits = sys.getrecursionlimit(), sys.get_int_max_str_digits()
    if len(source) > _QUICKLY_COMPILED or limits != _DEFAULT_LIMITS:
        return False
    try:
        with without_warnings():
            compile(source, path, "exec", dont_inherit=True, optimize=0)
    except _NOT_PARSED:
        return False
    return True


def parse(path: Path) -> ast.Module:
    """Parse a Python file. Raises UsageError, with the line, if it is not valid."""
    try:
        with without_warnings():
            return ast.parse(read_bytes(path), path)
    except _NOT_PARSED as error:
        line = getattr(error, "lineno", None) or 1
        raise UsageError(f"{path}, line {line}: {getattr(error, 'msg', error)}") from None


def is_coroutine_solver(path: Path) -> bool:
    """Say whether a file defines `async def solve` for us to drive.

    A `solve` that never yields counts too, unless the file is a script that starts it itself.
    """
    if path.suffix != ".py" or not path.is_file() or b"async" not in read_bytes(path):
        return False
    try:
        tree = parse(path)
    except UsageError:
        return False  # as a script, it gets CE
    for node in tree.body:
        if isinstance(node, ast.AsyncFunctionDef) and node.name == "solve":
            is_used = any(isinstance(x, ast.Name) and x.id == "solve" for x in ast.walk(tree))
            return _yields(node) or not is_used
    return False


def _yields(function: ast.AST) -> bool:
    inner = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
    return any(
        isinstance(child, ast.Yield) or (not isinstance(child, inner) and _yields(child))
        for child in ast.iter_child_nodes(function)
    )


def top_level_names(path: Path) -> list[str]:
    """List the names that a Python file defines or imports with `from`."""
    names = []
    for node in parse(path).body:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            names.append(node.name)
        elif isinstance(node, ast.ImportFrom):
            names += [alias.asname or alias.name for alias in node.names]
        else:
            bound = [x for x in ast.walk(node) if isinstance(x, ast.Name)]
            names += [x.id for x in bound if isinstance(x.ctx, ast.Store)]
    return names


def imported_modules(source: str) -> set[str]:
    """Return the top-level names of the modules that the source imports."""
    names = set()
    for node in ast.walk(_parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module)
    return {name.partition(".")[0] for name in names}


def first_too_new(source: str, version: tuple[int, int]) -> tuple[int, str] | None:
    """Find the first line that `version` cannot run, and say why. Annotations do not count."""
    import vermin

    tree = _parse(source)
    needs = _unseen_needs(tree)
    try:
        _parse(source, version)
    except SyntaxError as error:  # its line is where the statement ends, so others go first
        needs.append((error.lineno or 1, "this syntax", (version[0], version[1] + 1)))
    config = vermin.Config()
    config.set_verbose(3)
    visitor = vermin.visit(source, config=config)
    visitor.minimum_versions()
    pattern = r"^\s*L(\d+)(?: C\d+)?: (.*) requires? .*\b3\.(\d+)$"
    for line, what, minor in re.findall(pattern, visitor.output_text(), re.MULTILINE):
        needs.append((int(line), what, (3, int(minor))))
    for number, what, (major, minor) in sorted(needs):
        if (major, minor) > version:
            return number, f"{what} needs Python {major}.{minor} or later"
    return None


def _unseen_needs(tree: ast.Module) -> list[tuple[int, str, tuple[int, int]]]:
    """List the line, the feature and its version for each new feature that Vermin misses."""
    nodes = list(ast.walk(tree))
    annotations = [getattr(node, key, None) for node in nodes for key in ("annotation", "returns")]
    skipped = {inner for node in annotations if node for inner in ast.walk(node)}
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    needs = []
    for node in nodes:
        if isinstance(node, ast.Attribute) and node.attr in _METHODS.keys() - own:
            needs.append((node.lineno, f"{node.attr}()", _METHODS[node.attr]))
        elif isinstance(node, ast.Match):
            needs.append((node.lineno, "match", (3, 10)))
        elif isinstance(node, ast.Subscript) and node not in skipped:
            name = getattr(node.value, "id", None)
            needs += [(node.lineno, f"{name}[...]", (3, 9))] if name in _GENERICS - own else []
    return needs


def _parse(source: str, version: tuple[int, int] | None = None) -> ast.Module:
    with without_warnings():
        return ast.parse(source, feature_version=version)
