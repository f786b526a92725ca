"""A game, with no final answer: the solver moves first, and must take the last stone."""

from functools import reduce
from operator import xor

from asyncquery import Message, problem, read, require, row

TAKE = Message(None, int, int)  # a heap, and how many stones


def best_move(heaps):
    total = reduce(xor, heaps)
    for heap, stones in enumerate(heaps):
        if stones ^ total < stones:
            return heap, stones - (stones ^ total)
    return heaps.index(max(heaps)), 1  # a lost position


def generate(rng, size):
    heaps = [rng.randint(1, 20) for _ in range(size)]
    heaps[0] += reduce(xor, heaps) == 0  # the first player must be able to win
    return heaps


@problem(generate, sizes=(1, 30))
async def judge(wire, heaps):
    wire.write(heaps)
    while True:
        heap, stones = await wire.query(TAKE)
        require(0 <= heap < len(heaps) and 0 < stones <= heaps[heap], "an illegal move")
        heaps[heap] -= stones
        if not any(heaps):
            return
        heap, stones = best_move(heaps)
        heaps[heap] -= stones
        require(any(heaps), "the judge takes the last stone")
        wire.write(heap, stones)


async def solve():
    heaps = yield read(row(int))
    while True:
        heap, stones = best_move(heaps)
        heaps[heap] -= stones
        yield TAKE(heap, stones)
        if not any(heaps):
            return
        heap, stones = yield read((int, int))
        heaps[heap] -= stones
