"""Reads a solver's modules without running them, and finds what each name in them stands for."""

from __future__ import annotations

import ast
import importlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import decode_source, find_spec
from pathlib import Path
from typing import NamedTuple, NoReturn, TypeGuard

from .._core.errors import UsageError
from .._core.textfiles import read_bytes
from .._programs.coroutines import parse
from .scopes import bound_names, declared_global

OURS = Path(__file__).parent.parent  # the folder of the asyncquery package

_TYPE_CHECKING = re.compile(r"(\w+\.)?TYPE_CHECKING")


@dataclass(eq=False)
class Module:
    """One source file.

    Attributes:
        statements: Its top-level statements, apart from imports.
        binders: For each global, the statements that assign it.
        imports: For each imported name, its statement, the module, and the member if it is one.
    """

    path: Path  # a folder, for a package with no __init__.py
    lines: list[str] = field(default_factory=list)
    statements: list[ast.stmt] = field(default_factory=list)
    binders: dict[str, list[ast.stmt]] = field(default_factory=dict)
    imports: dict[str, tuple[ast.stmt, str, str | None]] = field(default_factory=dict)
    docstring: str | None = None

    def refuse(self, node: ast.AST, why: str) -> NoReturn:
        """Raise the UsageError that says why this node cannot be exported."""
        raise UsageError(f"{self.path}, line {getattr(node, 'lineno', 1)}: cannot export: {why}")


class Defined(NamedTuple):
    """A global of one of the modules that are joined into the exported file."""

    module: Module
    name: str


class Imported(NamedTuple):
    """A module that stays an import in the exported file, or a member of one."""

    module: str
    name: str | None = None

    @property
    def top(self) -> str:
        """The name of the top-level package."""
        return self.module.partition(".")[0]


Symbol = Defined | Imported


class Modules:
    """The modules that a solver imports from its own folder and from asyncquery."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._by_path: dict[Path, Module] = {}
        self.order: list[Module] = []  # each after those that it imports

    def load(self, path: Path) -> Module:
        """Read a module and those that it imports, unless that has been done."""
        if path not in self._by_path:
            module = self._by_path[path] = Module(path)
            if path.is_file():
                self._read(module)
            self.order.append(module)
        return self._by_path[path]

    def _read(self, module: Module) -> None:
        tree = parse(module.path)
        module.lines = decode_source(read_bytes(module.path)).split("\n")
        if module.path.parent == OURS / "_protocol":
            module.lines = _without_editor_help(module.lines, tree)
            tree = ast.parse("\n".join(module.lines))
        module.docstring = ast.get_docstring(tree)
        for node in _run_on_import(tree.body):
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                self._note_import(module, node)
            else:
                module.statements.append(node)
                for name in {*bound_names(node), *declared_global(node)}:
                    module.binders.setdefault(name, []).append(node)

    def _note_import(self, module: Module, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            (bound,) = bound_names(alias)
            if isinstance(node, ast.Import):
                self.find(module, alias.name)
                is_whole = alias.asname or not self.find(module, bound)
                module.imports[bound] = node, alias.name if is_whole else bound, None
                continue
            source = "." * node.level + (node.module or "")
            found = self.find(module, source)
            for name in self._star_names(found, source) if alias.name == "*" else [alias.name]:
                module.imports[alias.asname or name] = node, source, name
                self._submodule(found, name) if found else None

    def _star_names(self, module: Module | None, source: str) -> list[str]:
        """List the names that `from source import *` binds."""
        if module is not None:
            names = [*module.binders, *module.imports]
        elif source.partition(".")[0] in sys.stdlib_module_names:
            loaded = importlib.import_module(source)
            names = getattr(loaded, "__all__", dir(loaded))
        else:
            names = []
        return [name for name in names if not name.startswith("_")]

    def find(self, importer: Module, dotted: str) -> Module | None:
        """Load the module that an import names, if it is the solver's own or asyncquery's."""
        level = len(dotted) - len(dotted.lstrip("."))
        parts = [part for part in dotted.split(".") if part]
        if level:
            place = importer.path.parents[level - 1]
        elif parts[:2] == ["asyncquery", "solvers"] and (spec := find_spec("asyncquery.solvers")):
            place, parts = Path(str(spec.origin)).parent, parts[2:]
        elif parts[0] == "asyncquery":
            place, parts = OURS, parts[1:]
        else:
            place = self._folder
        path = _module_path(place.joinpath(*parts))
        if path is None or (path.is_dir() and not level and parts[0] in sys.stdlib_module_names):
            return None
        return self.load(path)

    def _submodule(self, package: Module, name: str) -> Module | None:
        if package.path.suffix == ".py" and package.path.name != "__init__.py":
            return None
        folder = package.path if package.path.is_dir() else package.path.parent
        path = _module_path(folder / name)
        return self.load(path) if path else None

    def resolve(self, module: Module, path: tuple[str, ...]) -> tuple[Symbol | Module, int] | None:
        """Find the symbol that a dotted name starts with, and how many of its parts name it.

        Return None if the module does not bind the name, which is then a builtin.
        """
        found, used = self._look_up(module, path[0], set()), 1
        while isinstance(found, Module) and used < len(path):
            found, used = self._member(found, path[used], set()), used + 1
        return None if found is None else (found, used)

    def _member(self, module: Module, name: str, seen: set[Module]) -> Symbol | Module:
        if module.path == OURS / "__init__.py" and name not in module.imports:
            return Imported("asyncquery", name)
        found = None if module in seen else self._look_up(module, name, seen)
        if isinstance(found, Defined) and found.name not in found.module.binders:
            return self._submodule(module, name) or found  # a `*` led back to where we began
        return found or self._submodule(module, name) or Defined(module, name)

    def _look_up(self, module: Module, name: str, seen: set[Module]) -> Symbol | Module | None:
        if name in module.binders:
            return Defined(module, name)
        if name not in module.imports:
            return None
        _, source, member = module.imports[name]
        found = self.find(module, source)
        if found is None:
            return Imported(source, member)
        return found if member is None else self._member(found, member, seen | {module})


def _module_path(place: Path) -> Path | None:
    for path in (place / "__init__.py", place.with_name(place.name + ".py")):
        if path.is_file():
            return path
    return place if place.is_dir() and any(place.glob("*.py")) else None


def _run_on_import(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield the statements that take effect when a module is imported."""
    for node in body:
        if _is_for_type_checkers(node):
            yield from _run_on_import(node.orelse)
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            yield from [node] if node.orelse else []
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield node


def _is_for_type_checkers(node: ast.AST) -> TypeGuard[ast.If]:
    return isinstance(node, ast.If) and bool(_TYPE_CHECKING.fullmatch(ast.unparse(node.test)))


def _without_editor_help(lines: list[str], tree: ast.Module) -> list[str]:
    """Drop the overloads of methods, and cut docstrings to a line, as judges limit file sizes."""
    kept = dict(enumerate(lines, 1))
    for node in ast.walk(tree):
        if _is_for_type_checkers(node) and node not in tree.body:
            for number in range(node.lineno, (node.end_lineno or 0) + 1):
                del kept[number]
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef)) and ast.get_docstring(node):
            first, last = node.body[0].lineno, node.body[0].end_lineno or 0
            kept[first] += '"""' if last > first else ""
            for number in range(first + 1, last + 1):
                del kept[number]
    return [line for line in kept.values() if not line.lstrip().startswith("# fmt:")]
