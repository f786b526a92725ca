"""Finds what Python source needs of its interpreter, without running it."""

from __future__ import annotations

import ast
import re

from .coroutines import without_warnings

# Vermin sees these only on literals, as it infers no types.
_METHODS = {"bit_count": (3, 10), "removeprefix": (3, 9), "removesuffix": (3, 9)}
_GENERICS = {"list", "dict", "set", "frozenset", "tuple", "type"}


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
