"""The rules of Colour Scheme."""

from __future__ import annotations

from asyncquery import Limits, Message, Wire, problem, reject, require, row

from ..adaptive import Adaptive
from . import cases
from .counting import RecencyAdversary, bit_count, latest_items
from .solver import solve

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
)
async def judge(wire: Wire, case: list[int] | Adaptive) -> int:
    plan = case.plan if isinstance(case, Adaptive) else case
    adversary = None if plan is case else RecencyAdversary(len(set(plan)))
    size, latest = len(plan), latest_items(() if adversary else tuple(plan))

    def count(left: int, right: int) -> int:
        if 0 < left <= right <= size:
            return adversary.count(left, right) if adversary else bit_count(latest[right] >> left)
        reject(f"a query needs 1 <= l <= r <= {size}")

    wire.write(size)
    await wire.answer(COUNT, count, limit=120_000)
    check(await wire.read(COLOURS), adversary.decided(size) if adversary else plan)
    return score(wire.used)


def check(answer: list[int], truth: list[int]) -> None:
    size = len(truth)
    require(len(answer) == size, f"the answer has {len(answer)} colours, not {size}")
    require(min(answer) >= 1 and max(answer) <= size, f"every colour must be in 1..{size}")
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
