"""Solves Colour Scheme by solving each half and matching their colours.

A reply is a count and not a yes or a no, so one query across the cut tells how many colours two
whole stretches share. At N = 5,000 it asks at most 41,236 queries.
"""

from __future__ import annotations

from typing import Any, AsyncGenerator, Tuple

from asyncquery import ask, batch, read, stop_on, tell

Probe = Tuple[int, int, int]  # (l, r, base): a prefix count is base - query(l, r)


async def solve() -> AsyncGenerator[Any, Any]:
    yield stop_on(-1)
    size = yield read(int)
    twin = list(range(size + 1))  # an earlier item of the same colour, or the item itself
    await link(1, size, (yield ask("?", 1, size)) if size > 1 else 1, twin)
    for item in range(1, size + 1):
        twin[item] = twin[twin[item]]
    yield tell("!", twin[1:])


async def link(start: int, end: int, colours: int, twin: list[int]) -> tuple[list[int], list[int]]:
    """Fill in `twin` within start..end, and return each colour's first item and its last."""
    length = end - start + 1
    if colours == length:
        items = list(range(start, end + 1))
        return items, items
    if colours == 1:
        twin[start + 1 : end + 1] = range(start, end)
        return [start], [end]

    cut = start + length // 2
    fewest, most = max(1, colours - (end - cut + 1)), min(colours, cut - start)
    on_left = most if fewest == most else await ask("?", start, cut - 1)
    fewest, most = max(1, colours - on_left), min(colours, end - cut + 1)
    on_right = most if fewest == most else await ask("?", cut, end)
    firsts, left = await link(start, cut - 1, on_left, twin)
    right, lasts = await link(cut, end, on_right, twin)

    shared = on_left + on_right - colours
    if shared:
        await match(left[::-1], right, shared, twin)
        linked = {twin[item] for item in right}
        left = [item for item in left if item not in linked]
        right = [item for item in right if twin[item] == item]
    return firsts + right, left + lasts


async def match(left: list[int], right: list[int], shared: int, twin: list[int]) -> None:
    """Pair up the shared colours. Both lists have one item of each colour, outward from the cut.

    The first i of `left` and the first j of `right` share i + j - query(left_i, right_j) colours.
    """
    probes = [(item, right[-1], i + len(right)) for i, item in enumerate(left, 1)]
    lefts = await locate(shared, probes)
    probes = [(left[-1], item, len(left) + j) for j, item in enumerate(right, 1)]
    # Each candidate carries how many matches of nearer groups lie at or before it.
    groups = [(lefts, [(j, 0) for j in await locate(shared, probes)])]
    while groups:
        members, candidates = groups.pop()
        if len(members) == 1:
            twin[right[candidates[0][0]]] = left[members[0]]
            continue
        # A third, not a half: locating then gains the most bits for each query at its worst.
        count = max(1, (len(members) + 1) // 6 * 2)
        i = members[count - 1]
        probes = [(left[i], right[j], i + j + 2 - nearer) for j, nearer in candidates]
        partners = set(await locate(count, probes))
        near: list[tuple[int, int]] = []
        far = []
        for index, (j, nearer) in enumerate(candidates):
            if index in partners:
                near.append((j, nearer))
            else:
                far.append((j, nearer + len(near)))
        groups += (members[:count], near), (members[count:], far)


async def locate(ones: int, probes: list[Probe]) -> list[int]:
    """Find the indexes of `ones` set bits, where probe t counts those at indexes up to t."""
    found: list[int] = []
    stretches = [(0, len(probes), 0, ones)]  # start, end, and the set bits before each
    while stretches:
        mixed, queries = [], []
        for start, end, before, through in stretches:
            if through - before == end - start:
                found += range(start, end)
            elif through > before:
                cut = start + (1 << (end - start - 1).bit_length() - 1)
                left, right, base = probes[cut - 1]
                mixed.append((start, cut, end, before, through, base))
                queries.append(ask("?", left, right))
        if not queries:
            break
        replies = await batch(queries) if len(queries) > 1 else [await queries[0]]
        stretches = []
        for (start, cut, end, before, through, base), reply in zip(mixed, replies):
            stretches += (start, cut, before, base - reply), (cut, end, base - reply, through)
    return sorted(found)
