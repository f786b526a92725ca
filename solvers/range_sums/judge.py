"""States the rules of Range Sums 2, and judges a solver by them."""

from __future__ import annotations

from itertools import accumulate

from asyncquery import Limits, Message, Wire, problem, reject, row

from ..adaptive import Adaptive, FirstMention
from . import cases
from .solver import solve

STATEMENT = """\
Two lists of length N (3 <= N <= 5000) are hidden: a permutation P of 1 to N with P1 < P2, and
integers A1 to AN, each from 1 to 1000000000. Find both.

The judge first sends a line with N. Then send one line at a time, in one of two forms:

? s t
    Asks about two different indexes s and t, both from 1 to N. The judge replies with a line that
    holds the sum of Ai for i from min(Ps, Pt) to max(Ps, Pt) inclusive. You may ask at most
    2 * N times.
! P1 P2 ... PN A1 A2 ... AN
    Gives your answer, which must be exact. This is not counted as a query, gets no reply, and
    must be your last line.

A right answer is accepted, however many of the queries it took. A wrong answer, a malformed or
illegal line, or a query over the limit ends the game with a rejection. If the judge sends -1,
that has happened: send nothing more.

Example, in which P is 1 3 2 and A is 4 1 7:
judge: 3
you: ? 1 2
judge: 12
you: ? 1 3
judge: 5
you: ? 2 3
judge: 8
you: ! 1 3 2 4 1 7
"""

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
    statement=STATEMENT,
)
async def judge(wire: Wire, case: cases.Fixed | Adaptive) -> None:
    positions, values = case.plan if isinstance(case, Adaptive) else case
    position = FirstMention(positions) if isinstance(case, Adaptive) else [0, *positions]
    size, before = len(values), [0, *accumulate(values)]

    def range_sum(s: int, t: int) -> int:
        if 0 < s <= size and 0 < t <= size and s != t:
            a, b = position[s], position[t]
            return before[b] - before[a - 1] if a < b else before[a] - before[b - 1]
        why = f"a query needs two different labels in 1..{size}"
        reject(why, hint=why)

    wire.write(size)
    await wire.answer(SUM, range_sum, limit=2 * size)
    # With its length declared, a short answer is malformed, and gets the farewell too.
    answer = await wire.read(Message("!", row(int, 2 * size)))
    positions, values = cases.facing_right([position[s] for s in range(1, size + 1)], values)
    for index, (given, true) in enumerate(zip(answer, positions + values)):
        if given != true:
            reject(f"{'PA'[index // size]}{index % size + 1} is {true}, not {given}")
