"""Keeps the start and the end of a text that may be too long to keep whole."""

from __future__ import annotations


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
