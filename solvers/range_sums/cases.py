"""Makes, reads and writes the cases of Range Sums 2. A case is the pair (P, A)."""

from __future__ import annotations

from itertools import permutations, product
from random import Random
from typing import Any, Callable, Iterator, List, Tuple

from asyncquery import Fields, require

from ..adaptive import Adaptive, centre_out

LARGEST = 5_000
MOST = 10**9

Fixed = Tuple[List[int], List[int]]


def facing_right(positions: list[int], values: list[int]) -> Fixed:
    """Return the case or its mirror image, whichever has P1 < P2. No query tells them apart."""
    if positions[0] < positions[1]:
        return positions, values
    return [len(positions) + 1 - position for position in positions], values[::-1]


def shuffled(draw: Callable[[Random, int], list[int]]) -> Callable[[Random, int], Fixed]:
    """Make a family with a random P, whose A comes from `draw`."""

    def generate(rng: Random, size: int) -> Fixed:
        positions = list(range(1, size + 1))
        rng.shuffle(positions)
        return facing_right(positions, draw(rng, size))

    return generate


def up_to(most: int) -> Callable[[Random, int], list[int]]:
    return lambda rng, size: [rng.randint(1, most) for _ in range(size)]


def huge_near(*shares: float) -> Callable[[Random, int], list[int]]:
    """Mix a few huge values into tiny ones, so the farthest by sum is not the farthest by rank."""

    def draw(rng: Random, size: int) -> list[int]:
        values, count = up_to(3)(rng, size), min(10, size // 4 + 1)
        for share in shares:
            start = round(share * (size - count))
            values[start : start + count] = [MOST] * count
        return values

    return draw


FAMILIES = {
    "random": shuffled(up_to(MOST)),
    "tiny": shuffled(up_to(3)),
    "ones": shuffled(lambda rng, size: [1] * size),
    "largest": shuffled(lambda rng, size: [MOST] * size),
    "powers-of-two": shuffled(lambda rng, size: [1 << rng.randrange(30) for _ in range(size)]),
    "huge-at-end": shuffled(huge_near(0)),
    "huge-at-both-ends": shuffled(huge_near(0, 1)),
    "huge-in-middle": shuffled(huge_near(0.5)),
    "identity": lambda rng, size: (list(range(1, size + 1)), up_to(MOST)(rng, size)),
}
# The k-th label to be mentioned gets the position P_k of the plan.
ADVERSARIES = {
    "adaptive-centre-out": lambda rng, size: Adaptive((centre_out(size), [1] * size)),
    "adaptive-in-order": lambda rng, size: Adaptive((list(range(1, size + 1)), [1] * size)),
}


def every(size: int) -> Iterator[Fixed]:
    """Yield every P with every A whose values are 1, 2 or the largest allowed."""
    for positions in permutations(range(1, size + 1)):
        if positions[0] < positions[1]:
            for values in product((1, 2, MOST), repeat=size):
                yield list(positions), list(values)


def read_case(fields: Fields) -> Fixed | Adaptive:
    size = fields.integer("N", 3, LARGEST)
    positions = fields.integers("P", size, 1, size, distinct=True)
    case = positions, fields.integers("A", size, 1, MOST)
    if fields.flag("adaptive"):
        return Adaptive(case)
    first, second = positions[:2]
    require(first < second, f"P1 must be less than P2, but P starts {first} {second}")
    return case


def write_case(case: Fixed | Adaptive) -> list[Any]:
    if isinstance(case, Adaptive):
        return [*write_case(case.plan), "adaptive"]
    return [len(case[0]), *case]
