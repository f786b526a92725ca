"""A problem with the cheapest possible oracle, so that only the engine is measured."""

from asyncquery import Limits, Message, ask, batch, problem, read, tell

GAP = Message("?", int, int, reply=int)


def gap(a, b):
    return b - a


@problem(lambda rng, size: size, sizes=(1, 10**8), limits=Limits(time=600))
async def judge(wire, count):
    wire.write(count)
    await wire.answer(GAP, gap, limit=count)
    await wire.read(Message("!"))


async def solve():
    count = yield read(int)
    for turn in range(count):
        yield ask("?", turn, count)
    yield tell("!")


async def batched():
    count = yield read(int)
    yield batch(ask("?", turn, count) for turn in range(count))
    yield tell("!")
