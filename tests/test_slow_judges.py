"""Judges that await: concurrent oracles, lines that go out meanwhile, and slow readers."""

import asyncio
import itertools
import math

import anyio
import pytest

from asyncquery import Limits, Message, Program, ask, batch, problem, require, run, tell, together
from support import LOOPS, PATIENCE, Chopped, cli, over_socket, over_stream, record, write

DOUBLE = Message("?", int, reply=int)
# It sends its queries without waiting, and answers with the replies in their order.
PIPELINING = 'for i in 0 1 2 3 4 5; do echo "? $i"; done; echo ! $(head -n 6)'


async def six():
    await tell("!", await batch(ask("?", i) for i in range(6)))


async def endless():
    await batch(ask("?", i) for i in itertools.count())


def judge_with(oracle, **options):
    @problem(lambda rng, size: size, limits=Limits(judge_time=PATIENCE))
    async def judge(wire, case):
        await wire.answer(DOUBLE, oracle, **options)
        require(await wire.read(Message("!", *[int] * 6)) == (0, 2, 4, 6, 8, 10), "out of order")

    return judge


ROUTES = {
    "coroutine": lambda judge: run(judge, six),
    "program": lambda judge: run(judge, Program(["sh", "-c", PIPELINING])),
    "socket": lambda judge: over_socket(judge, six),
    "stream": lambda judge: over_stream(judge, six, sizes=(3,)),
}


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("route", ROUTES)
def test_calls_overlap_up_to_the_bound_and_replies_keep_their_order(route, loop):
    async def main():
        running, counts, last_began = set(), [], anyio.Event()

        async def oracle(x):
            running.add(x)
            counts.append(len(running))
            if x == 5:
                last_began.set()
            await (last_began.wait() if x < 2 else anyio.sleep(0.001))
            running.remove(x)
            return 2 * x

        report = await ROUTES[route](judge_with(oracle, concurrency=3, limit=6))
        assert (report.verdict, report.queries, max(counts)) == ("AC", 6, 3)

    anyio.run(main, **LOOPS[loop])


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("route", ROUTES)
def test_the_first_fault_decides_and_the_other_calls_are_cancelled(route, loop):
    async def main():
        running, later_failed = set(), anyio.Event()

        async def oracle(x):
            running.add(x)
            try:
                if x == 3:
                    later_failed.set()
                    raise KeyError
                await (later_failed.wait() if x < 2 else anyio.sleep_forever())
                require(x == 0, "the first")
                return 0
            finally:
                running.remove(x)

        report = await ROUTES[route](judge_with(oracle, concurrency=4))
        assert (report.verdict, report.message, running) == (
            "WA",
            "query 2, '? 1': the first",
            set(),
        )

    anyio.run(main, **LOOPS[loop])


@pytest.mark.parametrize("loop", LOOPS)
def test_an_endless_batch_never_overdraws_the_budget(loop):
    asked = []

    async def oracle(x):
        asked.append(x)
        await anyio.lowlevel.checkpoint()
        return 0

    report = anyio.run(run, judge_with(oracle, concurrency=8, limit=20), endless, **LOOPS[loop])
    assert (report.verdict, sorted(asked)) == ("QLE", list(range(20)))


@pytest.mark.parametrize("loop", LOOPS)
def test_a_cancellation_leaves_no_call_running(loop):
    async def main():
        running = set()

        async def oracle(x):
            running.add(x)
            if len(running) == 4:
                scope.cancel()
            try:
                await anyio.sleep_forever()
            finally:
                with anyio.CancelScope(shield=True):
                    await anyio.sleep(0.001)
                running.remove(x)

        with anyio.CancelScope() as scope:
            await run(judge_with(oracle, concurrency=4), six)
        assert scope.cancelled_caught and not running
        assert loop == "trio" or len(asyncio.all_tasks()) == 1

    anyio.run(main, **LOOPS[loop])


@pytest.mark.parametrize("loop", LOOPS)
def test_sub_solvers_overlap_their_queries(loop):
    async def twice(x):
        return await ask("?", await ask("?", x) // 2)

    async def solver():
        await tell("!", await together(*map(twice, range(6))))

    async def main():
        running, counts = [], []

        async def oracle(x):
            running.append(x)
            counts.append(len(running))
            await anyio.sleep(0.01)
            running.remove(x)
            return 2 * x

        report = await run(judge_with(oracle, concurrency=6), solver)
        assert (report.verdict, report.queries, max(counts) > 1) == ("AC", 12, True)

    anyio.run(main, **LOOPS[loop])


async def test_each_overlapped_query_is_timed_for_its_whole_call():
    async def oracle(x):
        await anyio.sleep(0.02)
        return 2 * x

    assert (await run(judge_with(oracle, concurrency=6), six)).timing.p50 > 0.015


async def test_a_bad_concurrency_is_the_judges_error():
    report = await run(judge_with(abs, concurrency=0), six)
    assert (report.verdict, "concurrency must be" in report.message) == ("JE", True)


@pytest.mark.parametrize("concurrency", [1, 2])
async def test_a_reply_goes_out_before_the_rest_of_its_batch_is_answered(concurrency):
    ours, theirs = Chopped.pair()

    async def oracle(x):
        if x == 1:
            assert await theirs.receive() == b"0\n"
        return 2 * x

    async with ours, theirs:
        await theirs.send(b"? 0\n? 1\n! 0 2 4 6 8 10\n")
        await theirs.send_eof()
        assert (await run(judge_with(oracle, concurrency=concurrency), ours)).accepted


@pytest.mark.parametrize("loop", LOOPS)
def test_a_long_line_reaches_a_program_while_the_judge_awaits_something_else(loop, tmp_path):
    @problem(lambda rng, size: size)
    async def judge(wire, case):
        wire.write("x" * 200_000)
        while not (tmp_path / "read").exists():
            await anyio.sleep(0.005)

    solver = Program(["sh", "-c", f"head -n 1 >/dev/null; touch '{tmp_path}/read'"])
    assert anyio.run(run, judge, solver, **LOOPS[loop]).accepted


async def test_a_line_from_another_task_of_the_judges_goes_out():
    ours, theirs = Chopped.pair()

    @problem(lambda rng, size: size)
    async def judge(wire, case):
        async def echo():
            await anyio.sleep(0.001)
            wire.write(7)
            await theirs.send(await theirs.receive())
            await theirs.send_eof()

        async with anyio.create_task_group() as group:
            group.start_soon(echo)
            require(await wire.read(int) == 7, "lost")

    async with ours, theirs:
        assert (await run(judge, ours)).accepted


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("idle", [0.1, math.inf])
def test_a_client_that_does_not_read_holds_the_judge_back(loop, idle):
    written = []

    @problem(lambda rng, size: size)
    async def judge(wire, case):
        for _ in range(100):
            written.append(wire.write("x" * 100_000))
            await anyio.sleep(0.0001)

    async def main():
        ours, theirs = Chopped.pair(room=0)
        async with ours, theirs:
            with anyio.move_on_after(0.1 if idle == math.inf else PATIENCE):
                return (await run(judge, ours, idle=idle)).message

    message = anyio.run(main, **LOOPS[loop])
    assert len(written) <= 3
    assert message is None if idle == math.inf else "read no replies" in message


SLOW = """
import asyncio
from asyncquery import Limits, Message, ask, batch, problem, require, tell

async def solve():
    await tell("!", await batch([ask("?", 0), ask("?", 1)]))

@problem(lambda rng, size: size, sizes=(1, 2), limits=Limits(time=1, judge_time={seconds}))
async def judge(wire, case):
    both = asyncio.Event()
    async def oracle(x):
        {first}
        if x == 1:
            both.set()
        await both.wait()
        return x
    await wire.answer(Message("?", int, reply=int), oracle, concurrency=2)
    require(await wire.read(Message("!", int, int)) == (0, 1), "they were 0 1", hint="no")
"""
PAIR = 'echo "? 0"; sleep 0.02; echo "? 1"; read a; read b; echo ! $a $b'


def test_an_exported_judge_overlaps_its_calls():
    write("slow.py", SLOW.format(first="pass", seconds=PATIENCE))
    cli("export", "slow.py", "--package", "p", status=0)
    assert record("run", "p", write("pair.sh", PAIR), "--case", "sample/1")["verdict"] == "AC"


def test_a_command_stops_an_overlapped_call_that_never_yields():
    write("slow.py", SLOW.format(first="while True: pass", seconds=0.1))
    assert "the judge took over" in record("run", "slow.py", write("pair.sh", PAIR))["message"]
