"""Talks through two named FIFOs to a program that opens its pipes by their paths.

We hold both ends of both, so that no `open` of the program's blocks, whatever its order, and no
write of its raises SIGPIPE.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from .monitor import CHUNK, Channel, Monitor


def repeat_end(fifo: str | Path) -> None:
    """Open and close a FIFO again, in case its reader opens it only after we closed it."""
    with suppress(OSError):
        os.close(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK))


class _Ends:
    """Our descriptors of the FIFO that a program reads, and of the one that it writes."""

    read = staticmethod(os.read)
    write = staticmethod(os.write)

    def __init__(self, paths: tuple[Path, Path]) -> None:
        self.readers: list[int] = []
        self.writers: list[int] = []
        self.open: set[int] = set()
        with ExitStack() as undo:
            undo.callback(self.close_all)
            for path in paths:
                with suppress(FileExistsError):
                    os.mkfifo(path)
                for ends, mode in ((self.readers, os.O_RDONLY), (self.writers, os.O_WRONLY)):
                    ends.append(os.open(path, mode | os.O_NONBLOCK))
                    self.open.add(ends[-1])
            undo.pop_all()
        self.stdin, self.stdout = self.writers[0], self.readers[1]

    def close(self, descriptor: int, /) -> None:
        if descriptor in self.writers and descriptor in self.open:
            self.open.remove(descriptor)
            os.close(descriptor)

    def close_all(self) -> None:
        while self.open:
            os.close(self.open.pop())


class FifoChannel(Channel):
    """A channel over two FIFOs. The program should read the first path, and write the second."""

    def __init__(self, monitor: Monitor, paths: tuple[Path, Path]) -> None:
        self._ends = _Ends(paths)
        super().__init__(monitor, self._ends, id)
        self.paths = paths
        self._input = 0  # which of the FIFOs the program reads
        self._settle_both: Callable[[bool], None] | None = None
        self._was_undecided = self._has_ended = False
        monitor.add(self._ends.stdout, self._read_output)
        monitor.reviews.append(self._repeat_end_of_input)

    def allow_backwards(self, partner: FifoChannel) -> None:
        """Let both programs read the FIFO that they should write, if the first to speak does."""

        def settle(is_backwards: bool) -> None:
            for channel in (self, partner):
                channel._settle(is_backwards)

        for channel in (self, partner):
            channel._settle_both = settle
            channel.monitor.add(channel._ends.readers[0], lambda: settle(True))

    def _settle(self, is_backwards: bool) -> None:
        """Fix for good which of the two FIFOs the program reads."""
        ends, self._settle_both = self._ends, None
        self.monitor.remove(ends.readers[0])
        if is_backwards:
            self.monitor.remove(ends.stdout)
            self._input, ends.stdin, ends.stdout = 1, ends.writers[1], ends.readers[0]
            self._open = {ends.stdin, ends.stdout}
            self.monitor.add(ends.stdout, self._read_output)

    def _decide_now(self) -> None:
        """Settle the direction before an end is passed on, by what has been written so far."""
        if self._settle_both is not None:
            self.monitor.catch_up()
        if self._settle_both is not None:
            self._settle_both(False)
            self._was_undecided = True

    def _read_output(self) -> None:
        if self._settle_both is not None:
            self._settle_both(False)
        with suppress(BlockingIOError):
            data = os.read(self._ends.stdout, CHUNK)
            self._let_output_end()  # it has opened its end, so we can now see it close
            self.accept(data)

    def _let_output_end(self) -> None:
        self._ends.close(self._ends.writers[1 - self._input])

    def stop_expecting(self) -> None:
        self._decide_now()
        self._let_output_end()
        # Since we hold the reading end, nothing else would tell us that nobody reads any more.
        self._close(self._ends.stdin)
        self.backlog.clear()
        self._has_ended = True
        self.throttle(False)

    def throttle(self, paused: bool) -> None:
        super().throttle(paused and not self._has_ended)

    def end_input(self) -> None:
        self._decide_now()
        super().end_input()
        if self._was_undecided:  # it may be reading either
            self._let_output_end()

    def empty_inputs(self) -> list[int]:
        return list(self._ends.writers) if self._settle_both else super().empty_inputs()

    def _repeat_end_of_input(self) -> None:
        if self._ends.open and not self.takes_input:
            for path in self.paths if self._was_undecided else [self.paths[self._input]]:
                repeat_end(path)

    def close_pipes(self) -> None:
        for descriptor in self._ends.open:
            self.monitor.remove(descriptor)
        self._open.clear()
        self._ends.close_all()
