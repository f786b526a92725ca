"""Finds how a program can become a zygote: a process that is up, and forks for each case."""

from __future__ import annotations

import os
import re
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .._core.errors import UsageError
from .._system.interface import ZYGOTE, Launch
from .cache import cached, fingerprint
from .host import Host
from .launching import Built, command, run_tool

FRESH_RUNS = 20  # of a native program. Fewer would not repay the look at its libraries.
NATIVE_SOURCE = Path(__file__).parent.with_name("_system") / "zygote.c"

_PATIENCE = 30
_MAX_SEARCHED = 64 << 20
# Any other library may draw a seed or start a thread as it loads, which would be before the fork.
_HARMLESS = re.compile(rb"(\S*/ld-|linux-vdso|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so)\S*")


def python_zygote(launch: Launch) -> Launch:
    interpreter, *script = launch.argv
    return replace(launch, argv=[interpreter, str(NATIVE_SOURCE.with_suffix(".py")), *script])


async def object_to_link(host: Host) -> list[str]:
    """What a static program needs in order to be its own zygote, if it can be had."""
    path = await _compiled("zygote.o", ["-c"], host)
    return [path] if path else []


async def note_run(built: Built, host: Host) -> None:
    """Give a native program its zygote, once it turns out to run often."""
    built.runs += 1
    if built.runs != FRESH_RUNS or built.executable is None or not host.system.can_fork:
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
            built.zygote = lambda launch: launch
        elif library := await _library_to_preload(built.executable, host):
            # Symbols are then looked up once, and not in every fork.
            preload = {b"LD_PRELOAD": os.fsencode(library), b"LD_BIND_NOW": b"1"}
            built.zygote = lambda launch: replace(launch, environment=launch.environment | preload)


async def _library_to_preload(executable: str, host: Host) -> str | None:
    library = await _compiled("zygote.so", ["-shared", "-Wl,-z,now"], host)
    if library is None:
        return None
    listing = await _output_of(["env", f"LD_PRELOAD={library}", "ldd", executable], host)
    loaded = re.findall(rb"(?m)^\s*(\S+)", listing or b"")
    others = [name for name in loaded if not _HARMLESS.fullmatch(name)]
    return library if others == [os.fsencode(library)] else None


async def _compiled(name: str, flags: Sequence[str], host: Host) -> str | None:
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
