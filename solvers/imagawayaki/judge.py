"""States the rules of Imagawayaki, and judges a solver by them."""

from __future__ import annotations

from asyncquery import Limits, Message, Wire, problem, reject, require, row

from ..adaptive import Adaptive, FirstMention, inverse
from . import cases
from .solver import solve

STATEMENT = """\
N cakes, labelled 1 to N (1 <= N <= 10000), stand in a row in a hidden order, one unit apart.
Find the order.

The judge first sends a line with N. Then send one line at a time, in one of two forms:

? a b
    Asks about cakes a and b, both from 1 to N; they may be equal. The judge replies with a line
    that holds the distance between them. You may ask at most 20000 times.
! x1 x2 ... xN
    Gives your answer, where xi is the cake at place i. The reversed row is also right. This is
    not counted as a query, gets no reply, and must be your last line.

A right answer is accepted, however many of the queries it took. A wrong answer, a malformed or
illegal line, or a query over the limit ends the game with a rejection.

Example, in which the row is 1 3 2:
judge: 3
you: ? 1 2
judge: 2
you: ? 1 3
judge: 1
you: ! 2 3 1
"""

DISTANCE = Message("?", int, int, reply=int)
ORDER = Message("!", row(int))


@problem(
    cases.FAMILIES,
    name="imagawayaki",
    sizes=(1, cases.LARGEST),
    limits=Limits(time=2),
    solver=solve,
    adversaries=cases.ADVERSARIES,
    every=cases.every,
    read_case=cases.read_case,
    write_case=cases.write_case,
    statement=STATEMENT,
)
async def judge(wire: Wire, case: list[int] | Adaptive) -> None:
    place: list[int] | FirstMention
    if isinstance(case, Adaptive):
        size, place = len(case.plan), FirstMention(inverse(case.plan))
    else:
        size, place = len(case), [0, *inverse(case)]

    def distance(a: int, b: int) -> int:
        if 0 < a <= size and 0 < b <= size:
            return abs(place[a] - place[b])
        why = f"both cakes must be in 1..{size}"
        reject(why, hint=why)

    wire.write(size)
    await wire.answer(DISTANCE, distance, limit=20_000)
    answer = await wire.read(ORDER)
    why = f"the answer has {len(answer)} cakes, not {size}"
    require(len(answer) == size, why, hint=why)
    truth = inverse([place[cake] for cake in range(1, size + 1)])
    if answer != truth and answer != truth[::-1]:
        if answer[0] == truth[-1]:
            truth.reverse()
        wrong = next(i for i in range(size) if answer[i] != truth[i])
        reject(f"wrong order: place {wrong + 1} holds cake {truth[wrong]}, not {answer[wrong]}")
