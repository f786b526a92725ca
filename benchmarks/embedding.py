"""The library as a guest on someone else's loop."""

import asyncio
import gc
import time
import tracemalloc
from contextlib import AsyncExitStack

import anyio

import asyncquery
from asyncquery import Case, Program
from in_process import LOOPS
from measuring import PROGRAMS, Row, by_turns, seconds, shown
from programs.gaps import judge, solve

BURST, STEPS, EPISODES = 500, 20_000, 10_000


def burst():
    """Every other program is wrong, so each verdict has to be its own."""
    right = (PROGRAMS / "colours.c").read_text()
    texts = {"AC": right, "RTE": "int main(void) { return 1; }"}
    programs = {key: Program.from_source(text, "c", sandbox=True) for key, text in texts.items()}
    problem, expected = asyncquery.load_problem("colour-scheme"), [*texts] * (BURST // 2)

    async def longest_stall(work):
        longest = 0.0
        while not work.done():
            began = time.perf_counter()
            await asyncio.sleep(0.001)
            longest = max(longest, time.perf_counter() - began)
        return longest

    async def main():
        idle = await longest_stall(asyncio.ensure_future(asyncio.sleep(3)))
        runs = [asyncquery.run(problem, programs[key], Case(size=50)) for key in expected]
        stall = await longest_stall(all_runs := asyncio.gather(*runs))
        assert [report.verdict for report in all_runs.result()] == expected
        return stall, idle

    stall, idle = asyncio.run(main())
    work = f"{BURST} sandboxed programs with `gather`, the loop's longest stall"
    yield Row(work, shown(stall), f"50 ms (an idle loop: {shown(idle)})", stall / 0.05, "<= 1")


def episodes():
    async def stepping():
        async with asyncquery.episode(judge, STEPS) as game:
            for turn in range(STEPS):
                await game.step(f"? {turn} {STEPS}")
            assert (await game.step("!")).report.accepted

    async def observed():
        assert (await asyncquery.run(judge, solve, STEPS, observe=id)).accepted

    def per_query(work):
        return lambda: seconds(lambda: anyio.run(work, **LOOPS["uvloop"])) / STEPS

    step, query = by_turns(per_query(stepping), per_query(observed))
    baseline = f"a query in `run`, with an observer: {shown(query)}"
    yield Row("A step of an episode", shown(step), baseline, step / query, "<= 3")

    async def hold_open():
        async with AsyncExitStack() as stack:
            for _ in range(EPISODES):
                game = await stack.enter_async_context(asyncquery.episode(judge, 20))
                await game.step("? 1 2")
            return tracemalloc.get_traced_memory()[1] / EPISODES / 1000

    gc.collect()
    tracemalloc.start()
    each = anyio.run(hold_open, **LOOPS["uvloop"])
    tracemalloc.stop()
    yield Row(
        f"{EPISODES:,} open episodes, memory for each", f"{each:.1f} KB", "16 KB", each / 16, "<= 1"
    )
