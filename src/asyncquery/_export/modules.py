"""A solver's modules, read without running them, and what each name in them stands for."""

from __future__ import annotations

import ast
import importlib
import sys
from dataclasses import dataclass, field
from importlib.util import decode_source, find_spec
from pathlib import Path
from typing import NamedTuple, NoReturn

from .._core.errors import UsageError
from .._core.textfiles import read_bytes
from .._programs.coroutines import parse
from .scopes import bound_names, declared_global

OURS = Path(__file__).parent.parent


@dataclass(eq=False)
class Module:
    path: Path  # a folder, for a package with no __init__.py
    lines: list[str] = field(default_factory=list)
    statements: list[ast.stmt] = field(default_factory=list)
    binders: dict[str, list[ast.stmt]] = field(default_factory=dict)
    imports: dict[str, tuple[ast.stmt, str, str | None]] = field(default_factory=dict)
    docstring: str | None = None

    def refuse(self, node: ast.AST, why: str) -> NoReturn:
        raise UsageError(f"{self.path}, line {getattr(node, 'lineno', 1)}: cannot export: {why}")


class Defined(NamedTuple):
    module: Module
    name: str


class Imported(NamedTuple):
    """From outside the solver's own files."""

    module: str
    name: str | None = None

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]


Symbol = Defined | Imported


class Modules:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._by_path: dict[Path, Module] = {}
        self.order: list[Module] = []  # each after those that it imports

    def load(self, path: Path) -> Module:
        if path not in self._by_path:
            module = self._by_path[path] = Module(path)
            if path.is_file():
                self._read(module)
            self.order.append(module)
        return self._by_path[path]

    def _read(self, module: Module) -> None:
        tree = parse(module.path)
        module.lines = decode_source(read_bytes(module.path)).split("\n")
        module.docstring = ast.get_docstring(tree)
        for node in tree.body:
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                self._note_import(module, node)
            elif not _is_inert(node):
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
            for name in self._all_of(found, source) if alias.name == "*" else [alias.name]:
                module.imports[alias.asname or name] = node, source, name
                self._submodule(found, name) if found else None

    def _all_of(self, module: Module | None, source: str) -> list[str]:
        if module is not None:
            names = [*module.binders, *module.imports]
        elif source.partition(".")[0] in sys.stdlib_module_names:
            loaded = importlib.import_module(source)
            names = getattr(loaded, "__all__", dir(loaded))
        else:
            names = []
        return [name for name in names if not name.startswith("_")]

    def find(self, importer: Module, dotted: str) -> Module | None:
        """None for a module that is not the solver's own, nor ours."""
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
        """What a dotted name starts with, and how many of its parts that takes. None: a builtin."""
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


def _is_inert(node: ast.stmt) -> bool:
    """A docstring, or a block that an import does not run."""
    if isinstance(node, ast.If) and not node.orelse:
        test = ast.unparse(node.test)
        return test.endswith("TYPE_CHECKING") or test == "__name__ == '__main__'"
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
