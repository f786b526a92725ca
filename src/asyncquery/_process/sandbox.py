"""Confines a command with bubblewrap: no network, and only the system and the files named."""

from __future__ import annotations

import glob
import os
import re
import shutil
import stat
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

from .._rules.errors import UsageError
from .host import Workspace
from .running import MAX_TASKS
from .system import Launch

PLUG_IN_GROUP = "asyncquery.problems"
_OTHER_INSTALLS = "lib*/py*/*-packages/asyncquery/solvers"

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib*", "/etc/ld.so*", "/etc/alternatives", "/etc/java*")
# Something has to be process 1, which gets no signals. Bubblewrap's own is not waited for, and the
# program's CPU time would be lost with it, as would that of any process that outlived this one.
# A shell reaps those while it awaits a subshell.
_INIT = """\
"$@"; status=$?
[ $$ = 1 ] && while kill -9 -1; do (:); done 2>/dev/null
exit $status"""
_LIMIT_TASKS = f"{{ ulimit -u {MAX_TASKS} || ulimit -p {MAX_TASKS}; }} 2>/dev/null\n"  # bash, dash
_PROBING = threading.Lock()


def secrets_among(hidden: Iterable[Path]) -> list[Path]:
    """List the real paths to hide: these, their bytecode, and every installed problem."""
    given = [Path(os.path.realpath(path)) for path in hidden]
    return [*_with_bytecode(given), *_installed_problems(tuple(sys.path))]


def without_secrets(
    readable: Iterable[Path], secrets: Sequence[Path], argv: Iterable[str]
) -> list[Path]:
    """Drop the secret files that a program asked for by importing or including them.

    A program that itself lies in a secret, as a package's submission does, keeps its files there.
    """
    named = [word.rpartition(".py:")[0] + ".py" if ".py:" in word else word for word in argv]
    own = [os.path.realpath(word) for word in named if os.path.isabs(word)]
    others = [secret for secret in secrets if not any(_is_in(path, secret) for path in own)]

    def is_secret(real: str) -> bool:
        return any(_is_in(real, secret) for secret in others) and os.path.isfile(real)

    return [path for path in readable if not is_secret(os.path.realpath(path))]


def places_of(secrets: Sequence[Path], shown: Iterable[Path]) -> Iterator[Path]:
    """Yield each path at which a secret lies inside a shown folder, which may be a link."""
    for folder in shown:
        real = os.path.realpath(folder)
        for secret in secrets:
            if _is_in(secret, real) and str(secret) != real and secret.exists():
                yield folder / secret.relative_to(real)


def _is_in(path: str | Path, folder: str | Path) -> bool:
    # Path.is_relative_to is far slower, and this runs for each pair at each start.
    return f"{path}/".startswith(f"{folder}/")


def _with_bytecode(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield path
        if path.suffix == ".py":
            yield from path.parent.glob(f"__pycache__/{glob.escape(path.stem)}.*")


@lru_cache(1)
def _installed_problems(search_path: tuple[str, ...]) -> list[Path]:
    """Find the built-in problems and the plug-ins, with their solvers, and import none of them."""
    from importlib.metadata import entry_points

    modules = {"asyncquery.solvers"}
    for point in entry_points(group=PLUG_IN_GROUP):
        files = (point.dist.files or []) if point.dist else []
        tops = [file.parts[0] for file in files if file.suffix == ".py"]
        modules.update(name.partition(".")[0] for name in [point.module, *tops])
    found: list[str] = []
    for name in modules - {"asyncquery", ""}:
        with suppress(ImportError, ValueError):
            if spec := find_spec(name):
                found += spec.submodule_search_locations or filter(None, [spec.origin])
    for prefix in {"/usr", "/usr/local", sys.prefix, sys.base_prefix}:
        found += glob.glob(f"{glob.escape(prefix)}/{_OTHER_INSTALLS}")
    return list(_with_bytecode({Path(path).resolve() for path in found}))


def check_available() -> None:
    """Raise UsageError unless a sandbox can be made. Only the first success takes any time."""
    with _PROBING:
        _probe(_bubblewrap(os.environ.get("PATH")))


@cache
def _bubblewrap(search_path: str | None) -> str:
    if (found := shutil.which("bwrap", path=search_path)) is None:
        raise UsageError("the sandbox needs Linux and bubblewrap (Debian: apt install bubblewrap)")
    return found


@cache
def _probe(bubblewrap: str) -> None:
    trial = subprocess.run(confine(["true"], []), capture_output=True, stdin=subprocess.DEVNULL)
    if trial.returncode:
        why = trial.stderr.decode("utf-8", "replace").strip()
        hint = " (it needs version 0.5 or later)" if "Unknown option" in why else ""
        raise UsageError(f"bubblewrap cannot make a sandbox on this machine: {why}{hint}")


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
    return [Path(__file__).parent.parent]


def confine(
    argv: Sequence[str],
    readable: Iterable[Path],
    writable: Path | None = None,
    hidden: Iterable[Path] = (),
) -> list[str]:
    """Wrap the command of a tool, such as a compiler, which may write only in `writable`."""
    options = ["--tmpfs", "/tmp"]
    mounts, covers = _mounts(readable, hidden, argv)
    options += mounts
    if writable is not None:
        options += ["--bind", str(writable), str(writable)]
    return _command([*options, "--chdir", str(writable or "/tmp")], covers, argv)


def confine_run(
    launch: Launch,
    workspace: Workspace,
    variables: dict[bytes, bytes],
    readable: Iterable[Path],
    hidden: Iterable[Path],
    shared: Sequence[Path],
) -> Launch:
    """Wrap a program. Its folder and its /tmp lie in the workspace, where they can be measured."""
    workspace.is_reusable = False
    temporary = os.path.join(workspace.root, "tmp")
    os.makedirs(temporary, exist_ok=True)
    options = ["--bind", temporary, "/tmp"]
    mounts, covers = _mounts(readable, hidden, set(launch.argv) - set(map(str, shared)))
    options += mounts
    for path in shared:  # a FIFO can be written to even on a read-only mount
        options += ["--ro-bind", str(path), str(path)]
    options += ["--bind", workspace.folder, "/work.d", "--chdir", "/work.d"]
    for name, value in variables.items():
        options += ["--setenv", os.fsdecode(name), os.fsdecode(value)]
    argv = _command(options, covers, launch.argv)
    return replace(launch, argv=argv, scratch=launch.scratch and (workspace.root,), wrappers=2)


def _mounts(
    readable: Iterable[Path], hidden: Iterable[Path], argv: Iterable[str]
) -> tuple[list[str], list[Path]]:
    """Return the options that show and hide files, and the empty folders that do the hiding."""
    secrets = secrets_among(hidden)
    shown = dict.fromkeys([*_system(), *without_secrets(readable, secrets, argv)])
    mounts = {path: ["--ro-bind-try", str(path)] for path in shown}
    # The user's own folders may lie inside the system's, as /usr/src/app does.
    homes = [path for path in (Path.home(), Path.cwd()) if len(path.parts) > 3]
    covers: list[Path] = []
    for place in sorted([*places_of(secrets, shown), *places_of(homes, _system())]):
        # What lies under a cover is gone already, unless a deeper mount shows it again.
        above = next(folder for folder in place.parents if folder in mounts)
        if place not in mounts and above not in covers:
            covers += [place] if place.is_dir() else []
            mounts[place] = ["--tmpfs"] if place.is_dir() else ["--ro-bind", os.devnull]
    # A later mount goes on top of an earlier one, so each folder comes before what lies in it.
    return [word for path in sorted(mounts) for word in (*mounts[path], str(path))], covers


def _command(options: list[str], covers: list[Path], argv: Sequence[str]) -> list[str]:
    """Make the whole command line of bubblewrap, which runs `argv` under a shell as process 1."""
    path = os.environ.get("PATH")
    command = [_bubblewrap(path), "--unshare-all", "--die-with-parent", "--as-pid-1"]
    command += ["--cap-drop", "ALL", "--clearenv", "--proc", "/proc", "--dev", "/dev"]
    variables = {"PATH": path or os.defpath, "HOME": "/tmp", "LANG": "C.UTF-8"}
    for name, value in {**variables, "RUSTUP_HOME": str(_rustup_home())}.items():
        command += ["--setenv", name, value]
    command += options
    for folder in [*covers, "/dev", "/"]:
        command += ["--remount-ro", str(folder)]
    script = _LIMIT_TASKS + _INIT if _counts_tasks_apart(command[0]) else _INIT
    return [*command, "/bin/sh", "-c", script, "sandbox", *argv]


@cache
def _counts_tasks_apart(bubblewrap: str) -> bool:
    """Tell whether RLIMIT_NPROC would count a sandbox's processes alone, and not all the user's."""
    kernel = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    return kernel >= (5, 14) and not os.stat(bubblewrap).st_mode & stat.S_ISUID


@cache
def _system() -> list[Path]:
    return [Path(path) for pattern in _SYSTEM for path in glob.glob(pattern)]


def _shown(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in _system())


def _rustup_home() -> Path:
    return Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
