"""The rules of Imagawayaki."""

from __future__ import annotations

from asyncquery import Limits, Message, Wire, problem, reject, require, row

from ..adaptive import Adaptive, FirstMention, inverse
from . import cases
from .solver import solve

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
        reject(f"both cakes must be in 1..{size}")

    wire.write(size)
    await wire.answer(DISTANCE, distance, limit=20_000)
    answer = await wire.read(ORDER)
    require(len(answer) == size, f"the answer has {len(answer)} cakes, not {size}")
    truth = inverse([place[cake] for cake in range(1, size + 1)])
    if answer != truth and answer != truth[::-1]:
        if answer[0] == truth[-1]:
            truth.reverse()
        wrong = next(i for i in range(size) if answer[i] != truth[i])
        reject(f"wrong order: place {wrong + 1} holds cake {truth[wrong]}, not {answer[wrong]}")
