"""Moves bytes to and from child processes without ever blocking on one."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter
from typing import Self

from .._system.interface import Process, Usage
from .host import Host

TICK = 0.01  # how long a wait lasts before limits and stalls are looked at
CHUNK = 1 << 16
_DRAIN_TIME = 2.0  # for a descendant that escaped us and still holds the pipes


class Watch:
    """Calls a handler for each descriptor that is ready."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.poller = host.system.poller()
        self._handlers: dict[int, Callable[[], None]] = {}

    def add(self, descriptor: int, handler: Callable[[], None], for_writing: bool = False) -> None:
        if descriptor not in self._handlers:
            self.poller.add(descriptor, for_writing)
            self._handlers[descriptor] = handler

    def remove(self, descriptor: int) -> None:
        if self._handlers.pop(descriptor, None):
            self.poller.remove(descriptor)

    async def wait(self, timeout: float = TICK) -> bool:
        """False if nothing happened in that time."""
        host = self.host
        if not host.dedicated:
            return self.dispatch(await self.poller.wait(timeout))
        if perf_counter() > host.next_break:
            await host.take_break()
        return self.dispatch(self.poller.poll(timeout, 8))

    def catch_up(self) -> bool:
        """Handle what is ready now, without waiting. False if nothing was."""
        return self.dispatch(self.poller.poll(0))

    def dispatch(self, events: list[tuple[int, int]]) -> bool:
        for descriptor, _ in events:
            if handler := self._handlers.get(descriptor):
                handler()
        return bool(events)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.poller.close()


class Running:
    """A child under a watch. Leaving the `with` block kills it, and all that it started."""

    stderr_kept = 4096

    def __init__(self, watch: Watch, process: Process, on_output: Callable[[bytes], None]) -> None:
        self.watch = watch
        self.process = process
        self.on_output = on_output
        self.backlog = bytearray()  # input that the pipe had no room for
        self.stderr = bytearray()
        self.stderr_size = 0
        self.heeds_stderr = True
        self.status: int | None = None
        self.final = Usage()
        self._open = {process.stdin, process.stdout, process.stderr, process.exit}
        self._input_ends = False
        self._reaped_at = 0.0
        try:
            watch.add(process.stdout, self._read_output)
            watch.add(process.stderr, self._read_stderr)
            watch.add(process.exit, self.kill)
        except BaseException:
            self.__exit__()
            raise

    @property
    def ended(self) -> bool:
        """It is dead, and all that it wrote has been read."""
        if self.status is None:
            return False
        if self._open and perf_counter() > self._reaped_at + _DRAIN_TIME:
            return not self.watch.catch_up()
        return not self._open

    @property
    def takes_input(self) -> bool:
        return self.process.stdin in self._open

    @property
    def gives_output(self) -> bool:
        return self.process.stdout in self._open

    def give(self, data: bytes) -> None:
        if self.process.stdin not in self._open:
            return
        if not self.backlog:
            data = data[self._write(data) :]
        if data:
            self.backlog += data
            self.watch.add(self.process.stdin, self._write_backlog, for_writing=True)

    def end_input(self) -> None:
        self._input_ends = True
        if not self.backlog:
            self._close(self.process.stdin)

    def throttle(self, paused: bool) -> None:
        """Stop reading its output for now, or go on."""
        if paused:
            self.watch.remove(self.process.stdout)
        elif self.gives_output:
            self.watch.add(self.process.stdout, self._read_output)

    def kill(self) -> None:
        if self.status is None:
            self._close(self.process.exit)  # first, since reaping may need a spare descriptor
            self.status, self.final = self.process.reap()
            self._reaped_at = perf_counter()
            self._close(self.process.stdin)
            self.backlog.clear()

    def error_text(self) -> str:
        text = self.stderr.decode("utf-8", "replace").strip("\n")
        return text if self.stderr_size == len(self.stderr) else "..." + text

    def accept(self, data: bytes) -> None:
        """Take what was read from its output."""
        if data:
            self.on_output(data)
        else:
            self._close(self.process.stdout)

    def _write(self, data: bytes) -> int:
        try:
            return self.process.write(self.process.stdin, data)
        except BlockingIOError:
            return 0
        except ConnectionError:  # it has closed its input, and will be judged on what it wrote
            self._close(self.process.stdin)
            return len(data) + len(self.backlog)

    def _write_backlog(self) -> None:
        del self.backlog[: self._write(bytes(self.backlog[:CHUNK]))]
        if not self.backlog:
            self.watch.remove(self.process.stdin)
            if self._input_ends:
                self._close(self.process.stdin)

    def _read_output(self) -> None:
        try:
            data = self.process.read(self.process.stdout, CHUNK)
        except BlockingIOError:
            return
        self.accept(data)

    def _read_stderr(self) -> None:
        try:
            data = self.process.read(self.process.stderr, CHUNK)
        except BlockingIOError:
            return
        if not data:
            self._close(self.process.stderr)
        elif self.heeds_stderr:
            self.stderr_size += len(data)
            self.stderr += data
            del self.stderr[: -self.stderr_kept]

    def _close(self, descriptor: int) -> None:
        if descriptor in self._open:
            self._open.remove(descriptor)
            self.watch.remove(descriptor)
            self.process.close(descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self.kill()
        finally:
            for descriptor in list(self._open):
                self._close(descriptor)
