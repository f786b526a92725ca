"""`asyncquery.generators`: what they make, and how far their cases shrink."""

import random
import subprocess
from collections import Counter
from itertools import combinations, product

import pytest

from asyncquery import generators as g
from asyncquery import problem, require, stress
from asyncquery._rules.draws import Recorder, Replayer
from support import cli, need, write


def degrees(edges):
    return Counter(vertex for edge in edges for vertex in edge)


def diameter(edges):
    *_, far = g.rooted(edges)[1]
    return max(g.rooted(edges, far)[1].values())


def is_caterpillar(edges):
    degree = degrees(edges)
    spine = [edge for edge in edges if min(degree[x] for x in edge) > 1]
    return max(degrees(spine).values(), default=0) <= 2


@pytest.mark.parametrize("kind", [None, *g.TREES])
def test_a_tree_joins_all_its_vertices(kind):
    for size, seed in product([1, 2, 3, 4, 9, 100], range(5)):
        edges = g.tree(random.Random(seed), size, kind)
        assert len(edges) == size - 1
        assert sorted(g.rooted(edges)[0]) == list(range(1, size + 1))
        plain = g.tree(random.Random(seed), size, kind, shuffle=False)
        assert [child for parent, child in plain if parent < child] == list(range(2, size + 1))


def test_each_kind_of_tree_is_what_its_name_says():
    made = {kind: make(random.Random(1), 255) for kind, make in g.TREES.items()}
    assert [diameter(made[kind]) for kind in ("path", "star", "binary")] == [254, 2, 14]
    assert Counter(degrees(made["binary"]).values()) == {1: 128, 2: 1, 3: 126}
    assert is_caterpillar(made["caterpillar"]) and 127 <= diameter(made["caterpillar"]) <= 129
    assert not is_caterpillar(made["random"])
    assert {2, 14, 254} < {diameter(g.tree(random.Random(seed), 255)) for seed in range(30)}


def test_every_small_tree_graph_and_split_can_come():
    rng = random.Random(0)

    def count(make):
        return len({frozenset(map(frozenset, make())) for _ in range(2000)})

    assert count(lambda: g.tree(rng, 5, "random")) == 5**3
    assert count(lambda: g.graph(rng, 4)) == 38
    assert count(lambda: g.graph(rng, 4, connected=False)) == 2**6
    splits = Counter(tuple(g.split(rng, 9, 3, least=2)) for _ in range(2000))
    assert set(splits) == {x for x in product(range(2, 6), repeat=3) if sum(x) == 9}
    assert min(splits.values()) > 150


@pytest.mark.parametrize("connected", [True, False])
def test_a_graph_is_simple_and_has_the_nearest_possible_number_of_edges(connected):
    for size, wanted in product(range(1, 9), range(31)):
        edges = g.graph(random.Random(wanted), size, wanted, connected=connected, shuffle=False)
        pairs = set(combinations(range(1, size + 1), 2))
        assert len(edges) == len(pairs & set(edges))
        assert len(edges) == min(len(pairs), max(wanted, (size - 1) * connected))
        assert not connected or len(g.rooted(edges)[0]) == size


def test_rooted_gives_parents_and_distances():
    edges = [(1, 2), (3, 2), (3, 4), (4, 1), (5, 6)]
    assert g.rooted(edges, 2) == ({2: 0, 1: 2, 3: 2, 4: 1}, {2: 0, 1: 1, 3: 1, 4: 2})
    assert g.rooted([]) == ({1: 0}, {1: 0})


def one_of_each(rng):
    trees = [make(rng, 5) for make in g.TREES.values()]
    rest = g.graph(rng, 4), g.permutation(rng, 5), g.string(rng, 5), g.split(rng, 10**18, 2)
    return g.tree(rng, 4), trees[0], trees[3], *rest


def test_a_seed_gives_the_same_values_for_good_and_its_draws_replay():
    state, recorder = random.getstate(), Recorder(7)
    values = one_of_each(random.Random(7))
    assert values == one_of_each(recorder) == one_of_each(Replayer(recorder.draws, 5))
    assert random.getstate() == state
    assert values == (
        [(3, 4), (4, 1), (1, 2)],
        [(3, 1), (4, 5), (2, 3), (4, 3)],
        [(4, 1), (5, 1), (2, 1), (4, 3)],
        [(1, 4), (2, 1), (2, 4), (3, 4)],
        [3, 2, 5, 4, 1],
        "epnbv",
        [881490193287147399, 118509806712852601],
    )


@pytest.mark.parametrize(
    ("call", "why"),
    [
        (lambda rng: g.tree(rng, 0), "a tree's size is a whole number from 1"),
        (lambda rng: g.tree(rng, 5, "bamboo"), "one of random, path, star, caterpillar, binary"),
        (lambda rng: g.graph(rng, 10**6, 10**11), "edges is a whole number from 0 to 10,000,000"),
        (lambda rng: g.permutation(rng, 2.5), "not 2.5"),
        (lambda rng: g.string(rng, 10**9), "to 10,000,000"),
        (lambda rng: g.string(rng, 3, ""), "at least one letter"),
        (lambda rng: g.split(rng, 5, 3, least=2), "5 cannot be split into 3 parts of at least 2"),
        (lambda rng: g.split(rng, 5, 0), "the number of parts"),
        (lambda rng: g.split(rng, 10**30, 2), "what is left to split"),
    ],
)
def test_an_impossible_request_is_refused(call, why):
    with pytest.raises(ValueError, match=why):
        call(random.Random(0))


async def shrunk(generate, is_bad, seed):
    """The case that `stress` reports, when it first meets the bug at size 200."""

    @problem(generate, sizes=(1, 200))
    async def judge(wire, case):
        require(not is_bad(case), "the planted bug")

    async def solver():
        pass

    failure = (await stress(judge, solver, size=200, seed=seed, cases=200)).failure
    assert failure.original.size == 200
    return judge.generate(failure.case) if failure.case.value is None else failure.case.value


def has_triangle(edges):
    near = {frozenset(edge) for edge in edges}
    return any(
        {frozenset((u, w)), frozenset((v, w))} <= near for u, v in edges for w in degrees(edges)
    )


SHRINKING = {
    "hub": (g.tree, lambda x: max(degrees(x).values(), default=0) >= 5, [(1, v) for v in range(2, 7)]),
    "depth": (g.TREES["path"], lambda x: diameter(x) >= 4, [(v, v + 1) for v in range(1, 5)]),
    "triangle": (g.graph, has_triangle, [(1, 2), (1, 3), (2, 3)]),
    "descents": (g.permutation, lambda x: any(a > b > c for a, b, c in zip(x, x[1:], x[2:])), [3, 2, 1]),
    "substring": (lambda rng, n: g.string(rng, n, "abcd"), lambda x: "dcb" in x, "dcb"),
    "parts": (lambda rng, n: g.split(rng, n, min(n, 3)), lambda x: x[1:2] >= [9], [1, 9, 1]),
}  # fmt: skip


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", SHRINKING)
async def test_a_failure_shrinks_to_the_simplest_case(name, seed):
    generate, is_bad, simplest = SHRINKING[name]
    assert await shrunk(generate, is_bad, seed) == simplest


@pytest.mark.parametrize("seed", range(3))
async def test_a_random_tree_shrinks_to_the_only_smallest_that_is_no_caterpillar(seed):
    edges = await shrunk(g.TREES["random"], lambda x: not is_caterpillar(x), seed)
    assert sorted(degrees(edges).values()) == [1, 1, 1, 2, 2, 2, 3]


def test_an_exported_package_carries_the_generators():
    source = """
        from asyncquery import problem, require
        from asyncquery.generators import TREES, rooted

        @problem(TREES["star"], sizes=(4, 4))
        async def judge(wire, edges):
            wire.write(len(edges))
            require(await wire.read(int) == len(rooted(edges)[0]), "wrong size")
        """
    solver = write("s.sh", "read n; echo $((n + 1))")
    cli("export", solver, "--problem", write("trees.py", source), "--package", "pack", status=0)
    cli("run", "pack", "--case", "sample/1", "--time-limit", 30, status=0)


def test_another_python_makes_the_same_values():
    need("pypy3")
    code = f"import random, runpy; g = runpy.run_path({g.__file__!r}); print(g['graph'](random.Random(1), 9))"
    output = subprocess.check_output(["pypy3", "-I", "-c", code], text=True)
    assert output == f"{g.graph(random.Random(1), 9)}\n"
