"""Finds how a program can become a zygote: a process that is up, and forks for each case."""

from __future__ import annotations

import ast
import os
import re
import shutil
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .._process.host import Host, Zygote
from .._process.launching import Built, command, run_tool
from .._process.system import ZYGOTE, Launch
from .._process.zygote import HARMLESS
from .._rules.errors import UsageError
from .cache import cached, fingerprint
from .python_files import without_warnings

NATIVE_SOURCE = Path(__file__).parent.with_name("_process") / "zygote.c"

# At this pace 150 runs see 70 seeds or layouts, so a bug of one in eight has 1 in 10,000 to hide.
_SLOW_PACE = 32
_QUICK_PACE = 0.1
_SEES_HASHES = {"hash", "id", "__hash__", "eval", "exec", "__import__"}
_PATIENCE = 30
_MAX_SEARCHED = 64 << 20
# Any other library may draw a seed or start a thread as it loads, which would be before the fork.
_HARMLESS = re.compile(rb"(\S*/ld-|linux-vdso|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so)\S*")


def zygote_for(running: Sequence[str], flags: Sequence[str]) -> Callable[[Launch], Zygote] | None:
    """Return the function that makes a script's zygote, or None if it can have none.

    `running` is the `run` command of the script's language.
    """
    interpreter, *rest = running
    is_python = interpreter == "{python}" or re.fullmatch(r"(.*/)?pypy3[\d.]*", interpreter)
    return python_zygote if is_python and rest == ["{flags}", "{main}"] and not flags else None


def python_zygote(launch: Launch) -> Zygote:
    """Describe how to start a Python script as a zygote, and how often to replace that."""
    interpreter, script = launch.argv
    zygote = replace(launch, argv=[interpreter, str(NATIVE_SOURCE.with_suffix(".py")), script])
    with suppress(OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        with without_warnings():
            tree = ast.parse(Path(script).read_bytes())
        signs = [_may_see_hashes]
        if "pypy" not in Path(interpreter).name:  # whose sets keep the order of insertion
            signs.append(_may_make_a_set)
        if not any(sign(node) for node in ast.walk(tree) for sign in signs):
            return Zygote(zygote, _QUICK_PACE)
    return Zygote(zygote, _SLOW_PACE)


def _may_see_hashes(node: ast.AST) -> bool:
    """Tell whether a piece of a script could depend on the hash seed, or on addresses."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name in _SEES_HASHES
        case ast.Import(names=names):
            return not {alias.name for alias in names} <= {*HARMLESS, "sys", "os"}
        case ast.ImportFrom(module=module):
            return module not in {*HARMLESS, "sys", "os"}
    return False


def _may_make_a_set(node: ast.AST) -> bool:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name in ("set", "frozenset")
        case ast.BinOp():  # on the views of dictionaries, operators make sets
            calls = [x.func for x in (node.left, node.right) if isinstance(x, ast.Call)]
            return any(isinstance(x, ast.Attribute) and x.attr in ("keys", "items") for x in calls)
    return isinstance(node, (ast.Set, ast.SetComp))


async def object_to_link(host: Host) -> list[str]:
    """Return the object file that makes a static program its own zygote, if it can be built."""
    path = await _compiled("zygote.o", ["-c"], host)
    return [path] if path else []


async def note_run(built: Built, host: Host) -> None:
    """Give a native program its zygote, once it turns out to run often."""
    built.runs += 1
    if built.runs != _SLOW_PACE or built.executable is None or not host.system.can_fork:
        return
    with suppress(OSError):  # it then goes on starting afresh
        is_set_id = os.stat(built.executable).st_mode & (stat.S_ISUID | stat.S_ISGID)
        if is_set_id or "LD_PRELOAD" in os.environ or "LD_BIND_NOW" in os.environ:
            return
        with open(built.executable, "rb") as file:
            content = file.read(_MAX_SEARCHED)
        if not content.startswith(b"\x7fELF"):
            return
        if ZYGOTE + b"=" in content:
            built.zygote = lambda launch: Zygote(launch, _SLOW_PACE)
        elif library := await _library_to_preload(built.executable, host):
            # Symbols are then looked up once, and not in every fork.
            preload = {b"LD_PRELOAD": os.fsencode(library), b"LD_BIND_NOW": b"1"}
            built.zygote = lambda launch: Zygote(
                replace(launch, environment=launch.environment | preload), _SLOW_PACE
            )


async def _library_to_preload(executable: str, host: Host) -> str | None:
    """Return the library that makes a dynamic executable a zygote, if it is safe to preload."""
    library = await _compiled("zygote.so", ["-shared", "-Wl,-z,now"], host)
    if library is None:
        return None
    listing = await _output_of(["env", f"LD_PRELOAD={library}", "ldd", executable], host)
    loaded = re.findall(rb"(?m)^\s*(\S+)", listing or b"")
    others = [name for name in loaded if not _HARMLESS.fullmatch(name)]
    return library if others == [os.fsencode(library)] else None


async def _compiled(name: str, flags: Sequence[str], host: Host) -> str | None:
    """Compile zygote.c into the cache, and return the result's path, or None if that fails."""

    async def make(out: Path) -> None:
        argv = ["gcc", "-O2", "-fPIC", *flags, "-o", str(out / name), str(NATIVE_SOURCE)]
        if await _output_of(argv, host) is None:
            raise UsageError(f"cannot build {name}")

    if host.system.has_recent_glibc and shutil.which("gcc"):
        with suppress(UsageError):
            key = fingerprint([name, flags, os.uname().machine], [NATIVE_SOURCE])
            return str(await cached(key, make) / name)
    return None


async def _output_of(argv: Sequence[str], host: Host) -> bytes | None:
    with suppress(UsageError):
        tool, output = await run_tool(command(argv), host, _PATIENCE)
        return output if tool.fault() is None else None
    return None
