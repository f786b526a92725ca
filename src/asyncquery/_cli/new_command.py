"""`asyncquery new`: write a problem and its solver, to start from."""

from __future__ import annotations

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .._rules.errors import UsageError
from .._rules.textfiles import write_whole
from .._runs.outputs import Inputs, check_outputs
from .._views.text import safe
from .status import ACCEPTED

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
    check_outputs({"new": path}, Inputs())
    write_whole(path, _STARTER)
    return path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="NAME.py is made")


def main(options: Namespace) -> int:
    """Write the starter file, say how to try it, and return the exit status."""
    path = safe(shlex.quote(str(write_starter(options.name))))
    print(f"Wrote {path}, a problem and its solver. Try:")
    print(f"  asyncquery run {path} --size 10 --show\n  asyncquery stress {path}")
    return ACCEPTED
