"""The rules of Range Sums 2."""

from __future__ import annotations

from itertools import accumulate

from asyncquery import Limits, Message, Wire, problem, reject, row

from ..adaptive import Adaptive, FirstMention
from . import cases
from .solver import solve

SUM = Message("?", int, int, reply=int)


@problem(
    cases.FAMILIES,
    name="range-sums",
    sizes=(3, cases.LARGEST),
    limits=Limits(time=2),
    on_reject=-1,
    solver=solve,
    adversaries=cases.ADVERSARIES,
    every=cases.every,
    read_case=cases.read_case,
    write_case=cases.write_case,
)
async def judge(wire: Wire, case: cases.Fixed | Adaptive) -> None:
    positions, values = case.plan if isinstance(case, Adaptive) else case
    position = FirstMention(positions) if isinstance(case, Adaptive) else [0, *positions]
    size, before = len(values), [0, *accumulate(values)]

    def range_sum(s: int, t: int) -> int:
        if 0 < s <= size and 0 < t <= size and s != t:
            a, b = position[s], position[t]
            return before[b] - before[a - 1] if a < b else before[a] - before[b - 1]
        reject(f"a query needs two different labels in 1..{size}")

    wire.write(size)
    await wire.answer(SUM, range_sum, limit=2 * size)
    # With its length declared, a short answer is malformed, and gets the farewell too.
    answer = await wire.read(Message("!", row(int, 2 * size)))
    positions, values = cases.facing_right([position[s] for s in range(1, size + 1)], values)
    for index, (given, true) in enumerate(zip(answer, positions + values)):
        if given != true:
            reject(f"{'PA'[index // size]}{index % size + 1} is {true}, not {given}")
