"""Counts the distinct colours in a range, for a fixed array and for an adversary."""

from __future__ import annotations

from functools import lru_cache
from random import Random
from typing import Callable, Iterable

bit_count: Callable[[int], int] = getattr(int, "bit_count", lambda bits: bin(bits).count("1"))


class Array:
    """An array of colours that can grow, indexed for counting the colours in a range.

    Bit i of `latest[r]` is set if item i is the last of its colour among the first r.
    So the colours in l..r are the bits of `latest[r]` from l up.
    """

    def __init__(self, colours: Iterable[int] = ()) -> None:
        self.colours: list[int] = []
        self.latest = [0]
        self._bit_of: dict[int, int] = {}
        self.extend(colours)

    def extend(self, colours: Iterable[int]) -> None:
        latest, bit_of = self.latest, self._bit_of
        for colour in colours:
            bit = 1 << len(latest)
            latest.append(latest[-1] ^ bit_of.get(colour, 0) | bit)
            bit_of[colour] = bit
            self.colours.append(colour)


@lru_cache(maxsize=1)
def latest_items(colours: tuple[int, ...]) -> list[int]:
    """Build `Array.latest`. It takes megabytes, so a server's connections to one case share it."""
    return Array(colours).latest


class RecencyAdversary:
    """Decides the items from left to right, each as late as it can.

    The open item is known only by its possible ranks among the colours so far, most recent first;
    one past the last rank means a new colour. A query that splits the ranks keeps the larger part.
    """

    def __init__(self, distinct_start: int) -> None:
        self._array = Array()
        self._distinct_start = distinct_start
        self._by_recency: list[int] = []
        self._lowest = self._highest = 0
        self._scatter = Random(0)

    def count(self, left: int, right: int) -> int:
        self.decided(right - 1)
        if right <= len(self._array.colours):
            return bit_count(self._array.latest[right] >> left)
        before = bit_count(self._array.latest[right - 1] >> left)
        if self._lowest < before <= self._highest:
            if before - self._lowest >= self._highest + 1 - before:
                self._highest = before - 1
            else:
                self._lowest = before
        return before + (self._lowest >= before)

    def decided(self, length: int) -> list[int]:
        """Decide the first `length` items, if any are open, and return the array so far."""
        recency = self._by_recency
        while len(self._array.colours) < length:
            # A solver that asks far ahead gets scattered ranks, since a pattern would be cheap.
            rank = self._scatter.randint(self._lowest, max(self._lowest, self._highest - 1))
            recency.insert(0, len(recency) + 1 if rank == len(recency) else recency.pop(rank))
            self._array.extend(recency[:1])
            self._highest = len(recency)
            self._lowest = len(recency) if len(recency) < self._distinct_start else 0
        return self._array.colours
