"""States the rules of Colour Scheme, and judges a solver by them."""

from __future__ import annotations

from asyncquery import Limits, Message, Wire, problem, reject, require, row

from ..adaptive import Adaptive
from . import cases
from .counting import RecencyAdversary, bit_count, latest_items
from .solver import solve

STATEMENT = """\
Each of N items in a row (1 <= N <= 5000) has a hidden colour. Find which items share a colour.

The judge first sends a line with N. Then send one line at a time, in one of two forms:

? l r
    Asks about items l to r inclusive, where 1 <= l <= r <= N. The judge replies with a line that
    holds the number of different colours among them. You may ask at most 120000 times.
! B1 B2 ... BN
    Gives your answer: numbers from 1 to N, with Bi = Bj exactly when items i and j share a
    colour. Any such numbering is right. This is not counted as a query, gets no reply, and must
    be your last line.

A wrong answer, a malformed or illegal line, or a query over the limit ends the game with a
rejection and no score. If the judge sends -1, that has happened: send nothing more.

A right answer after K queries scores:
    100 if K <= 50000;
    60 + 4 * floor((60000 - K) / 1000) if 50000 < K <= 60000;
    30 + floor((120000 - K) / 2000) if K > 60000.

Example, in which the colours are 5 8 5:
judge: 3
you: ? 1 3
judge: 2
you: ? 1 2
judge: 2
you: ? 2 3
judge: 2
you: ! 1 2 1
"""

COUNT = Message("?", int, int, reply=int)
COLOURS = Message("!", row(int))


@problem(
    cases.FAMILIES,
    name="colour-scheme",
    sizes=(1, cases.LARGEST),
    limits=Limits(time=2, memory=1024),
    on_reject=-1,
    solver=solve,
    adversaries=cases.ADVERSARIES,
    every=cases.every,
    read_case=cases.read_case,
    write_case=cases.write_case,
    statement=STATEMENT,
)
async def judge(wire: Wire, case: list[int] | Adaptive) -> int:
    plan = case.plan if isinstance(case, Adaptive) else case
    adversary = None if plan is case else RecencyAdversary(len(set(plan)))
    size, latest = len(plan), latest_items(() if adversary else tuple(plan))

    def count(left: int, right: int) -> int:
        if 0 < left <= right <= size:
            return adversary.count(left, right) if adversary else bit_count(latest[right] >> left)
        why = f"a query needs 1 <= l <= r <= {size}"
        reject(why, hint=why)

    wire.write(size)
    await wire.answer(COUNT, count, limit=120_000)
    check(await wire.read(COLOURS), adversary.decided(size) if adversary else plan)
    return score(wire.used)


def check(answer: list[int], truth: list[int]) -> None:
    """Reject an answer that groups the items differently, and name two items that show it."""
    size = len(truth)
    why = f"the answer has {len(answer)} colours, not {size}"
    require(len(answer) == size, why, hint=why)
    why = f"every colour must be in 1..{size}"
    require(min(answer) >= 1 and max(answer) <= size, why, hint=why)
    if len(set(answer)) == len(set(truth)) == len(set(zip(answer, truth))):
        return
    first_given: dict[int, int] = {}
    first_true: dict[int, int] = {}
    for place, (given, true) in enumerate(zip(answer, truth), 1):
        claimed, real = first_given.setdefault(given, place), first_true.setdefault(true, place)
        if claimed != real:
            require(real == place, f"items {real} and {place} have the same colour")
            reject(f"items {claimed} and {place} have different colours")


def score(queries: int) -> int:
    if queries <= 50_000:
        return 100
    if queries <= 60_000:
        return 60 + 4 * ((60_000 - queries) // 1_000)
    return 30 + (120_000 - queries) // 2_000
