"""Turns the bytes of a dialogue into text for a report, and shortens what is too long."""

from __future__ import annotations

import re
import struct

SHOWN = 200  # bytes of each line, and lines of each reply, that a report keeps

_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f\xf8-\xff]")


class Excerpt:
    """Holds up to `limit` bytes of what it is fed: a third from the start, and the end."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.size = 0  # of all that it was fed
        self._kept = bytearray()

    def feed(self, data: bytes) -> None:
        self.size += len(data)
        self._kept += data
        if len(self._kept) > self.limit:
            start = int(self.limit) // 3
            del self._kept[start : start + len(self._kept) - int(self.limit)]

    def text(self) -> str:
        kept, left_out = self._kept, self.size - len(self._kept)
        if left_out:
            start = int(self.limit) // 3
            kept = kept[:start] + b"\n... %d bytes left out ...\n" % left_out + kept[start:]
        return kept.decode("utf-8", "replace")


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


def binary_of(line: str) -> bytes | None:
    """Return the data that an unclipped line of a binary dialogue shows, if it is such a line."""
    label, _, words = line.partition(" ")
    if label == "[int32]":
        return b"".join(struct.pack("<i", int(word)) for word in words.split())
    return bytes.fromhex(words) if label == "[bytes]" else None


def _legible(data: bytes) -> str:
    """Show binary data as the 32-bit integers that it usually is, or else as bytes in hex."""
    if len(data) % 4:
        return f"[bytes] {data.hex(' ')}"
    return "[int32] " + " ".join(map(str, struct.unpack(f"<{len(data) // 4}i", data)))
