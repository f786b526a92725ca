"""Building blocks for a problem's `generate(rng, size)`: trees, graphs, permutations and more.

Each draws only from `rng`, and returns plain lists, tuples and strings, which case files can hold.
Vertices are numbered from 1. A seed gives the same value in every release.

The shrinker lowers draws and deletes runs of them. So each line here draws once for each item, a
draw of zero is the simplest choice, and nothing is drawn again after a rejection.

Exported packages carry this file, so it needs only the standard library of Python 3.9.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from math import isqrt
from random import Random
from string import ascii_lowercase
from types import MappingProxyType

__all__ = ["TREES", "graph", "permutation", "rooted", "split", "string", "tree"]

_MAX_ITEMS = 10_000_000

_Edges = list[tuple[int, int]]

# For each kind of tree: the parent of a vertex from 1 up, which is an earlier one. The root is 0.
_PARENT: dict[str, Callable[[Random, int], int]] = {
    "random": lambda rng, vertex: rng.randrange(vertex),
    "path": lambda rng, vertex: vertex - 1,
    "star": lambda rng, vertex: 0,
    # The even vertices are the spine, and each odd one hangs from some part of it.
    "caterpillar": lambda rng, vertex: (
        2 * rng.randrange((vertex + 1) // 2) if vertex % 2 else vertex - 2
    ),
    "binary": lambda rng, vertex: (vertex - 1) // 2,
}


def tree(rng: Random, size: int, kind: str | None = None, *, shuffle: bool = True) -> _Edges:
    """Make a tree on the vertices 1..size, as a list of edges.

    Args:
        rng: The source of randomness.
        size: The number of vertices, from 1 to 10,000,000.
        kind: "random", "path", "star", "caterpillar" or "binary". `None` draws one of them.
        shuffle: Whether to shuffle the labels, the edges and each edge's ends. Otherwise the edges
            are `(parent, child)` for the children 2..size in order, and `parent < child`.

    Raises:
        ValueError: `size` is out of range, or `kind` is unknown.
    """
    _check_count("a tree's size", size, 1)
    if kind is None:
        kind = rng.choice(list(_PARENT))
    elif kind not in _PARENT:
        raise ValueError(f"a tree's kind is one of {', '.join(_PARENT)}, not {kind!r}")
    edges = [(_PARENT[kind](rng, child) + 1, child + 1) for child in range(1, size)]
    return _shuffled(rng, size, edges) if shuffle else edges


TREES: Mapping[str, Callable[[Random, int], _Edges]] = MappingProxyType(
    {kind: partial(tree, kind=kind) for kind in _PARENT}
)
"""A generator for each kind of tree. `@problem(TREES)` makes each kind a family of cases."""


def graph(
    rng: Random,
    size: int,
    edges: int | None = None,
    *,
    connected: bool = True,
    shuffle: bool = True,
) -> _Edges:
    """Make a graph on the vertices 1..size with no loops or repeated edges, as a list of edges.

    Args:
        rng: The source of randomness.
        size: The number of vertices, from 1 to 10,000,000.
        edges: How many edges, up to 10,000,000. An impossible number becomes the nearest possible
            one, so that one formula serves every size. `None` draws a number up to `2 * size`.
        connected: Whether the graph must be connected.
        shuffle: Whether to shuffle the labels, the edges and each edge's ends. Otherwise each edge
            is `(smaller, larger)`, so read as directed the graph has no cycle.

    Raises:
        ValueError: `size` or `edges` is out of range.
    """
    _check_count("a graph's size", size, 1)
    _check_count("the number of edges", edges or 0, 0)
    spanning = tree(rng, size, "random", shuffle=False) if connected else []
    if edges is None:
        edges = rng.randint(len(spanning), 2 * size)
    free = size * (size - 1) // 2 - len(spanning)
    chosen = rng.sample(range(free), max(0, min(edges - len(spanning), free)))
    found = spanning + [_free_pair(index, spanning) for index in chosen]
    return _shuffled(rng, size, found) if shuffle else found


def _free_pair(index: int, spanning: _Edges) -> tuple[int, int]:
    """Return a pair of vertices by its index among those that are not in the spanning tree.

    Pairs are ordered by their larger vertex, so an index keeps its meaning when the graph shrinks.
    """
    row = (1 + isqrt(1 + 8 * index)) // 2  # row r has r pairs
    smaller = index - row * (row - 1) // 2 + 1
    if not spanning:
        return smaller, row + 1
    parent, child = spanning[row]
    return smaller + (smaller >= parent), child


def _shuffled(rng: Random, size: int, edges: _Edges) -> _Edges:
    label = list(range(1, size + 1))
    rng.shuffle(label)
    turned = [(v, u) if rng.getrandbits(1) else (u, v) for u, v in edges]
    rng.shuffle(turned)
    return [(label[u - 1], label[v - 1]) for u, v in turned]


def rooted(edges: Iterable[Sequence[int]], root: int = 1) -> tuple[dict[int, int], dict[int, int]]:
    """Search a tree or a graph breadth first, and return each vertex's parent and its depth.

    Args:
        edges: Pairs of vertices, taken as undirected.
        root: Where to start. Its parent is 0, and a depth is a distance from it. Vertices that it
            does not reach are left out, and the rest come nearest first.
    """
    neighbours: dict[int, list[int]] = {root: []}
    for u, v in edges:
        neighbours.setdefault(u, []).append(v)
        neighbours.setdefault(v, []).append(u)
    parent, depth, queue = {root: 0}, {root: 0}, [root]
    for vertex in queue:
        for other in neighbours[vertex]:
            if other not in parent:
                parent[other], depth[other] = vertex, depth[vertex] + 1
                queue.append(other)
    return parent, depth


def permutation(rng: Random, size: int) -> list[int]:
    """Make a list of 1..size in random order. It shrinks towards sorted order.

    Args:
        rng: The source of randomness.
        size: The length, from 0 to 10,000,000.

    Raises:
        ValueError: `size` is out of range.
    """
    _check_count("a permutation's size", size, 0)
    values = list(range(1, size + 1))
    rng.shuffle(values)
    return values


def string(rng: Random, size: int, alphabet: str = ascii_lowercase) -> str:
    """Make a string of random letters. It shrinks towards the first letter of the alphabet.

    Args:
        rng: The source of randomness.
        size: The length, from 0 to 10,000,000.
        alphabet: The letters. Repeat one to make it more likely.

    Raises:
        ValueError: `size` is out of range, or the alphabet is empty.
    """
    _check_count("a string's size", size, 0)
    if not alphabet:
        raise ValueError("a string's alphabet needs at least one letter")
    return "".join([rng.choice(alphabet) for _ in range(size)])


def split(rng: Random, total: int, parts: int, *, least: int = 1) -> list[int]:
    """Make a list of integers with a given sum. Every such list is equally likely.

    Args:
        rng: The source of randomness.
        total: The sum, up to 10**18 more than `parts * least`.
        parts: The length of the list, from 1 to 10,000,000.
        least: The smallest value allowed. All parts but the last shrink towards it.

    Raises:
        ValueError: `parts` or `total` is out of range, or the parts cannot be that large.
    """
    _check_count("the number of parts", parts, 1)
    spare = total - parts * least
    if spare < 0:
        raise ValueError(f"{total:,} cannot be split into {parts:,} parts of at least {least:,}")
    _check_count("what is left to split", spare, 0, 10**18)
    places = spare + parts - 1  # stars and bars: each place holds a spare unit or a divider
    dividers = [-1, *sorted(rng.sample(range(places), parts - 1)), places]
    return [least + after - before - 1 for before, after in zip(dividers, dividers[1:])]


def _check_count(what: str, count: int, low: int, high: int = _MAX_ITEMS) -> None:
    if not isinstance(count, int) or not low <= count <= high:
        raise ValueError(f"{what} is a whole number from {low} to {high:,}, not {count!r}")
