"""An adaptive judge: it picks no number, and always leaves the solver the larger half."""

from asyncquery import Message, problem, read, require

AT_MOST = Message("?", int, reply=str)
ANSWER = Message("!", int)


@problem(lambda rng, size: size, sizes=(1, 10**9))
async def judge(wire, size):
    low, high = 1, size
    wire.write(size)
    async for x in wire.queries(AT_MOST, limit=(size - 1).bit_length()):
        if x - low + 1 >= high - x:
            high = min(high, x)
            wire.reply("yes")
        else:
            low = max(low, x + 1)
            wire.reply("no")
    answer = await wire.read(ANSWER)
    require(low == high == answer, f"the number could be {high if answer == low else low}")


async def solve():
    low, high = 1, (yield read(int))
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if (yield AT_MOST(middle)) == "yes" else (middle + 1, high)
    yield ANSWER(low)
