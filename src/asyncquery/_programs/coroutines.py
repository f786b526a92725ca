"""Tells a coroutine solver from a script by parsing it, since importing a script would run it."""

from __future__ import annotations

import ast
import warnings
from pathlib import Path

from .._core.errors import UsageError
from .._core.textfiles import read_bytes


def parse(path: Path) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(read_bytes(path), path)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = getattr(error, "lineno", None) or 1
        raise UsageError(f"{path}, line {line}: {getattr(error, 'msg', error)}") from None


def is_coroutine_solver(path: Path) -> bool:
    """One that only awaits its requests counts too, unless the file itself starts it."""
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
