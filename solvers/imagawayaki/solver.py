"""Solves Imagawayaki in at most 3N/2 - 2 queries, and N + O(log N) expected on any fixed row.

A distance from a pivot leaves two cells for a cake, and a second query is needed only when both
are possible. The nearer the pivot is to an end of the row, the rarer that is.
"""

from __future__ import annotations

from random import Random
from typing import Any, AsyncGenerator

from asyncquery import ask, batch, read, tell


async def solve() -> AsyncGenerator[Any, Any]:
    size = yield read(int)
    cakes = list(range(1, size + 1))
    if size > 2:
        Random(size).shuffle(cakes)
        cakes = await arrange(cakes)
    yield tell("!", cakes)


async def arrange(cakes: list[int]) -> list[int]:
    """Place the cakes one by one in the order given, and return the row."""
    size = len(cakes)
    pivot = low = second_queries = 0
    high = await ask("?", cakes[0], cakes[1])
    cake_at = {low: cakes[0], high: cakes[1]}

    while len(cake_at) < size - 1:
        # A pivot at `high` can cost a second query for each cell that may lie beyond it.
        slack = size - 1 - (high - low)
        if second_queries + slack < size // 2:
            pivot = high
        # Rounds grow with the row, so the pivot keeps up while most queries are pipelined.
        placed = len(cake_at)
        group = cakes[placed : min(size - 1, placed + 1 + placed // 3)]
        distances = await batch(ask("?", cake_at[pivot], cake) for cake in group)
        for cake, distance in zip(group, distances):
            cell, mirror = pivot + distance, pivot - distance
            if cell in cake_at or cell - low >= size:
                cell = mirror
            elif mirror not in cake_at and high - mirror < size:
                second_queries += 1
                end = low if pivot == high else high
                if await ask("?", cake_at[end], cake) != abs(cell - end):
                    cell = mirror
            cake_at[cell] = cake
            low, high = min(low, cell), max(high, cell)

    last = cakes[-1]
    if high - low < size - 1 and await ask("?", cake_at[high], last) > 1:
        low -= 1
    return [cake_at.get(cell, last) for cell in range(low, low + size)]
