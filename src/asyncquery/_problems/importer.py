"""Runs a user's Python file so that it imports its neighbours, as a script would.

Putting its folder on `sys.path` would not do: two solvers may each have a `helper.py`.
"""

from __future__ import annotations

import builtins
import sys
import zlib
from pathlib import Path
from types import ModuleType
from typing import Any

from .._rules.textfiles import read_bytes


def run_file(path: Path) -> ModuleType:
    """Run a Python file as a new module, with new copies of the neighbours that it imports."""
    return _Neighbourhood(path.parent).execute(path.stem.replace(".", "_"), path)


class _Neighbourhood:
    """The modules of one folder, which import each other and no other folder's."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._prefix = f"folder{zlib.crc32(bytes(folder)):x}"
        self._modules: dict[str, ModuleType] = {}
        self._elsewhere = set(sys.builtin_module_names) | {"asyncquery"}
        self._builtins = {**vars(builtins), "__import__": self._import}

    def execute(self, name: str, path: Path) -> ModuleType:
        """Run a file of the folder as the module of this name."""
        module = self._modules[name] = ModuleType(f"{self._prefix}.{name}")
        is_package = path.is_dir() or path.name == "__init__.py"
        module.__file__ = str(path)
        module.__package__ = name if is_package else name.rpartition(".")[0]
        vars(module)["__builtins__"] = self._builtins
        # Dataclasses and pickle look a class's module up by name.
        sys.modules.setdefault(self._prefix, ModuleType(self._prefix))
        sys.modules[module.__name__] = module
        try:
            if not path.is_dir():
                exec(compile(read_bytes(path), path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del self._modules[name]
            raise
        return module

    def _find(self, name: str) -> Path | None:
        place = self._folder.joinpath(*name.split("."))
        for path in (place / "__init__.py", place.with_name(place.name + ".py")):
            if path.is_file():
                return path
        return place if place.is_dir() and any(place.glob("*.py")) else None

    def _is_local(self, top: str) -> bool:
        if top in self._modules:
            return top not in sys.stdlib_module_names
        if top in self._elsewhere:
            return False
        path = self._find(top)
        if path is not None and path.is_dir():  # a bare folder loses to any installed module
            from importlib.util import find_spec

            path = None if find_spec(top) else path
        if path is None:
            self._elsewhere.add(top)
        return path is not None

    def _module(self, name: str) -> ModuleType:
        if name not in self._modules:
            parent, _, child = name.rpartition(".")
            holder = self._module(parent) if parent else None
            path = self._find(name)
            if path is None:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            module = self._modules.get(name) or self.execute(name, path)
            if holder is not None:
                setattr(holder, child, module)
        return self._modules[name]

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if level:
            parts = globals["__package__"].split(".")
            name = ".".join(filter(None, [*parts[: len(parts) - level + 1], name]))
        elif not self._is_local(name.partition(".")[0]):
            return builtins.__import__(name, globals, locals, fromlist, 0)
        module = self._module(name) if name else ModuleType(self._prefix)
        for item in fromlist or ():
            inner = f"{name}.{item}".lstrip(".")
            if item != "*" and not hasattr(module, item) and self._find(inner):
                setattr(module, item, self._module(inner))
        return module if fromlist else self._module(name.partition(".")[0])
