"""Selects the top-level statements that a solver needs, so that its judge is left behind."""

from __future__ import annotations

import ast
import re
import sys
from contextlib import suppress
from dataclasses import dataclass, field

from .modules import OURS, Defined, Imported, Module, Modules, Symbol
from .scopes import Mention, mentions

_EVENT_LOOPS = ("asyncio", "anyio", "trio", "uvloop")
_SEES_SUBCLASSES = re.compile(r"__init_subclass__|__subclasses__|\(type\):")


class _NeedsTheEngine(Exception):
    """A statement uses a part of asyncquery that cannot be exported, such as `problem`."""


@dataclass
class Selection:
    """The statements that go into the exported file, and the builtins that they use."""

    modules: Modules
    # Each statement, with the symbols that it mentions and how many parts of a mention each takes.
    statements: dict[ast.stmt, list[tuple[Symbol, Mention, int]]] = field(default_factory=dict)
    builtins: set[str] = field(default_factory=set)

    def take(self, root: Defined) -> None:
        """Select a global's definition and all that it depends on, or raise UsageError."""
        try:
            self._take([(root.module, node) for node in root.module.binders[root.name]])
        except _NeedsTheEngine as error:
            module, node, name = error.args
            module.refuse(node, f"{name} belongs to the engine, which a real judge does not have")

    def take_side_effects(self) -> None:
        """Select what the used modules do on import, such as raising the recursion limit."""
        done: set[Module] = set()
        own_modules = [each for each in self.modules.order if not each.path.is_relative_to(OURS)]
        sees_subclasses = any(
            _SEES_SUBCLASSES.search(x) for each in own_modules for x in each.lines
        )
        while pending := [
            each for each in self.modules.order if self.uses(each) and each not in done
        ]:
            done.update(pending)
            for module in pending:
                for node in module.statements if module in own_modules else ():
                    is_subclass = isinstance(node, ast.ClassDef) and (node.bases or node.keywords)
                    if (is_subclass and sees_subclasses) or _has_side_effects(node, module):
                        with suppress(_NeedsTheEngine):
                            self._take([(module, node)])

    def uses(self, module: Module) -> bool:
        """Tell whether any statement of this module has been selected."""
        return any(node in self.statements for node in module.statements)

    def _take(self, pending: list[tuple[Module, ast.stmt]]) -> None:
        """Select these statements with their dependencies, or none if any needs the engine."""
        taken: dict[ast.stmt, list[tuple[Symbol, Mention, int]]] = {}
        for module, node in pending:
            if node in taken or node in self.statements:
                continue
            taken[node] = []
            self._check_inner_imports(module, node)
            for mention in mentions(node):
                if (found := self._symbol(module, mention)) is None:
                    continue
                symbol, used = found
                taken[node].append((symbol, mention, used))
                if isinstance(symbol, Defined):
                    pending += [
                        (symbol.module, each) for each in symbol.module.binders[symbol.name]
                    ]
        self.statements.update(taken)

    def _symbol(self, module: Module, mention: Mention) -> tuple[Symbol, int] | None:
        """Resolve a mention, and refuse what cannot be exported. Return None for a builtin."""
        name, node = mention.path[0], mention.nodes[0]
        found = self.modules.resolve(module, mention.path)
        if found is None:
            if name == "__file__":
                module.refuse(node, "it uses __file__, and will be submitted alone")
            self.builtins.add(name)
            return None
        symbol, used = found
        if isinstance(symbol, Module):
            module.refuse(node, f"the module {name} is used as a value; use its members instead")
        if isinstance(symbol, Defined) and symbol.name not in symbol.module.binders:
            module.refuse(node, f"{symbol.module.path.name} has no {symbol.name}")
        if isinstance(symbol, Imported):
            if symbol.top == "asyncquery":
                raise _NeedsTheEngine(module, node, symbol.name)
            is_loop = symbol.top in _EVENT_LOOPS
            _check_module(module, node if is_loop else module.imports[name][0], symbol.top)
        return symbol, used

    def _check_inner_imports(self, module: Module, statement: ast.stmt) -> None:
        for node in ast.walk(statement):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                names = ["." * node.level + (node.module or "")]
            for name in names:
                if self.modules.find(module, name):
                    module.refuse(node, f"import {name} at the top of the file, outside any block")
                _check_module(module, node, name.partition(".")[0])


def _check_module(module: Module, node: ast.AST, top: str) -> None:
    if top in _EVENT_LOOPS:
        module.refuse(node, f"it uses {top}, and an exported solver has no event loop")
    if top not in sys.stdlib_module_names:
        module.refuse(node, f"{top} is not in the standard library")


def _has_side_effects(node: ast.stmt, module: Module) -> bool:
    """Tell whether a top-level statement may do more than bind a name."""
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        # A decorator of the solver's own may register what it decorates.
        marks = [mention.path[0] for each in node.decorator_list for mention in mentions(each)]
        return "problem" not in marks and any(mark in module.binders for mark in marks)
    if isinstance(node, (ast.Assign, ast.AnnAssign)):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return any(isinstance(target, (ast.Attribute, ast.Subscript)) for target in targets)
    return True
