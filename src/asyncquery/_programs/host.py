"""Holds what the interactions on one event loop share: builds, scratch folders and time slices."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from time import perf_counter
from typing import Any, NamedTuple, Self, TypeVar

import anyio.lowlevel
import anyio.to_thread

from .. import _system
from .._system.interface import Forker, Launch, Process, System
from .._system.scratch import remove_tree as remove_tree

# The first hides a missing flush, and real judges don't set it. The rest say where we were started.
_NOT_PASSED_ON = (b"PYTHONUNBUFFERED", b"PWD", b"OLDPWD", b"_")
_MAX_FORKS = 200

_T = TypeVar("_T")


class Zygote(NamedTuple):
    """How a program is started so that it forks for each run.

    Forks share a hash seed and addresses, so a bug that depends on those needs many zygotes to
    show. Each one therefore serves one run, and one more for every `pace` runs that came before.
    """

    launch: Launch
    pace: float


class Host:
    """Holds builds and workspaces. A `dedicated` host has its process to itself, and may block."""

    def __init__(self, dedicated: bool = False) -> None:
        self.dedicated = dedicated
        self._slice = 0.02 if dedicated else 0.001
        self.next_break = perf_counter() + self._slice
        self.built: dict[Any, Any] = {}  # a memo for those who build programs
        self._idle: dict[object, list[Workspace]] = {}

    @cached_property
    def system(self) -> System:
        """The route to the operating system, which is chosen on first use."""
        return _system.current()

    @cached_property
    def environment(self) -> dict[bytes, bytes]:
        """Return the variables that every program gets."""
        variables = {os.fsencode(k): os.fsencode(v) for k, v in os.environ.items()}
        for name in _NOT_PASSED_ON:
            variables.pop(name, None)
        return variables | {b"PYTHONDONTWRITEBYTECODE": b"1"}

    async def run_blocking(self, work: Callable[[], _T]) -> _T:
        """Call `work` where it keeps no one else's tasks waiting.

        It runs to its end before this returns or raises, even if the task is cancelled.
        """
        lock, pending, results = threading.Lock(), [work], []

        def call_once() -> None:
            with lock:
                if pending:
                    results.append(pending.pop()())

        try:
            if not self.dedicated:
                with anyio.CancelScope(shield=True):
                    await anyio.to_thread.run_sync(call_once)
        finally:
            call_once()  # no shield holds against asyncio's own `Task.cancel`
        return results[0]

    async def take_break(self) -> None:
        """Let the loop's other tasks run."""
        self.start_turn()  # or each of a crowd of interactions would now take a break as well
        await anyio.lowlevel.checkpoint()
        self.start_turn()

    def start_turn(self) -> None:
        """Start a new time slice, since the loop's other tasks have just had theirs."""
        self.next_break = perf_counter() + self._slice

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
            await self.run_blocking(self.__exit__)
        else:
            self.__exit__()


class Workspace:
    """A scratch folder and an environment, for one program at a time.

    Removing what a program has left can take long, so on a shared loop use `async with`.
    """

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
                        self._forker = system.start_zygote(
                            self._plan[1].launch, self._host.dedicated
                        )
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

    def _hand_back(self) -> bool:
        """Return it to the host if it can serve again, and tell whether it could."""
        with suppress(OSError):
            if self.is_reusable and not os.listdir(self.folder):
                self._host.take_back(self, self._user)
                return True
        return False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._hand_back():
            self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if not self._hand_back():
            await self._host.run_blocking(self.close)
