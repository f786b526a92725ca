"""The most queries that the Colour Scheme solver can ask: `python benchmarks/colour_bound.py`.

Each step is given its worst case, whether or not one array could be worst for all of them.
"""

import sys
from functools import cache

import numpy as np

NEVER = -(10**6)


def best_sums(left, right):
    """result[s] is the largest left[i] + right[s - i]."""
    result = np.full(len(left) + len(right) - 1, NEVER)
    for i, value in enumerate(right):
        np.maximum(result[i : i + len(left)], left + value, out=result[i : i + len(left)])
    return result


@cache
def locate(length):
    """By the number of set bits among `length`."""
    if length == 1:
        return np.zeros(2, int)
    cut = 1 << (length - 1).bit_length() - 1
    costs = 1 + best_sums(locate(cut), locate(length - cut))
    costs[0] = costs[length] = 0
    return costs


@cache
def pair(shared):
    if shared <= 1:
        return 0
    near = max(1, (shared + 1) // 6 * 2)
    return locate(shared)[near] + pair(near) + pair(shared - near)


@cache
def link(length):
    """By the number of colours."""
    costs = np.full(length + 1, NEVER)
    if length > 2:
        left, right = length // 2, length - length // 2
        on_left, on_right = link(left), link(right)
        # For each count on the right, the cost of that half by how many colours are shared.
        seconds = np.full((right + 1, right + 1), NEVER)
        for count in range(1, right + 1):
            seconds[count, : count + 1] = on_right[count] + locate(count)
        seconds += [pair(shared) for shared in range(right + 1)]
        firsts = np.full((left + 1, left + 1), NEVER)
        for count in range(1, left + 1):
            firsts[count, : count + 1] = on_left[count] + locate(count)
        for shared in range(left + 1):
            low = max(1, shared)
            sums = 2 + best_sums(firsts[low:, shared], seconds[low:, shared])
            place = slice(2 * low - shared, 2 * low - shared + len(sums))
            costs[place] = np.maximum(costs[place], sums)
    costs[1] = costs[length] = 0
    return costs


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 5000
    print(f"N = {size}: at most {1 + link(size).max()} queries")
