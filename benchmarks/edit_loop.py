"""From a saved source file to its verdict, and the cost of asking for a build that is cached."""

import asyncio
import os
import subprocess
from itertools import count
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

from asyncquery import Program
from asyncquery._building.build import build
from asyncquery._process.host import Host
from measuring import Row, by_turns, cli, seconds, shown

GUESS = Path(__file__).absolute().parent.parent / "examples" / "guess_number.py"
SOLUTION = """#include <bits/stdc++.h>
using namespace std;
int main() {
    int low = 1, high, yes;
    cin >> high;
    vector<int> asked;
    while (low < high) {
        asked.push_back((low + high) / 2);
        cout << "? " << asked.back() << endl;
        cin >> yes;
        if (yes) high = asked.back(); else low = asked.back() + 1;
    }
    cout << "! " << low << endl;
}
"""


def saved_file():
    edits, path = count(), Path("edited.cpp")

    def ours():
        path.write_text(f"{SOLUTION}// {next(edits)}\n")
        return seconds(lambda: cli("run", GUESS, path))

    def first_two():
        with patch.dict(os.environ, ASYNCQUERY_CACHE=mkdtemp(dir=".")):
            return ours(), ours()

    def plain():
        argv = ["g++", "-O2", "-std=gnu++20", "-o", "edited", path]
        return seconds(lambda: subprocess.run(argv, check=True))

    def row(work, time, baseline, target=""):
        return Row(
            work, shown(time), f"plain `g++ -O2`: {shown(baseline)}", time / baseline, target
        )

    ours(), ours()
    work = "From a saved C++ file with `bits/stdc++.h` to its verdict"
    yield row(work, *by_turns(ours, plain), "<= 0.5")
    (first, second), baseline = first_two(), plain()
    yield row("The same, with an empty cache", first, baseline)
    yield row("The build after that, which precompiles the header", second, baseline)


def cached_builds():
    path = Path("cached.cpp")
    path.write_text(SOLUTION)

    async def one():
        with Host() as host:
            await build(Program(path), host)

    async def together():
        await asyncio.gather(*(one() for _ in range(500)))

    async def in_turn():
        for _ in range(500):
            await one()

    asyncio.run(one())
    crowd, alone = by_turns(
        lambda: seconds(lambda: asyncio.run(together())),
        lambda: seconds(lambda: asyncio.run(in_turn())),
    )
    work = "500 tasks at once ask for one cached build"
    yield Row(work, shown(crowd), f"one after another: {shown(alone)}", crowd / alone)
