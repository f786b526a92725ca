"""Prepares programs that are in no language: commands, executables and folders with scripts."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from .._core.errors import Fault, UsageError, Verdict
from .cache import cached, fingerprint
from .host import Host
from .launching import Built, command
from .layout import is_executable
from .program import Program, recipe_of
from .sources import files_in
from .tools import compiler_queue, run_compiler


def ready_made(argv: Sequence[str], program: Program, folder: str | None) -> Built:
    """Prepare a command that needs no build. It runs in `folder`, or else in a scratch folder."""
    found = shutil.which(argv[0])
    if found is None:
        why = "it is not executable" if os.path.isfile(argv[0]) else "there is no such command"
        raise UsageError(f"cannot run {argv[0]}: {why}")
    if program.sandbox:
        from .confinement import confined_command

        return confined_command(argv, found)
    built = command([os.path.abspath(found), *argv[1:]], folder)
    if program.warm_start and len(argv) == 1:
        built.executable = os.path.abspath(found)
    return built


def scripted_folder(program: Program) -> Path | None:
    """Return the program's folder if it builds or runs by its own scripts, as ICPC's may."""
    source = program.source
    if not (recipe_of(program).scripted and isinstance(source, Path)):
        return None
    return source if any(os.path.isfile(source / name) for name in ("build", "run")) else None


async def build_scripted(source: Path, host: Host) -> Built:
    """Run a folder's `build` script in a copy of it, and prepare its `run` script."""
    files = await host.off_loop(lambda: files_in(source))
    names = [str(path.relative_to(source)) for path in files]

    def copy(out: Path) -> None:
        for name in names:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, out / name)
            (out / name).chmod(0o755)  # a zip file loses the executable bit

    async def make(out: Path) -> None:
        await host.off_loop(lambda: copy(out))
        if (out / "build").is_file():
            await run_compiler(_script(out / "build"), host, source.name)
        if not any((out / name).is_file() for name in ("run", "runjury")):
            raise Fault(Verdict.CE, f"the build script of {source.name} made no file named run")

    key = await host.off_loop(lambda: fingerprint(names, files))
    async with compiler_queue():
        out = await cached(key, make, host)
    # DOMjudge's `run` joins the pipes itself, and its build leaves the validator as `runjury`.
    return _script(out / ("runjury" if (out / "runjury").is_file() else "run"))


def _script(path: Path) -> Built:
    return command([str(path)] if is_executable(path) else ["sh", str(path)], str(path.parent))
