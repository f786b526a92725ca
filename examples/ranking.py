"""Ranks documents with a slow pairwise comparer, such as a model or a person.

`python examples/ranking.py answers.jsonl` pays for at most 40 comparisons. Run it again, and it
goes on from the journal.
"""

import random
import sys

import anyio

from asyncquery import call, solve, together

DOCUMENTS = [f"report {number:02}" for number in random.Random(1).sample(range(20), 20)]
BUDGET = 40


class OverBudget(Exception):
    pass


async def rank(documents):
    """A plain quicksort. The engine finds the comparisons that can be made at once."""
    if len(documents) < 2:
        return documents
    pivot, *rest = documents
    wins = await together(*(is_better(document, pivot) for document in rest))
    better, worse = await together(
        rank([document for document, won in zip(rest, wins) if won]),
        rank([document for document, won in zip(rest, wins) if not won]),
    )
    return [*better, pivot, *worse]


async def is_better(one, other):
    try:
        return await call(one, other)
    except OverBudget:
        return False  # leave them in the order that they have


async def main(journal):
    paid = 0

    async def compare(one, other):
        nonlocal paid
        if paid == BUDGET:
            raise OverBudget  # an error is not stored, so the next run asks again
        paid += 1
        await anyio.sleep(random.uniform(0.005, 0.02))  # ask the model here
        return one < other

    result = await solve(lambda: rank(DOCUMENTS), compare, concurrency=8, journal=journal)
    print(f"paid for {paid} comparisons; the top three: {', '.join(result.value[:3])}")


if __name__ == "__main__":
    anyio.run(main, sys.argv[1])
