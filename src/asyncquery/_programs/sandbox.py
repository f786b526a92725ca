"""Confines a command with bubblewrap: no network, and only the system and the files named."""

from __future__ import annotations

import glob
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from .._core.errors import UsageError
from .._system.interface import Launch
from .host import Workspace

MAX_TASKS = 512  # processes and threads at once

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib*", "/etc/ld.so*", "/etc/alternatives", "/etc/java*")
# Something has to be process 1, which gets no signals. Bubblewrap's own is not waited for, and the
# program's CPU time would be lost with it, as would that of any process that outlived this one.
# Shells differ in their name for the limit on processes, and each reaps while it awaits a subshell.
_INIT = f"""[ $$ = 1 ] || exit 1
{{ ulimit -u {MAX_TASKS} || ulimit -p {MAX_TASKS}; }} 2>/dev/null
"$@"; status=$?
while kill -9 -1; do (:); done 2>/dev/null
exit $status"""


def check_available() -> None:
    if shutil.which("bwrap") is None:
        raise UsageError("the sandbox needs Linux and bubblewrap (Debian: apt install bubblewrap)")
    trial = subprocess.run(confine(["true"], []), capture_output=True, stdin=subprocess.DEVNULL)
    if trial.returncode:
        why = trial.stderr.decode("utf-8", "replace").strip()
        hint = " (it needs version 0.5 or later)" if "Unknown option" in why else ""
        raise UsageError(f"bubblewrap cannot make a sandbox on this machine: {why}{hint}")


def check_hidden(secret: Path, readable: Iterable[Path]) -> None:
    secret = secret.resolve()
    folders = [path.resolve() for path in readable]
    if not any(secret.is_relative_to(folder) for folder in _masked()):
        folders += _system()
    for folder in folders:
        if secret.is_relative_to(folder):
            raise UsageError(f"the sandbox must show {folder}, so move {secret} out of it")


def toolchain(command: str) -> list[Path]:
    """List the folders that a compiler or interpreter needs, where it is not the system's own."""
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
    """List where this package lies, which an editable install leaves outside the environment."""
    specs = map(find_spec, ("asyncquery", "asyncquery.solvers"))
    return [Path(spec.origin).parent for spec in specs if spec and spec.origin]


def confine(
    argv: Sequence[str], readable: Iterable[Path], writable: Path | None = None
) -> list[str]:
    """Wrap the command of a tool, such as a compiler, which may write only in `writable`."""
    mounts = ["--bind", str(writable), str(writable)] if writable else []
    return _wrap(argv, ["--tmpfs", "/tmp"], readable, [*mounts, "--chdir", str(writable or "/tmp")])


def confine_run(
    launch: Launch, readable: Iterable[Path], variables: dict[bytes, bytes], workspace: Workspace
) -> Launch:
    """Wrap a program. Its folder and its /tmp lie in the workspace, where they can be measured."""
    workspace.is_reusable = False
    temporary = os.path.join(workspace.root, "tmp")
    os.makedirs(temporary, exist_ok=True)
    last = ["--bind", workspace.folder, "/work.d", "--chdir", "/work.d"]
    for name, value in variables.items():
        last += ["--setenv", os.fsdecode(name), os.fsdecode(value)]
    argv = _wrap(launch.argv, ["--bind", temporary, "/tmp"], readable, last)
    return replace(launch, argv=argv, scratch=launch.scratch and (workspace.root,), wrappers=2)


def _wrap(
    argv: Sequence[str], first: list[str], readable: Iterable[Path], last: list[str]
) -> list[str]:
    """Make bubblewrap's command. A later mount goes on top of an earlier one."""
    command = [str(shutil.which("bwrap")), "--unshare-all", "--die-with-parent", "--as-pid-1"]
    command += ["--cap-drop", "ALL", "--clearenv", "--proc", "/proc", "--dev", "/dev", *first]
    variables = {"PATH": os.environ.get("PATH", os.defpath), "HOME": "/tmp", "LANG": "C.UTF-8"}
    for name, value in {**variables, "RUSTUP_HOME": str(_rustup_home())}.items():
        command += ["--setenv", name, value]
    for folder in _system():
        command += ["--ro-bind", str(folder), str(folder)]
    masked = _masked()
    for folder in masked:
        command += ["--tmpfs", str(folder)]
    for path in readable:
        command += ["--ro-bind-try", str(path), str(path)]
    command += last
    for folder in [*masked, Path("/dev"), Path("/")]:
        command += ["--remount-ro", str(folder)]
    return [*command, "/bin/sh", "-c", _INIT, "sandbox", *argv]


def _system() -> list[Path]:
    return [Path(path) for pattern in _SYSTEM for path in glob.glob(pattern)]


def _shown(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in _system())


def _masked() -> list[Path]:
    """List the user's own folders that lie inside the system's, as /usr/src/app does."""
    return [path for path in (Path.home(), Path.cwd()) if _shown(path) and len(path.parts) > 3]


def _rustup_home() -> Path:
    return Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
