"""Coroutine solvers on the caller's loop."""

import gc
import time
import tracemalloc

import anyio

import asyncquery
from asyncquery import Message, problem
from measuring import Row, by_turns, seconds, shown
from programs.gaps import GAP, batched, gap, judge, solve

QUERIES = 200_000
LOOPS = {
    "uvloop": {"backend_options": {"use_uvloop": True}},
    "asyncio": {},
    "trio": {"backend": "trio"},
}


async def bare_loop():
    async def solver():
        for turn in range(QUERIES):
            yield turn, QUERIES

    running, reply, clock, spent = solver(), None, time.perf_counter, 0.0
    try:
        while True:
            began = clock()
            reply = gap(*await running.asend(reply))
            spent += clock() - began
    except StopAsyncIteration:
        pass


def per_query(work, loop="uvloop"):
    return lambda: seconds(lambda: anyio.run(work, **LOOPS[loop])) / QUERIES


def judging(solver):
    async def work():
        assert (await asyncquery.run(judge, solver, QUERIES)).accepted

    return work


def queries():
    measures = per_query(bare_loop), per_query(judging(solve)), per_query(judging(batched))
    floor, single, many = by_turns(*measures, rounds=9)
    bare = f"a bare `asend` loop: {shown(floor)}"
    yield Row("In-process, one query at a time", shown(single), bare, single / floor, "<= 4")
    yield Row("In-process, batched", shown(many), bare, many / floor, "<= 2.5")


def loops():
    first, *others = by_turns(*(per_query(judging(solve), loop) for loop in LOOPS))
    for loop, cost in zip(list(LOOPS)[1:], others):
        yield Row(f"In-process on {loop}", shown(cost), f"on uvloop: {shown(first)}", cost / first)


def crowd(concurrency, cases, size):
    """Each query waits on the loop, so that all the interactions are open at once."""

    async def oracle(a, b):
        await anyio.lowlevel.checkpoint()
        return b - a

    @problem(lambda rng, size: size, limits=judge.limits)
    async def slow(wire, count):
        wire.write(count)
        await wire.answer(GAP, oracle)
        await wire.read(Message("!"))

    async def work():
        options = {"cases": cases, "size": size, "concurrency": concurrency}
        assert (await asyncquery.stress(slow, solve, **options)).verdicts == {"AC": cases}

    return seconds(lambda: anyio.run(work, **LOOPS["uvloop"])) / (cases * size)


def concurrency():
    few, many = by_turns(
        lambda: crowd(100, 10_000, 20), lambda: crowd(10_000, 10_000, 20), rounds=3
    )
    work = "10,000 interactions on one loop"
    yield Row(f"{work}, a query", shown(many), f"100 at once: {shown(few)}", many / few, "<= 1.5")
    gc.collect()
    tracemalloc.start()
    crowd(10_000, 10_000, 20)
    each = tracemalloc.get_traced_memory()[1] / 10_000 / 1000
    tracemalloc.stop()
    yield Row(f"{work}, memory for each", f"{each:.1f} KB", "30 KB", each / 30, "<= 1")
