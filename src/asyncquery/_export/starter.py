"""Writes the problem and the solver that `new` starts a user with."""

from __future__ import annotations

from pathlib import Path

from .._rules.errors import UsageError
from .._rules.textfiles import write_whole

_STARTER = '''\
"""Guess the number. Edit the generator, the judge and the solver into your own problem."""

from asyncquery import Message, ask, problem, read, require, tell

GUESS = Message("?", int, reply=str)
ANSWER = Message("!", int)


def generate(rng, size):
    """Draw only from `rng`, so that a case can be repeated and shrunk."""
    return size, rng.randint(1, size)


@problem(generate, sizes=(1, 1_000_000))
async def judge(wire, case):
    size, secret = case
    wire.write(size)
    async for guess in wire.queries(GUESS, limit=20):
        require(1 <= guess <= size, f"a guess must be in 1..{size}")
        wire.reply("<" if secret < guess else ">=")
    answer = await wire.read(ANSWER)
    require(answer == secret, f"the number is {secret}, not {answer}")


async def solve():
    low, high = 1, (yield read(int))
    while low < high:
        middle = (low + high + 1) // 2
        if (yield ask("?", middle, reply=str)) == "<":
            high = middle - 1
        else:
            low = middle
    yield tell("!", low)
'''


def write_starter(name: str) -> Path:
    """Write NAME.py, and return its path. Raises UsageError if that file exists already."""
    path = Path(name if name.endswith(".py") else f"{name}.py")
    if not path.stem.strip("."):
        raise UsageError(f"{name!r} is not a name: try `asyncquery new guess`")
    if path.exists():
        raise UsageError(f"{path} exists already, and is left as it is")
    write_whole(path, _STARTER)
    return path
