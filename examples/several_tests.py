"""Several tests in one run, each with its own budget, and a word in reply to each answer.

Among N coins one is heavy. `weigh a b k` compares the k coins from a with the k coins from b.
"""

from asyncquery import Message, problem, read, require, stop_on

WEIGH = Message("weigh", int, int, int, reply=str)
HEAVY = Message("!", int, reply=str)


def generate(rng, size):
    counts = [rng.randint(1, size) for _ in range(rng.randint(1, 5))]
    return [(count, rng.randrange(count)) for count in counts]


@problem(generate, sizes=(1, 3**7), on_reject="stop")
async def judge(wire, tests):
    wire.write(len(tests))
    for count, heavy in tests:
        wire.write(count)
        async for left, right, k in wire.queries(WEIGH, limit=7):
            require(0 <= left < left + k <= right <= count - k, "the pans must hold other coins")
            on_left, on_right = left <= heavy < left + k, right <= heavy < right + k
            wire.reply("left" if on_left else "right" if on_right else "level")
        require(await wire.read(HEAVY) == heavy, f"coin {heavy} is the heavy one")
        wire.reply("next")


async def solve():
    yield stop_on("stop")
    for _ in range((yield read(int))):
        first, count = 0, (yield read(int))
        while count > 1:
            k = (count + 1) // 3
            side = yield WEIGH(first, first + k, k)
            first += k * ["left", "right", "level"].index(side)
            count = count - 2 * k if side == "level" else k
        yield HEAVY(first)
