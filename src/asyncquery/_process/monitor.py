"""Waits for the pipes of a dialogue's programs, and moves bytes without ever blocking on one."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter, thread_time
from typing import Protocol, Self

from .._rules.clock import chargeable
from .host import Host
from .placement import OnOurCore, Placement
from .system import Usage

TICK = 0.01  # how long a wait lasts before limits and stalls are looked at
CHUNK = 1 << 16
_MOMENT = 0.001  # for which a wait may block a loop that is not ours
_FIRST_REVIEW, _REVIEW_EVERY, _LONGEST_PAUSE = 0.005, 0.02, 1.0


class Monitor:
    """Calls a handler for each descriptor that is ready, and has its children's limits reviewed."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.poller = host.system.poller()
        self.waited = 0.0  # the part of the last wait that counts against whoever was awaited
        self.first: set[int] = set()  # descriptors to handle before the others
        self.removals = 0  # so far; a change says that some pipe may have closed
        self.dispatches = 0  # how often something was ready
        self.usages: list[Callable[[], Usage]] = []  # each measures one of its programs
        self.placement = Placement()
        self.reviews: list[Callable[[], None]] = [self.placement.review]
        self.next_review = perf_counter() + _FIRST_REVIEW
        self._handlers: dict[int, Callable[[], None]] = {}

    @property
    def may_block(self) -> bool:
        """Whether a fast route may now block the loop, since nothing else is due."""
        return self.host.dedicated and perf_counter() < min(self.host.slice.ends, self.next_review)

    def expect(self, children: int) -> None:
        """Put off the first review of so many children, which could cost more than a short run."""
        self.next_review = perf_counter() + min(_FIRST_REVIEW * children, _LONGEST_PAUSE)

    def add(self, descriptor: int, handler: Callable[[], None], for_writing: bool = False) -> None:
        """Call `handler` whenever the descriptor is ready, unless it has a handler already."""
        if descriptor not in self._handlers:
            self.poller.add(descriptor, for_writing)
            self._handlers[descriptor] = handler

    def remove(self, descriptor: int) -> None:
        if self._handlers.pop(descriptor, None):
            self.poller.remove(descriptor)
            self.first.discard(descriptor)
            self.removals += 1

    async def wait(self, timeout: float = TICK) -> bool:
        """Handle the next events. Return False if there were none in that time."""
        host, began, self.waited = self.host, perf_counter(), 0.0
        if began > self.next_review:
            for review in self.reviews:
                review()
            cost = perf_counter() - began
            # Reviews take a hundredth of the time, and up to a tenth where there are many children.
            pause = max(_REVIEW_EVERY, min(0.1, 100 * cost), min(_LONGEST_PAUSE, 10 * cost))
            self.next_review = began + cost + pause
        # On a shared loop too, we must wait on the dialogue's core, though only for a moment.
        blocking = timeout if host.dedicated else _MOMENT * self.placement.is_shared
        if began > host.slice.ends or not blocking:
            await host.slice.yield_now()
        began = perf_counter()
        with OnOurCore():
            events = self.poller.poll(min(timeout, blocking), 64)
        # What is ready after other tasks have had their turn may have been ready all along.
        self.waited = chargeable(perf_counter() - began, blocking) if blocking else 0.0
        if not (events or host.dedicated):
            began, busy = perf_counter(), thread_time()
            events = await self.poller.wait(timeout)
            elapsed, busy = perf_counter() - began, thread_time() - busy
            self.waited = chargeable(elapsed, timeout, busy)
            if events:
                self.waited = max(0.0, elapsed - busy) if self.waited == elapsed else 0.0
        return self.dispatch(events)

    def catch_up(self) -> bool:
        """Handle what is ready now, without waiting, and tell whether anything was."""
        return self.dispatch(self.poller.poll(0))

    def dispatch(self, events: list[tuple[int, int]]) -> bool:
        """Call the handler of each ready descriptor, and tell whether there was any."""
        if len(events) > 1:  # debug output mostly comes before the line that is ready with it
            events.sort(key=lambda event: event[0] not in self.first)
        for descriptor, _ in events:
            if handler := self._handlers.get(descriptor):
                handler()
        self.dispatches += bool(events)
        return bool(events)

    def effort(self) -> float:
        """Return the seconds for which its children have used a core, or have waited for one."""
        usages = [measure() for measure in self.usages]
        return sum([used.cpu + used.starved for used in usages])

    def close(self) -> None:
        self.placement.release()
        self.poller.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Pipes(Protocol):
    """The two descriptors of a channel, which never block, and how they are used."""

    stdin: int
    stdout: int

    def read(self, descriptor: int, size: int, /) -> bytes: ...

    def write(self, descriptor: int, data: bytes | memoryview, /) -> int: ...

    def close(self, descriptor: int, /) -> None: ...


class Channel:
    """A descriptor that we write a program's input to, and one that we read its output from."""

    def __init__(
        self, monitor: Monitor, pipes: Pipes, on_output: Callable[[bytes], object]
    ) -> None:
        self.monitor = monitor
        self.pipes = pipes
        self.on_output = on_output
        self.backlog = bytearray()  # input that the pipe had no room for
        self._open = {pipes.stdin, pipes.stdout}
        self._input_ends = False

    @property
    def takes_input(self) -> bool:
        return self.pipes.stdin in self._open

    @property
    def gives_output(self) -> bool:
        return self.pipes.stdout in self._open

    def empty_inputs(self) -> list[int]:
        """List the descriptors of the pipes on which the program may be waiting for us."""
        return [self.pipes.stdin] if self.takes_input and not self.backlog else []

    def stop_expecting(self) -> None:
        """Note that the program has ended, so that its output ends with what it has written."""

    def give(self, data: bytes) -> None:
        """Write to the program's input, and keep in the backlog what does not fit yet."""
        if not (data and self.takes_input):
            return
        if not self.backlog:
            data = data[self._write(data) :]
        if data:
            self.backlog += data
            self.monitor.add(self.pipes.stdin, self._write_backlog, for_writing=True)

    def end_input(self) -> None:
        """Close the program's input, once the backlog has been written."""
        self._input_ends = True
        if not self.backlog:
            self._close(self.pipes.stdin)

    def throttle(self, paused: bool) -> None:
        """Stop reading its output for now, or go on."""
        if paused and self.gives_output:
            self.monitor.remove(self.pipes.stdout)
        elif self.gives_output:
            self.monitor.add(self.pipes.stdout, self._read_output)

    def accept(self, data: bytes) -> None:
        """Pass on what was read from its output. No bytes at all mark the output's end."""
        if data:
            self.on_output(data)
        else:
            self._close(self.pipes.stdout)

    def _write(self, data: bytes) -> int:
        try:
            return self.pipes.write(self.pipes.stdin, data)
        except BlockingIOError:
            return 0
        except ConnectionError:  # it has closed its input, and will be judged on what it wrote
            self._close(self.pipes.stdin)
            return len(data) + len(self.backlog)

    def _write_backlog(self) -> None:
        del self.backlog[: self._write(bytes(self.backlog[:CHUNK]))]
        if not self.backlog and self.takes_input:
            self.monitor.remove(self.pipes.stdin)
            if self._input_ends:
                self._close(self.pipes.stdin)

    def _read_output(self) -> None:
        try:
            data = self.pipes.read(self.pipes.stdout, CHUNK)
        except BlockingIOError:
            return
        self.accept(data)

    def _close(self, descriptor: int) -> None:
        if descriptor in self._open:
            self._open.remove(descriptor)
            self.monitor.remove(descriptor)
            self.pipes.close(descriptor)

    def close_pipes(self) -> None:
        """Close every descriptor that is still open."""
        for descriptor in list(self._open):
            self._close(descriptor)
