"""Turns the bytes of a dialogue into the text of its exchanges."""

from __future__ import annotations

import re
import struct

SHOWN = 200  # bytes of each line, and lines of each reply, that a report keeps

_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f\xf8-\xff]")


def is_binary(data: bytes) -> bool:
    return _NOT_TEXT.search(data) is not None


def lines_of(data: bytes, binary: bool, clip: bool = False) -> tuple[str, ...]:
    """Decode what one side sent. Binary data makes one line, and a clipped line ends in dots."""
    if binary and data:
        return (_legible(data[:SHOWN] if clip else data) + "..." * (clip and len(data) > SHOWN),)
    lines = [line.rstrip(b"\r") for line in data.removesuffix(b"\n").split(b"\n")] if data else []
    if clip:
        lines = [line[:SHOWN] + b"..." if len(line) > SHOWN else line for line in lines]
    return tuple([line.decode("utf-8", "backslashreplace") for line in lines])


def _legible(data: bytes) -> str:
    """Show binary data as the 32-bit integers that it usually is, or else as bytes in hex."""
    if len(data) % 4:
        return f"[bytes] {data.hex(' ')}"
    return "[int32] " + " ".join(map(str, struct.unpack(f"<{len(data) // 4}i", data)))
