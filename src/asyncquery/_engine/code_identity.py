"""Describes a Python function by its code and by all that it refers to, for fingerprints."""

from __future__ import annotations

import inspect
import re
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_MAX_DEPTH = 40


def code_identity(value: Any, path: tuple[int, ...] = (), seen: set[int] | None = None) -> object:
    """Return plain data that changes when the value's behaviour can, and not between processes."""
    seen = set() if seen is None else seen

    def inner(part: object) -> object:
        return code_identity(part, (*path, id(value)), seen)

    if id(value) in path or len(path) > _MAX_DEPTH:
        return "..."
    if isinstance(value, (FunctionType, type, ModuleType)):
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if _is_library(module) or id(value) in seen:
            return value.__name__
        seen.add(id(value))
    match value:
        case FunctionType():
            named = {x: value.__globals__.get(x) for x in _names(value.__code__)}
            for name, cell in zip(value.__code__.co_freevars, value.__closure__ or ()):
                with suppress(ValueError):  # it is not bound yet
                    named[name] = cell.cell_contents
            return inner([value.__code__, value.__defaults__, value.__kwdefaults__, named])
        case CodeType():
            return [value.co_code, value.co_names, inner(value.co_consts)]
        case ModuleType():
            with suppress(OSError):
                return Path(value.__file__ or "").read_bytes()
        case type():
            members = {k: v for k, v in vars(value).items() if callable(v) or k[:2] != "__"}
            return inner([value.__bases__, members])
        case MethodType():
            return inner([value.__func__, value.__self__])
        case partial():
            return inner([value.func, value.args, value.keywords])
        case list() | tuple():
            return list(map(inner, value))
        case dict():
            return list(map(inner, list(value.items())))
        case set() | frozenset():
            return sorted(repr(inner(item)) for item in value)
    if callable(value) and (wrapped := inspect.unwrap(value)) is not value:
        return inner(wrapped)
    if type(value).__module__.partition(".")[0] not in sys.stdlib_module_names:
        return inner([type(value), value.__getstate__() or value.__reduce_ex__(4)[1:2]])
    return re.sub(" at 0x[0-9a-f]+", "", repr(value))


def _is_library(module: str | None) -> bool:
    """Our own code is left out, so that results resume after an upgrade."""
    return (module or "").partition(".")[0] in ("asyncquery", *sys.stdlib_module_names)


def _names(code: CodeType) -> list[str]:
    nested = [x for each in code.co_consts if isinstance(each, CodeType) for x in _names(each)]
    return [*code.co_names, *nested]
