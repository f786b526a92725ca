"""The smallest problem: find a number from 1 to N in 20 comparisons."""

from asyncquery import Message, problem, read, require

AT_MOST = Message("?", int, reply=int)
ANSWER = Message("!", int)


@problem(lambda rng, size: (size, rng.randint(1, size)), sizes=(1, 10**6))
async def judge(wire, case):
    size, secret = case
    wire.write(size)
    await wire.answer(AT_MOST, lambda x: int(secret <= x), limit=20)
    require(await wire.read(ANSWER) == secret, f"the number is {secret}")


async def solve():
    low, high = 1, (yield read(int))
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if (yield AT_MOST(middle)) else (middle + 1, high)
    yield ANSWER(low)
