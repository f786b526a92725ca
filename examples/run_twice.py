"""Run twice: the first run writes a number in at most 20 letters a or b, and the next reads it."""

from asyncquery import problem, read, require, tell


@problem(lambda rng, size: rng.randrange(size), sizes=(1, 10**6))
async def judge(wire, number):
    wire.write("first", number)
    word = await wire.read(str)
    require(len(word) <= 20 and set(word) <= {"a", "b"}, "use at most 20 letters a or b")
    await wire.restart()
    wire.write("second", word)
    require(await wire.read(int) == number, f"the number was {number}")


async def solve():
    run, given = yield read((str, str))
    if run == "first":
        yield tell(f"{int(given):b}".replace("0", "a").replace("1", "b"))
    else:
        yield tell(int(given.replace("a", "0").replace("b", "1"), 2))
