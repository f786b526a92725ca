"""Makes, reads and writes the cases of Imagawayaki. A case lists the cake at each place."""

from __future__ import annotations

from itertools import permutations
from random import Random
from typing import Any, Iterator

from asyncquery import Fields

from ..adaptive import Adaptive, centre_out, inverse

LARGEST = 10_000


def shuffled(rng: Random, size: int) -> list[int]:
    cakes = list(range(1, size + 1))
    rng.shuffle(cakes)
    return cakes


def with_first_cake_at(place: int, cakes: list[int]) -> list[int]:
    cakes[cakes.index(1)] = cakes[place]
    cakes[place] = 1
    return cakes


FAMILIES = {
    "random": shuffled,
    "identity": lambda rng, size: list(range(1, size + 1)),
    "centre-out": lambda rng, size: inverse(centre_out(size)),
    "evens-odds": lambda rng, size: [*range(2, size + 1, 2), *range(1, size + 1, 2)],
    "first-at-end": lambda rng, size: with_first_cake_at(size - 1, shuffled(rng, size)),
    "first-at-centre": lambda rng, size: with_first_cake_at(size // 2, shuffled(rng, size)),
}
# The k-th cake to be mentioned gets the place that cake k has in the plan.
ADVERSARIES = {
    "adaptive-centre-out": lambda rng, size: Adaptive(inverse(centre_out(size))),
    "adaptive-in-order": lambda rng, size: Adaptive(list(range(1, size + 1))),
}


def every(size: int) -> Iterator[list[int]]:
    return map(list, permutations(range(1, size + 1)))


def read_case(fields: Fields) -> list[int] | Adaptive:
    size = fields.integer("N", 1, LARGEST)
    cakes = fields.integers("the row", size, 1, size, distinct=True)
    return Adaptive(cakes) if fields.flag("adaptive") else cakes


def write_case(case: list[int] | Adaptive) -> list[Any]:
    return [*write_case(case.plan), "adaptive"] if isinstance(case, Adaptive) else [len(case), case]
