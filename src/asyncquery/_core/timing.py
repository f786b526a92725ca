"""Says where an interaction's time went, and sums up its latencies in constant memory."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass

FOLD_AT = 256  # samples that are kept exactly
_STEPS = 8  # buckets to each doubling, so a percentile is within 4.5%
_SHORTEST = 1e-9


@dataclass
class Timing:
    """Where an interaction's time went, in seconds.

    Attributes:
        wall: The whole time, which is the sum of the next three.
        solver: The time that is charged to the solver.
        judge: The time that is charged to the judge.
        waiting: The time that is charged to neither.
        p50: The median latency of a query.
        p99: The 99th percentile of those latencies.
        slowest: The longest of them.
        slowest_query: The number of the query that took the longest, if there was any.
    """

    wall: float = 0.0
    solver: float = 0.0
    judge: float = 0.0
    waiting: float = 0.0
    p50: float = 0.0
    p99: float = 0.0
    slowest: float = 0.0
    slowest_query: int | None = None


class Latencies:
    """Keeps the first latencies exactly, and from then on a histogram of them."""

    __slots__ = ("_buckets", "_folded", "_samples", "_slowest", "_slowest_query")

    def __init__(self) -> None:
        self._samples: list[float] = []
        self._buckets: dict[int, int] = {}
        self._folded = 0
        self._slowest = 0.0
        self._slowest_query: int | None = None

    def add(self, seconds: float, count: int = 1) -> None:
        """Record `count` queries that took `seconds` each."""
        if len(self._samples) + count < FOLD_AT:
            self._samples += [seconds] * count
            return
        self._fold()
        self._note_slowest(seconds, 0)
        self._count(_bucket(seconds), count)
        self._folded += count

    def extend(self, samples: list[float]) -> None:
        self._samples += samples
        if len(self._samples) >= FOLD_AT:
            self._fold()

    def summary(self) -> tuple[float, float, float, int | None]:
        """Return the median, the 99th percentile, the slowest, and its query's number."""
        if self._folded:
            self._fold()
            return self._percentile(0.5), self._percentile(0.99), self._slowest, self._slowest_query
        if not self._samples:
            return 0.0, 0.0, 0.0, None
        ranked = sorted(self._samples)
        count = len(ranked)
        slowest = ranked[-1]
        number = self._samples.index(slowest) + 1
        return ranked[(count - 1) // 2], ranked[(count * 99 - 1) // 100], slowest, number

    def _fold(self) -> None:
        ranked = sorted(self._samples)
        if ranked and ranked[-1] > self._slowest:
            self._note_slowest(ranked[-1], self._samples.index(ranked[-1]))
        start = 0
        while start < len(ranked):
            bucket = _bucket(ranked[start])
            end = bisect_left(ranked, 2 ** ((bucket + 1) / _STEPS), start + 1)
            self._count(bucket, end - start)
            start = end
        self._folded += len(ranked)
        self._samples.clear()

    def _note_slowest(self, seconds: float, offset: int) -> None:
        if seconds > self._slowest:
            self._slowest, self._slowest_query = seconds, self._folded + offset + 1

    def _count(self, bucket: int, count: int) -> None:
        self._buckets[bucket] = self._buckets.get(bucket, 0) + count

    def _percentile(self, share: float) -> float:
        left = share * self._folded
        for bucket in sorted(self._buckets):
            left -= self._buckets[bucket]
            if left <= 0:
                break
        return min(self._slowest, math.exp(math.log(2) * (bucket + 0.5) / _STEPS))


def _bucket(seconds: float) -> int:
    return math.floor(math.log2(max(seconds, _SHORTEST)) * _STEPS)
