"""Sub-solvers: their order on every transport, their failures, and their scopes."""

import asyncio
import os
import random
import subprocess
import sys
from contextlib import nullcontext, suppress
from itertools import count

import anyio
import pytest

from asyncquery import (
    BadReply,
    Message,
    UsageError,
    ask,
    batch,
    call,
    problem,
    read,
    run,
    solve,
    stop_on,
    tell,
    together,
)
from support import LOOPS, Chopped, cli, need_python, over_socket, over_stream, refusal, write

pytestmark = pytest.mark.filterwarnings("error")  # such as "was never awaited"
every_loop = pytest.mark.parametrize("loop", LOOPS)
QUERY = Message("?", int, reply=int)


@problem(lambda rng, size: size)
async def doubling(wire, case):
    await wire.answer(QUERY, lambda x: 2 * x)
    await wire.read(Message("!"))


async def double(tag, x=0):
    await anyio.sleep(0)
    return 2 * x if tag == "?" else None


async def with_oracle(solver, **options):
    return await solve(solver, double, concurrency=3, **options)


async def with_text(solver, sizes=(1 << 20,), **options):
    ours, theirs = Chopped.pair(sizes)
    async with ours, theirs, anyio.create_task_group() as group:
        group.start_soon(run, doubling, theirs, 1)
        try:
            outcome = await solve(solver, ours, **options)
        except Exception as error:
            outcome = error
        group.cancel_scope.cancel()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


both_judges = pytest.mark.parametrize("play", [with_oracle, with_text])

TREE = """
from asyncquery import ask, batch, tell, together

async def twice(x):
    return await ask("?", await ask("?", x))

async def yielding():
    yield ask("?", 7)

async def both():
    return await together(twice(3), batch(ask("?", x) for x in (4, 5)), together())

async def solve():
    got = yield together(twice(1), both(), ask("?", 9), yielding())
    assert got == [4, [12, [8, 10], []], 18, None], got
    yield tell("!")
"""
ORDER = ["? 1", "? 9", "? 7", "? 3", "? 4", "? 5", "? 2", "? 6", "!"]
REPLIES = "".join(f"{2 * int(line[2:])}\n" for line in ORDER[:-1])


def tree():
    exec(TREE, names := {})
    return names["solve"]


@every_loop
def test_a_text_judge_gets_the_same_lines_however_its_replies_arrive(loop):
    async def main():
        seen = []
        assert (await run(doubling, tree(), 1, observe=seen.append)).accepted
        assert [each.sent for each in seen] == ORDER
        for sizes in ((1,), (3, 1), (999,)):
            seen = []
            await with_text(tree(), sizes, observe=seen.append)
            assert [(x.sent, *x.reply) for x in seen[:-1]] == [*zip(ORDER, REPLIES.split())]
        for transport in (run, over_socket, over_stream):
            report = await transport(doubling, tree(), 1)
            assert (report.verdict, report.queries) == ("AC", 8)
        assert (await with_oracle(tree())).ended == "finished"

    anyio.run(main, **LOOPS[loop])


def test_so_does_one_on_stdio_from_the_command_and_from_an_export():
    assert cli("solve", write("s.py", TREE), input=REPLIES).stdout.splitlines() == ORDER
    cli("export", "s.py", "-o", "e.py", status=0)
    need_python(old := os.environ.get("PYTHON38", "python3.8"))
    for python, replies, lines in ((old, REPLIES, 9), (sys.executable, "2\n", 6)):
        done = subprocess.run([python, "-S", "e.py"], input=replies, capture_output=True, text=True)
        assert (done.stdout.splitlines(), done.stderr, done.returncode) == (ORDER[:lines], "", 0)


def test_only_an_export_that_uses_together_carries_it():
    plain = "from asyncquery import *\nasync def solve(): await batch([ask(1)])"
    assert "Scheduler" not in cli("export", write("s.py", plain), status=0).stdout
    write("c.py", plain.replace("ask", "call"))
    assert "line 2: cannot export: call() needs an oracle" in refusal("export", "c.py")
    assert "takes only text" in refusal("solve", "c.py")


@both_judges
@pytest.mark.parametrize("fails", [False, True])
async def test_nesting_needs_no_stack(play, fails):
    async def down(depth):
        if not depth:
            return await ask("?", 1) // (not fails)
        return 1 + (await together(down(depth - 1)))[0]

    async def solver():
        with suppress(ZeroDivisionError):
            return await down(3000)

    assert (await play(solver)).value == (None if fails else 3002)


@both_judges
async def test_more_sub_solvers_than_a_window_holds(play):
    result = await play(lambda: together(*(ask("?", 10**9 + x) for x in range(700))))
    assert result.value == [2 * (10**9 + x) for x in range(700)]


@both_judges
async def test_a_failure_cancels_the_others_and_the_dialogue_goes_on(play):
    events = []

    async def endless(name, inner):
        try:
            await inner
        finally:
            await anyio.sleep(0)
            events.append(name)

    async def failing(asks):
        for _ in range(asks):
            await ask("?", 1)
        raise KeyError

    async def solver():
        child = endless("child", batch(ask("?", x) for x in count()))
        with pytest.raises(KeyError):
            await together(endless("parent", together(child)), failing(2))
        with pytest.raises(KeyError):
            await together(failing(0), together(together(failing(0))))
        return await ask("?", 21)

    assert ((await play(solver)).value, events) == (42, ["child", "parent"])


async def test_a_bad_reply_is_raised_in_its_own_sub_solver():
    async def careful():
        with suppress(BadReply):
            return await ask("?", reply=(int, int))

    ours, theirs = Chopped.pair()
    async with ours, theirs:
        await theirs.send(b"x 1\n2 3\n")
        for target in (ours, lambda tag, replies=["2 3", "x 1"]: replies.pop()):
            assert (await solve(lambda: together(careful(), careful()), target)).value == [
                None,
                (2, 3),
            ]


@both_judges
async def test_a_farewell_ends_them_all(play):
    ended = []

    async def part(x):
        try:
            while True:
                x = await ask("?", x)
        finally:
            ended.append(x)

    async def solver():
        await stop_on(8)
        await together(part(1), part(3))

    assert ((await play(solver)).ended, len(ended)) == ("farewell", 2)


async def test_with_an_oracle_each_goes_on_alone_and_reads_its_own_replies():
    done = anyio.Event()

    async def oracle(name, step):
        await (done.wait() if name == "slow" else anyio.sleep(0))
        return [name, step]

    async def part(name, steps):
        for step in range(steps):
            await tell(name, step)
            assert await read((str, int)) == (name, step)
        done.set()
        return name

    def solver():
        return together(part("slow", 1), part("a", 5), part("b", 5), read())

    result = await solve(solver, oracle, concurrency=3, opening=[7], idle=5)
    assert result.value == ["slow", "a", "b", 7]


@both_judges
async def test_mistakes_are_named(play):
    with pytest.raises(TypeError, match=r"together\(\*many\), and not a list"):
        await play(lambda: together([ask("?", 1)]))
    with pytest.raises(TypeError, match=r"a batch holds requests .* not Together"):
        await play(lambda: together(batch([together()])))


@pytest.mark.parametrize("asking", [call, lambda: batch([call()]), lambda: together(call())])
async def test_a_text_judge_refuses_a_call(asking):
    with pytest.raises(UsageError, match="takes only text"):
        await with_text(asking)
    assert "takes only text" in (await run(doubling, asking, 1)).message


async def in_scope(scope, waiting):
    with suppress(TimeoutError):
        if scope is asyncio.timeout:
            async with scope(0.01):
                await waiting()
        else:
            with scope(0.01):
                await waiting()


@pytest.mark.parametrize(
    ("loop", "scope"),
    [
        ("asyncio", asyncio.timeout),
        ("uvloop", anyio.fail_after),
        ("asyncio", anyio.move_on_after),
        ("trio", anyio.move_on_after),
    ],
)
def test_a_timeout_around_a_request_is_refused_and_harms_nobody(loop, scope):
    def hasty():
        return in_scope(scope, lambda: ask("?"))

    def never(*_):
        return anyio.sleep_forever()

    solvers = [hasty, lambda: together(hasty(), hasty()), lambda: together(hasty(), never())]

    async def main():
        ours, theirs = Chopped.pair()
        async with ours, theirs:
            for solver in solvers:
                for target, most in ((never, 1), (never, 2), (ours, 1)):
                    with anyio.fail_after(60), pytest.raises(UsageError, match="timeout"):
                        await solve(solver, target, concurrency=most, idle=30)
                    await anyio.sleep(0.001)
        await anyio.sleep(0.02)
        assert loop == "trio" or not asyncio.current_task().cancelling()

    anyio.run(main, **LOOPS[loop])


@every_loop
def test_scopes_that_do_no_harm_are_allowed(loop):
    async def part(x):
        await in_scope(anyio.fail_after, anyio.sleep_forever)
        return await ask("?", x)

    async def solver():
        with anyio.fail_after(60):
            return await together(part(1), part(2))

    async def main():
        for play in (with_oracle, with_text):
            assert (await play(solver)).value == [2, 4]
        silent = await solve(solver, lambda *_: anyio.sleep_forever(), idle=0.01, concurrency=2)
        assert silent.ended == "idle"

    anyio.run(main, **LOOPS[loop])


async def test_a_sub_solvers_open_scope_is_a_crash_under_our_own_judge():
    async def part():
        async with anyio.create_task_group():
            await ask("?", 1)

    report = await run(doubling, lambda: together(part(), part()), 1)
    assert (report.verdict, "inside a timeout" in report.message) == ("RTE", True)


async def play_random_tree(seed):
    """Sub-solvers ask, call, sleep and fail at random, and the caller cancels at some call."""
    rng, calling, unfinished, calls = random.Random(seed), [], [], count()
    most, last_call = rng.choice([1, 2, 5]), rng.randrange(40)

    async def oracle(x):
        calling.append(x)
        try:
            assert len(calling) <= most
            if next(calls) == last_call:
                scope.cancel()
            for _ in range(rng.randrange(4)):
                await anyio.sleep(0)
            return {}[x] if x < -90 else x
        finally:
            calling.remove(x)

    async def node(depth):
        unfinished.append(depth)
        try:
            for _ in range(rng.randrange(1, 4)):
                x, width = rng.randrange(1, 99), rng.randrange(4 if depth else 1)
                with suppress(KeyError) if x % 2 else nullcontext():
                    match rng.randrange(5):
                        case 0:
                            assert await batch([ask(x), call(-x), ask(x + 1)]) == [x, -x, x + 1]
                        case 1:
                            assert await ask(x) == x
                        case 2:
                            await anyio.sleep(0)
                        case _:
                            below = (node(depth - 1) for _ in range(width))
                            assert await together(*below) == [depth - 1] * width
            return depth
        finally:
            unfinished.remove(depth)

    with anyio.CancelScope() as scope, suppress(KeyError):
        result = await solve(lambda: together(node(3), node(3)), oracle, concurrency=most)
        assert result.value == [3, 3]
    assert calling == unfinished == []


@every_loop
def test_random_trees_get_their_own_replies_and_leave_nothing_behind(loop):
    async def main():
        before = len(anyio.get_running_tasks())
        for seed in range(60):
            await play_random_tree(seed)
            assert len(anyio.get_running_tasks()) == before

    anyio.run(main, **LOOPS[loop])
