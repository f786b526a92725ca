"""Slow oracles, sub-solvers, and what they cost a solver that uses neither."""

import asyncio
import gc
import io
import os
import random
import subprocess
import sys
import tarfile
import tracemalloc
from pathlib import Path

from asyncquery import ask, call, solve, together
from measuring import PROGRAMS, Row, by_turns, seconds, shown

ROOT = Path(__file__).absolute().parent.parent
ITEMS, AT_ONCE = 500, 32
RELEASE = "fc5f6eb"  # 1.1
PLAIN_QUERIES = """
import asyncio, sys, time
from asyncquery import run, solve
import gaps

async def main(count):
    solver = getattr(gaps, sys.argv[3])
    began = time.process_time()
    if sys.argv[1] == "run":
        assert (await run(gaps.judge, solver, count)).accepted
    else:
        oracle = lambda tag, a=0, b=0: b - a if tag == "?" else None
        assert (await solve(solver, oracle, opening=[count])).ended == "finished"
    return (time.process_time() - began) / count

asyncio.run(main(10))
print(asyncio.run(main(int(sys.argv[2]))))
"""


async def is_less(a, b):
    await asyncio.sleep(random.Random(a * ITEMS + b).uniform(0.005, 0.05))
    return a < b


async def quicksort(items, compare, gather):
    if len(items) < 2:
        return items
    pivot, *rest = items
    less = await gather(*(compare(item, pivot) for item in rest))
    parts = [[item for item, x in zip(rest, less) if x == side] for side in (True, False)]
    low, high = await gather(*(quicksort(part, compare, gather) for part in parts))
    return [*low, pivot, *high]


def slow_oracle():
    items = random.Random(0).sample(range(ITEMS), ITEMS)

    async def ours():
        result = await solve(lambda: quicksort(items, call, together), is_less, concurrency=AT_ONCE)
        assert result.value == sorted(items)

    async def by_hand():
        places = asyncio.Semaphore(AT_ONCE)

        async def compare(a, b):
            async with places:
                return await is_less(a, b)

        assert await quicksort(items, compare, asyncio.gather) == sorted(items)

    took, floor = (seconds(lambda work=work: asyncio.run(work())) for work in (ours, by_hand))
    work = f"Quicksort of {ITEMS} items, an oracle of 5 to 50 ms, {AT_ONCE} at once"
    yield Row(
        work, shown(took), f"`gather` and a semaphore: {shown(floor)}", took / floor, "<= 1.2"
    )


def sub_solvers():
    async def part(x):
        return await ask(x)

    def play(count):
        result = asyncio.run(solve(lambda: together(*map(part, range(count))), abs))
        assert result.value == [*range(count)]

    def time_of(count):
        gc.collect()
        return seconds(lambda: play(count)) / count

    def memory_of(count):
        gc.collect()
        tracemalloc.start()
        play(count)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / count / 1000

    work = "100,000 sub-solvers under `together`"
    many, few = by_turns(lambda: time_of(100_000), lambda: time_of(10_000), rounds=3)
    yield Row(f"{work}, time for each", shown(many), f"10,000: {shown(few)}", many / few, "<= 1.5")
    many, few = memory_of(100_000), memory_of(10_000)
    yield Row(
        f"{work}, memory for each", f"{many:.2f} KB", f"10,000: {few:.2f} KB", many / few, "<= 1.5"
    )


def plain_queries():
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE, "src"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall("release", filter="data")

    def cost(source, *words):
        env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(source), str(PROGRAMS)])}
        argv = [sys.executable, "-c", PLAIN_QUERIES, *words]
        return lambda: float(subprocess.check_output(argv, env=env))

    for how, *words in (
        ("in `run`", "run", "200000", "solve"),
        ("to a function in `solve`", "solve", "10000", "solve"),
        ("to a function in `solve`, batched", "solve", "10000", "batched"),
    ):
        now, then = by_turns(cost(ROOT / "src", *words), cost("release/src", *words))
        work = f"A plain in-process query {how}"
        yield Row(work, shown(now), f"release 1.1: {shown(then)}", now / then, "<= 1")
