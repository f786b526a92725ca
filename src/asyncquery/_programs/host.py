"""What the interactions on one event loop share."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING, Self

import anyio.lowlevel

from .. import _system
from .._system.interface import OWNER, Launch, Placement, Process, System

if TYPE_CHECKING:
    from .._core.errors import Fault
    from .._system.warm import Warm
    from .launching import Built
    from .program import Program

# The first hides a missing flush, and real judges don't set it. The rest say where we were started.
_NOT_PASSED_ON = (b"PYTHONUNBUFFERED", b"PWD", b"OLDPWD", b"_")


class Host:
    """A `dedicated` host has its process to itself, so it may block the loop and pick a core."""

    def __init__(self, dedicated: bool = False) -> None:
        self.dedicated = dedicated
        self._slice = 0.02 if dedicated else 0.001
        self.next_break = perf_counter() + self._slice
        self.built: dict[Program, Built | Fault] = {}
        self._idle: dict[object, list[Workspace]] = {}

    @cached_property
    def system(self) -> System:
        return _system.current()

    @cached_property
    def placement(self) -> Placement | None:
        return self.system.placement() if self.dedicated else None

    async def take_break(self) -> None:
        await anyio.lowlevel.checkpoint()
        self.start_turn()

    def start_turn(self) -> None:
        """Other tasks have just had theirs."""
        self.next_break = perf_counter() + self._slice

    def workspace(self, user: object = None) -> Workspace:
        """An empty workspace. Leaving its `with` block hands it back for the same user."""
        idle = self._idle.get(user)
        if idle is None:
            # One user's turn is often over when the next one's starts; don't hoard theirs.
            if len(self._idle) >= 8:
                self._close_idle()
            idle = self._idle[user] = []
        return idle.pop() if idle else Workspace(self, user)

    def take_back(self, workspace: Workspace, user: object) -> None:
        self._idle.setdefault(user, []).append(workspace)

    def _close_idle(self) -> None:
        while self._idle:
            for workspace in self._idle.popitem()[1]:
                workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close_idle()
        if "placement" in vars(self) and self.placement:
            self.placement.release()


class Workspace:
    """A scratch folder and an environment, for one program at a time."""

    def __init__(self, host: Host, user: object) -> None:
        import tempfile

        self._host = host
        self._user = user
        self._warm: Warm | None = None
        self._runs = 0
        self.folder = tempfile.mkdtemp(prefix="asyncquery-")
        variables = {
            **os.environ,
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), self.folder),
            OWNER: os.environ.get(OWNER, "") + os.urandom(6).hex() + ".",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        self.environment = {os.fsencode(k): os.fsencode(v) for k, v in variables.items()}
        for name in _NOT_PASSED_ON:
            self.environment.pop(name, None)

    def start(self, launch: Launch, zygote: Callable[[Launch], Launch] | None = None) -> Process:
        self._runs += 1
        if zygote and self._runs > 1 and self._host.system.can_fork:
            if self._warm is not None and (self._warm.is_spent() or self._warm.launch != launch):
                self._cool()
            if self._warm is None:
                from .._system.warm import Warm

                self._warm = Warm(launch, zygote)
            try:
                return self._warm.start()
            except (ConnectionError, TimeoutError):
                self._cool()
        return self._host.system.start(launch, self._host.dedicated)

    def _cool(self) -> None:
        if self._warm is not None:
            self._warm.close()
            self._warm = None

    def close(self) -> None:
        self._cool()
        remove_tree(self.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(OSError):
            if not os.listdir(self.folder):
                return self._host.take_back(self, self._user)
        return self.close()


def remove_tree(folder: str | os.PathLike[str]) -> None:
    """Remove a folder that a program has used, whatever permissions it left there."""
    import shutil

    with suppress(OSError):  # this needs no descriptor, and we may have none left
        return os.rmdir(folder)
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.isdir(folder):
        with suppress(OSError):
            os.chmod(folder, stat.S_IRWXU)
            for parent, folders, files in os.walk(folder):
                for path in (os.path.join(parent, name) for name in folders + files):
                    if not os.path.islink(path):
                        os.chmod(path, stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)
    return None
