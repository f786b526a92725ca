"""Frames the messages between a pool and its workers, and maps a worker's pulse.

The pulse is two shared counters: one advances while the worker lives, and one names its case.
"""

from __future__ import annotations

import mmap
import pickle
from collections.abc import Iterator, MutableSequence
from typing import IO, Any, cast

_LENGTH = 8
PULSE_BYTES = 16


def frame(*message: Any) -> bytes:
    """Pickle a message, and put its length before it."""
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(_LENGTH) + data


def take_frames(buffer: bytearray) -> Iterator[tuple[Any, ...]]:
    """Remove each whole frame from the front of the buffer, and yield its message."""
    while len(buffer) >= _LENGTH and len(buffer) >= (
        end := _LENGTH + int.from_bytes(buffer[:_LENGTH])
    ):
        data = buffer[_LENGTH:end]
        del buffer[:end]
        yield pickle.loads(data)


def map_pulse(file: IO[bytes]) -> MutableSequence[int]:
    """Map the pulse into shared memory, which can be read even while the worker is stuck in C."""
    return cast(MutableSequence[int], memoryview(mmap.mmap(file.fileno(), PULSE_BYTES)).cast("q"))
