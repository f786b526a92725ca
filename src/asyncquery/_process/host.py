"""Holds what the dialogues on one event loop share: scratch folders and a time slice."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

from .concurrency import TimeSlice, off_loop
from .scratch import remove_tree
from .system import Forker, Launch, Process, System

# The first hides a missing flush, and real judges don't set it. The rest say where we were started.
_NOT_PASSED_ON = (b"PYTHONUNBUFFERED", b"PWD", b"OLDPWD", b"_")
_MAX_FORKS = 200
T = TypeVar("T")


def current_system() -> System:
    """Choose the best route that this machine allows."""
    warning = ""
    if sys.platform == "linux" and not os.environ.get("ASYNCQUERY_PORTABLE"):
        from . import linux

        if not (missing := linux.missing_feature()):
            return linux.Linux()
        warning = f"{missing}, so limits are only sampled, and a forgotten flush shows as TLE"
    from .portable import Portable

    return Portable(warning)


class Zygote(NamedTuple):
    """How a program is started so that it forks for each run.

    Forks share a hash seed and addresses, so a bug that depends on those needs many zygotes to
    show. Each one therefore serves one run, and one more for every `pace` runs that came before.
    """

    launch: Launch
    pace: float


class Host:
    """Lends workspaces to programs. A `dedicated` host has its process to itself, and may block."""

    def __init__(self, dedicated: bool = False, runs_often: bool = True) -> None:
        self.runs_often = runs_often  # each program will run many times, so a costlier build pays
        self.dedicated = dedicated
        self.slice = TimeSlice(dedicated)
        self._idle: dict[object, list[Workspace]] = {}

    @cached_property
    def system(self) -> System:
        """The route to the operating system, which is chosen on first use."""
        return current_system()

    @cached_property
    def environment(self) -> dict[bytes, bytes]:
        """Return the variables that every program gets."""
        variables = {os.fsencode(k): os.fsencode(v) for k, v in os.environ.items()}
        for name in _NOT_PASSED_ON:
            variables.pop(name, None)
        return variables | {b"PYTHONDONTWRITEBYTECODE": b"1"}

    async def off_loop(self, work: Callable[[], T], must_finish: bool = False) -> T:
        """Do blocking work as `concurrency.off_loop` does, or at once if we may block the loop."""
        return work() if self.dedicated else await off_loop(work, must_finish=must_finish)

    def workspace(self, user: object = None) -> Workspace:
        """Lend an empty workspace. Leaving its `with` block hands it back for the same user."""
        idle = self._idle.get(user)
        if idle is None:
            # One user's turn is often over when the next one's starts; don't hoard theirs.
            if len(self._idle) >= 8:
                self._close_idle()
            idle = self._idle[user] = []
        return idle.pop() if idle else Workspace(self, user)

    def take_back(self, workspace: Workspace, user: object) -> None:
        """Keep a workspace that was left empty, to lend it to the same user again."""
        self._idle.setdefault(user, []).append(workspace)

    def _close_idle(self) -> None:
        while self._idle:
            for workspace in self._idle.popitem()[1]:
                workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close_idle()
        if "system" in vars(self):
            self.system.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if "system" in vars(self):
            await self.off_loop(self.__exit__, must_finish=True)
        else:
            self.__exit__()


class Workspace:
    """A scratch folder and an environment, for one program at a time."""

    def __init__(self, host: Host, user: object) -> None:
        self._host = host
        self._user = user
        self.is_reusable = True  # if its folder is left empty
        self._plan: tuple[Launch, Zygote] | None = None
        self._forker: Forker | None = None
        self._runs = self._forks_left = 0

    @cached_property
    def root(self) -> str:
        """Make the folder that holds `folder`, and stays private even if a program opens that."""
        import tempfile

        return tempfile.mkdtemp(prefix="asyncquery-")

    @cached_property
    def folder(self) -> str:
        """The scratch folder itself, which is made on first use."""
        os.mkdir(folder := os.path.join(self.root, "work"))
        return folder

    @cached_property
    def environment(self) -> dict[bytes, bytes]:
        temporary = dict.fromkeys((b"TMPDIR", b"TEMP", b"TMP"), os.fsencode(self.folder))
        return self._host.environment | temporary

    def start(self, launch: Launch, zygote: Callable[[Launch], Zygote] | None = None) -> Process:
        """Start a program, as a fork if it has a zygote and has run here often enough."""
        system = self._host.system
        self._runs += 1
        if zygote and self._runs > 1 and system.can_fork:
            if self._plan is None or self._plan[0] != launch:
                self._stop_zygote()
                self._plan = launch, zygote(launch)
            life = min(_MAX_FORKS, 1 + int(self._runs / self._plan[1].pace))
            try:
                if not (self._forker and self._forker.is_up and self._forks_left):
                    self._stop_zygote()
                    if life > 1:
                        # Python learns as it starts whether its stdin can seek.
                        first = replace(self._plan[1].launch, stdin=launch.stdin)
                        self._forker = system.start_zygote(first, self._host.dedicated)
                        self._forks_left = life
                if self._forker:
                    self._forks_left -= 1
                    return self._forker.start(launch)
            except (ConnectionError, TimeoutError):
                self._stop_zygote()
        return system.start(launch)

    def _stop_zygote(self) -> None:
        if self._forker is not None:
            self._forker.stop()
            self._forker = None

    def close(self) -> None:
        """Stop its zygote, and remove its folders."""
        self._stop_zygote()
        for name in ("folder", "root"):
            if name in vars(self):
                remove_tree(vars(self)[name])

    async def hand_back(self) -> None:
        """Return it to the host if it can serve again, and else close it."""
        with suppress(OSError):
            if self.is_reusable and not os.listdir(self.folder):
                return self._host.take_back(self, self._user)
        return await self._host.off_loop(self.close, must_finish=True)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.hand_back()
