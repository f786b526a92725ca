"""Applies Python's scope rules, to find what a statement binds and which globals it uses."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Mention(NamedTuple):
    """One use of a global with its attributes, as in `a.b.c`. `nodes[i]` spells `path[i]`."""

    path: tuple[str, ...]
    nodes: tuple[ast.AST, ...]
    hidden: frozenset[str]  # local names at that place, which no renamed global may take


def bound_names(node: ast.AST) -> Iterator[str]:
    """Yield the names that a node binds in the scope that holds it."""
    if isinstance(node, _DEFINITIONS):
        yield node.name
    elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, _COMPREHENSIONS):
        for inner in ast.walk(node):
            yield from [inner.target.id] if isinstance(inner, ast.NamedExpr) else []
    elif not isinstance(node, ast.Lambda):
        if isinstance(node, ast.ExceptHandler) and node.name:
            yield node.name
        for child in ast.iter_child_nodes(node):
            yield from bound_names(child)


def declared_global(node: ast.AST) -> set[str]:
    """Return the names in the `global` statements anywhere inside a node."""
    return {name for each in ast.walk(node) if isinstance(each, ast.Global) for name in each.names}


def mentions(
    node: ast.AST, hidden: frozenset[str] = frozenset(), enclosing: frozenset[str] | None = None
) -> Iterator[Mention]:
    """Yield each use of a global in a node, except in annotations, which are never evaluated.

    `hidden` has the local names at that place. In a class body, `enclosing` has those of the
    functions around the class, which are the only ones that its methods see.
    """
    chain: list[ast.AST] = [node]
    while isinstance(chain[0], ast.Attribute):
        chain.insert(0, chain[0].value)
    if isinstance(first := chain[0], ast.Name):
        if first.id not in hidden:
            attributes = [each.attr for each in chain if isinstance(each, ast.Attribute)]
            yield Mention((first.id, *attributes), tuple(chain), hidden)
        return
    if isinstance(node, ast.Global):
        yield from (Mention((name,), (node,), hidden) for name in node.names)
    if isinstance(node, _DEFINITIONS) and node.name not in hidden:
        yield Mention((node.name,), (node,), hidden)
    outside, inside, own = _split_by_scope(node)
    if isinstance(node, ast.AnnAssign) and enclosing is not None and "ClassVar" in ast.dump(node):
        outside.append(node.annotation)  # a dataclass looks this one up
    for child in outside:
        yield from mentions(child, hidden, enclosing)
    visible = hidden if enclosing is None else enclosing  # a class's names stop at its methods
    for child in inside:
        if not isinstance(node, ast.ClassDef):
            yield from mentions(child, visible | own)
            continue
        # In a class, a name is global until a statement has bound it.
        for mention in mentions(child, visible | own, visible):
            is_binding = mention.nodes[0] is child or _is_stored(mention.nodes[0])
            if not (is_binding and mention.path[0] not in declared_global(child)):
                yield mention
        own |= set(bound_names(child))


def _is_stored(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)


def _split_by_scope(node: ast.AST) -> tuple[list[ast.AST], list[ast.AST], set[str]]:
    """Return the children outside the scope that a node opens, those inside, and its locals."""
    if isinstance(node, _FUNCTIONS):
        body: list[ast.AST] = [*node.body] if isinstance(node.body, list) else [node.body]
        defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        own = {each.arg for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)}
        own |= {name for child in body for name in bound_names(child)} - declared_global(node)
        return [*getattr(node, "decorator_list", []), *defaults], body, own
    if isinstance(node, ast.ClassDef):
        return [*node.decorator_list, *node.bases, *node.keywords], [*node.body], set()
    if isinstance(node, _COMPREHENSIONS):
        first, *rest = node.generators
        own = {name for each in node.generators for name in bound_names(each.target)}
        results = [x for x in ast.iter_child_nodes(node) if not isinstance(x, ast.comprehension)]
        return [first.iter], [first.target, *first.ifs, *rest, *results], own
    skipped = node.annotation if isinstance(node, ast.AnnAssign) else None
    return [child for child in ast.iter_child_nodes(node) if child is not skipped], [], set()
