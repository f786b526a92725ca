"""A recursive solver: sub-routines await their queries, and return values as usual."""

from itertools import permutations

from asyncquery import Message, problem, read, require, row

LIGHTER = Message("?", int, int, reply=int)
ORDER = Message("!", row(int))


@problem(
    lambda rng, size: rng.sample(range(size), size),
    sizes=(1, 1000),
    every=lambda size: map(list, permutations(range(size))),
)
async def judge(wire, weights):
    size = len(weights)

    def is_lighter(a, b):
        require(0 <= a < size and 0 <= b < size, f"items are numbered 0..{size - 1}")
        return int(weights[a] < weights[b])

    wire.write(size)
    await wire.answer(LIGHTER, is_lighter, limit=size * size.bit_length())
    order = await wire.read(ORDER)
    require(order == sorted(range(size), key=weights.__getitem__), "the order is wrong")


async def merge_sort(items, less):
    if len(items) < 2:
        return items
    half = len(items) // 2
    left, right = await merge_sort(items[:half], less), await merge_sort(items[half:], less)
    merged = []
    while left and right:
        merged.append((left if await less(left[0], right[0]) else right).pop(0))
    return merged + left + right


async def solve():
    size = yield read(int)
    yield ORDER(await merge_sort(list(range(size)), LIGHTER))
