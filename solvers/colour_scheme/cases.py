"""Makes, reads and writes the cases of Colour Scheme. A case is the array of colours."""

from __future__ import annotations

from random import Random
from typing import Any, Iterator

from asyncquery import Fields

from ..adaptive import Adaptive

LARGEST = 5_000


def drawn_from(colours: int, rng: Random, size: int) -> list[int]:
    return rng.choices(range(1, colours + 1), k=size)


def hardest_count(rng: Random, size: int) -> list[int]:
    """Use the number of colours that costs the most queries: 500 to 1,100 at the largest size."""
    return drawn_from(min(size, rng.randint(size // 10 + 1, size * 11 // 50 + 2)), rng, size)


def plateau_height(size: int, choice: int) -> int:
    """Return a number of colours at either end of one depth of binary search: 513 or 1,024."""
    power = 1 << max(0, size.bit_length() - 4)
    return min(size, 2 * power if choice else power + 1)


def plateau(rng: Random, size: int) -> list[int]:
    """Start with distinct colours, and then repeat the last of them."""
    colours = plateau_height(size, rng.randrange(2))
    return [min(place, colours) for place in range(1, size + 1)]


def runs(rng: Random, size: int) -> list[int]:
    length = rng.choice([2, 3, 10, 50] if size > 100 else [2, 3])
    colours = drawn_from(size // length + 1, rng, size // length + 1)
    return [colours[place // length] for place in range(size)]


def periodic(rng: Random, size: int) -> list[int]:
    period = rng.randint(1, size // 2 + 1)
    return [place % period + 1 for place in range(size)]


FAMILIES = {
    "random": lambda rng, size: drawn_from(rng.randint(1, size), rng, size),
    "few-colours": lambda rng, size: drawn_from(rng.randint(min(2, size), min(5, size)), rng, size),
    "hardest-count": hardest_count,
    "distinct": lambda rng, size: list(range(1, size + 1)),
    "equal": lambda rng, size: [1] * size,
    "plateau": plateau,
    "runs": runs,
    "periodic": periodic,
    "palindrome": lambda rng, size: [min(place + 1, size - place) for place in range(size)],
}
# The plan gives the length, and how many items start out distinct.
ADVERSARIES = {"adaptive-recency": lambda rng, size: Adaptive(plateau(rng, size))}


def every(size: int) -> Iterator[list[int]]:
    """Yield one array for each way in which the items can be equal."""
    if size == 1:
        yield [1]
        return
    for start in every(size - 1):
        for colour in range(1, max(start) + 2):
            yield [*start, colour]


def read_case(fields: Fields) -> list[int] | Adaptive:
    colours = fields.integers("A", fields.integer("N", 1, LARGEST))
    return Adaptive(colours) if fields.flag("adaptive") else colours


def write_case(case: list[int] | Adaptive) -> list[Any]:
    return [*write_case(case.plan), "adaptive"] if isinstance(case, Adaptive) else [len(case), case]
