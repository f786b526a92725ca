"""Records a generator's random choices, and replays them.

Shrinking edits the choices and not the case, so that every candidate is one that the generator
could have made. Choices are kept apart by the place in the generator that drew them: an item can
then be deleted from each of a case's lists at once. A smaller choice means a simpler case.
"""

from __future__ import annotations

import random
import sys
from collections.abc import Iterator, MutableSequence
from typing import Any

Streams = dict[str, list[int]]

_FLOAT_BITS = 53
_MAX_MADE_UP = 20_000  # beyond those that the size accounts for


class Overdrawn(BaseException):
    """A rejection loop would never end on made-up zeros."""


class Recorder(random.Random):
    """Draws exactly what `random.Random(seed)` would, and records it."""

    def __init__(self, seed: int) -> None:
        super().__init__(0)
        self._source = random.Random(seed)
        self.streams: Streams = {}
        self.draws: list[int] = []

    def _randbelow(self, bound: int) -> int:
        return self._keep([self._source.randrange(bound)])[0]

    def getrandbits(self, k: int, /) -> int:
        return self._keep([self._source.getrandbits(k)])[0]

    def random(self) -> float:
        draw = int(self._source.random() * (1 << _FLOAT_BITS))
        return self._keep([draw])[0] / (1 << _FLOAT_BITS)

    def shuffle(self, x: MutableSequence[Any]) -> None:
        items = list(x)
        for place, index in enumerate(self._order(len(items))):
            x[place] = items[index]

    def sample(self, population: Any, k: int, *, counts: Any = None) -> list[Any]:
        if counts is not None:
            return super().sample(population, k, counts=counts)
        if not 0 <= k <= len(population):
            raise ValueError("Sample larger than population or is negative")
        return [population[index] for index in self._indexes(len(population), k)]

    def _order(self, count: int) -> list[int]:
        order = list(range(count))
        self._source.shuffle(order)
        return self._keep(order)

    def _indexes(self, bound: int, count: int) -> list[int]:
        return self._keep(self._source.sample(range(bound), count))

    def _keep(self, draws: list[int]) -> list[int]:
        self.streams.setdefault(_call_site(), []).extend(draws)
        self.draws += draws
        return draws


class Replayer(Recorder):
    """Draws the given choices, made to fit, and then zeros. It records what it really drew."""

    def __init__(self, choices: Streams | list[int], size: int) -> None:
        super().__init__(0)
        self._flat = iter(choices) if isinstance(choices, list) else None
        by_site = {} if isinstance(choices, list) else choices
        self._by_site = {site: iter(stream) for site, stream in by_site.items()}
        self._spare = _MAX_MADE_UP + 10 * min(size, 10**5)

    def _next(self, count: int) -> list[int]:
        stream: Iterator[int] = self._flat or self._by_site.get(_call_site(), iter(()))
        draws = [draw for _, draw in zip(range(count), stream)]
        self._spare -= count - len(draws)
        if self._spare < 0:
            raise Overdrawn
        return draws + [0] * (count - len(draws))

    def _randbelow(self, bound: int) -> int:
        return self._keep([min(self._next(1)[0], bound - 1)])[0]

    def getrandbits(self, k: int, /) -> int:
        return self._randbelow(1 << k)

    def random(self) -> float:
        return self._randbelow(1 << _FLOAT_BITS) / (1 << _FLOAT_BITS)

    def _order(self, count: int) -> list[int]:
        # Ranks, so that deleting an item keeps the order of the rest, and zeros mean unshuffled.
        keys, ranks = self._next(count), [0] * count
        for rank, place in enumerate(sorted(range(count), key=keys.__getitem__)):
            ranks[place] = rank
        return self._keep(ranks)

    def _indexes(self, bound: int, count: int) -> list[int]:
        if count == bound:
            return self._order(count)
        taken: dict[int, None] = {}
        lowest_free = 0
        for draw in self._next(count):
            while lowest_free in taken:
                lowest_free += 1
            taken[lowest_free if draw >= bound or draw in taken else draw] = None
        return self._keep(list(taken))


def _call_site() -> str:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__") in (__name__, "random"):
        frame = frame.f_back
    return f"{frame.f_code.co_name}:{frame.f_lineno}:{frame.f_lasti}"
