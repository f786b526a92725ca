"""Confines a command with bubblewrap: no network, and only the system and the files named."""

from __future__ import annotations

import glob
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

from .._core.errors import UsageError

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib*", "/etc/ld.so*", "/etc/alternatives", "/etc/java*")
_SCRATCH_BYTES = 256 << 20
# Something has to be process 1, which gets no signals. Bubblewrap's own is not waited for, and
# the program's CPU time would be lost with it.
_INIT = ("/bin/sh", "-c", '"$@"; exit $?', "sandbox")


def check_available() -> None:
    if shutil.which("bwrap") is None:
        raise UsageError("the sandbox needs Linux and bubblewrap (Debian: apt install bubblewrap)")
    trial = subprocess.run(confine(["true"], []), capture_output=True, stdin=subprocess.DEVNULL)
    if trial.returncode:
        why = trial.stderr.decode("utf-8", "replace").strip()
        raise UsageError(f"bubblewrap cannot make a sandbox on this machine: {why}")


def check_hidden(secret: Path, readable: Iterable[Path]) -> None:
    secret = secret.resolve()
    folders = [path.resolve() for path in readable]
    if not any(secret.is_relative_to(folder) for folder in _masked()):
        folders += _system()
    for folder in folders:
        if secret.is_relative_to(folder):
            raise UsageError(f"the sandbox must show {folder}, so move {secret} out of it")


def toolchain(command: str) -> list[Path]:
    """The folders that a compiler or interpreter needs, where it is not the system's own."""
    if command == sys.executable:
        return [Path(sys.prefix), Path(sys.base_prefix)]
    found = shutil.which(command)
    if found is None:
        return []
    folders = [Path(found).absolute()]
    real = folders[0].resolve()
    if real.name == "rustup" or real.with_name("rustup").exists():
        return [real.parent, folders[0].parent, _rustup_home()]
    prefix = real.parent.parent
    if real.parent.name == "bin" and prefix not in (Path.home(), Path.home() / ".local"):
        folders.append(prefix)
    return [path for path in folders if not Path.cwd().is_relative_to(path) and not _shown(path)]


def our_folders() -> list[Path]:
    """Where this package lies, which is outside the environment if it is installed editable."""
    specs = map(find_spec, ("asyncquery", "asyncquery.solvers"))
    return [Path(spec.origin).parent for spec in specs if spec and spec.origin]


def confine(
    argv: Sequence[str],
    readable: Iterable[Path],
    writable: Path | None = None,
    environment: Iterable[tuple[str, str]] = (),
) -> list[str]:
    command = [str(shutil.which("bwrap")), "--unshare-all", "--die-with-parent", "--as-pid-1"]
    command += ["--cap-drop", "ALL", "--clearenv", "--proc", "/proc", "--dev", "/dev"]
    for folder in _system():
        command += ["--ro-bind", str(folder), str(folder)]
    for folder in [Path("/tmp"), Path("/work.d"), *_masked()]:
        command += ["--size", str(_SCRATCH_BYTES), "--tmpfs", str(folder)]
    for path in readable:
        command += ["--ro-bind-try", str(path), str(path)]
    if writable is not None:
        command += ["--bind", str(writable), str(writable)]
    variables = {"PATH": os.environ.get("PATH", os.defpath), "HOME": "/tmp", "LANG": "C.UTF-8"}
    variables.update(environment, RUSTUP_HOME=str(_rustup_home()))
    for name, value in variables.items():
        command += ["--setenv", name, value]
    command += ["--remount-ro", "/", "--remount-ro", "/dev", "--chdir", str(writable or "/work.d")]
    return [*command, *_INIT, *argv]


def with_files(command: list[str], folder: Path) -> list[str]:
    """A confined command that finds what is in this folder in its own, read-only."""
    place = command.index("--remount-ro")
    binds = [x for path in folder.iterdir() for x in ("--ro-bind", path, f"/work.d/{path.name}")]
    return [*command[:place], *map(str, binds), *command[place:]]


def _system() -> list[Path]:
    return [Path(path) for pattern in _SYSTEM for path in glob.glob(pattern)]


def _shown(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in _system())


def _masked() -> list[Path]:
    """The user's own folders, where they lie inside the system's, as /usr/src/app does."""
    return [path for path in (Path.home(), Path.cwd()) if _shown(path) and len(path.parts) > 3]


def _rustup_home() -> Path:
    return Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
