"""Digests of the cases that seeds give. Fixtures pin them for good."""

import hashlib
import random

from asyncquery import Case, generators, stress
from asyncquery._rules.casefiles import format_case

TREES = "random", "path", "star", "caterpillar", "binary"


def digest(values):
    return hashlib.sha256(repr(list(values)).encode()).hexdigest()[:16]


def of_families(judge):
    """Digest each family's cases as they are saved, from the smallest size to the largest."""
    low, high = judge.sizes
    for family in judge.families:
        cases = [Case(size, seed, family) for size in (low, low + 7, high) for seed in (0, 2**40)]
        values = [Case(value=judge.generate(case)) for case in cases]
        yield family, digest(format_case(judge, case) for case in values)


async def of_search(judge):
    """Digest which cases a search tries, in order."""
    reports, (low, _) = [], judge.sizes
    await stress(judge, size=(low, low + 20), seed=5, cases=60, on_report=reports.append)
    return digest((x.size, x.family, x.seed) for x in reports)


def of_generators():
    makers = {
        **{kind: lambda rng, n, kind=kind: generators.tree(rng, n, kind) for kind in TREES},
        "any tree": generators.tree,
        "graph": generators.graph,
        "dense graph": lambda rng, n: generators.graph(rng, n, n * n // 3),
        "loose graph": lambda rng, n: generators.graph(rng, n, n, connected=False, shuffle=False),
        "permutation": generators.permutation,
        "string": generators.string,
        "split": lambda rng, n: generators.split(rng, 10 * n, n, least=2),
    }
    for name, make in makers.items():
        yield name, digest(make(random.Random(seed), n) for n in (1, 8, 70) for seed in range(8))
