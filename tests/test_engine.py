"""Coroutine solvers against Python judges: verdicts, timing and embedding."""

import asyncio
import gc
import signal
import socket
import time
import tracemalloc

import anyio
import pytest

import asyncquery
from asyncquery import Case, Limits, Message, UsageError, ask, batch, problem, read, run, tell
from support import GUESS, LOOPS, Chopped, descriptors, over_socket, over_stream

ECHO = Message("?", int, reply=int)
DONE = Message("!")


@problem(lambda rng, size: size, sizes=(1, 10**7), on_reject=-1)
async def echo(wire, limit):
    wire.write(limit)
    await wire.answer(ECHO, lambda x: x if x >= 0 else asyncquery.reject("negative"), limit=limit)
    await wire.read(DONE)


def saying(*requests):
    async def solver():
        yield read(int)
        for request in requests:
            yield request

    return solver


async def lock_step():
    for number in range((yield read(int))):
        assert (yield ask("?", number)) == number
    yield tell("!")


async def batched():
    count = yield read(int)
    assert (yield batch(ask("?", number) for number in range(count))) == list(range(count))
    yield tell("!")


@pytest.mark.parametrize(
    ("requests", "verdict", "message"),
    [
        ([ask("?", 1), tell("!")], "AC", "accepted"),
        ([ask("?", 1), ask("?", -5)], "WA", "query 2, '? -5': negative"),
        ([ask("?", 1)], "WA", "after 1 query: the solver ended before the dialogue was over"),
        ([ask("?", "x")], "PE", "query 1, '? x': expected '? <int>', but 'x' is not an integer"),
        ([ask("?")], "PE", "query 1, '?': expected '? <int>', but a field is missing"),
        ([ask("?", 1, 2)], "PE", "query 1, '? 1 2': expected '? <int>', but '2' is extra"),
        ([ask("?", True)], "PE", "query 1, '? True': expected '? <int>', but 'True' is not an"),
        ([tell("hi")], "PE", "after 0 queries, 'hi': expected '? <int>' or '!'"),
        ([tell("!"), tell("more")], "PE", "after 0 queries: output after the end: 'more'"),
        ([ask("?", 1)] * 3, "QLE", "query 3, '? 1': over the limit of 2 queries"),
        ([batch([ask("?", 1)] * 9)], "QLE", "query 3, '? 1': over the limit of 2 queries"),
    ],
)
@pytest.mark.parametrize("transport", [run, over_stream, over_socket])
async def test_verdicts_name_the_cause(transport, requests, verdict, message):
    report = await transport(echo, saying(*requests), Case(size=2))
    assert report.verdict == verdict
    assert report.message.startswith(message)


async def test_a_unix_socket_serves_too():
    report = await over_socket(
        "range-sums", asyncquery.load_problem("range-sums").solver, None, "unix:s"
    )
    assert (report.verdict, report.queries) == ("AC", (await run("range-sums")).queries)


async def test_a_failure_shows_the_last_exchanges():
    report = await run(echo, saying(*[ask("?", n) for n in range(20)], ask("?", -1)), 99)
    shown = [(each.query, each.sent, each.reply) for each in report.recent]
    assert shown[-2:] == [(20, "? 19", ("19",)), (21, "? -1", ("-1",))]
    assert len(shown) == 8


async def test_reading_out_of_turn_is_idleness():
    assert (await run(echo, saying(read(int)), 5)).verdict == "ILE"


async def test_a_blank_line_is_skipped_with_a_warning():
    report = await run(echo, saying(tell(), tell("!")), 5)
    assert report.accepted
    assert "blank line" in report.warnings[0]


async def test_an_exception_shows_only_the_users_frames():
    async def divide():
        return 1 // await ask("?", 0)

    async def solver():
        yield read(int)
        await divide()

    report = await run(echo, solver, 5)
    assert report.verdict == "RTE"
    assert "after 1 query: the solver raised ZeroDivisionError" in report.message
    assert report.detail.count('File "') == report.detail.count(__file__) == 2


@pytest.mark.parametrize(("yielded", "hint"), [(5, "not int"), (batch([5]), "a batch holds")])
async def test_yielding_something_else_is_explained(yielded, hint):
    report = await run(echo, saying(yielded), 5)
    assert report.verdict == "RTE"
    assert hint in report.message


async def test_asking_from_a_spawned_task_points_to_batch():
    async def helper():
        return await ask("?", 1)

    async def solver():
        yield read(int)
        await asyncio.create_task(helper())

    assert "use batch" in (await run(echo, solver, 5)).message


async def test_faults_of_the_judge_and_the_generator_are_je():
    @problem(lambda rng, size: 1 // (size - 1))
    async def broken(wire, case):
        raise KeyError("lost")

    report = await run(broken, lock_step, Case(size=2))
    assert (report.verdict, report.message) == ("JE", "the judge raised KeyError: 'lost'")
    assert "the generator raised" in (await run(broken, lock_step, Case(size=1))).message


async def test_a_judge_that_hangs_is_je_and_a_solver_that_does_is_tle():
    @problem(lambda rng, size: size)
    async def sleepy(wire, case):
        await anyio.sleep_forever()

    async def sleeper():
        yield read(int)
        await anyio.sleep_forever()

    assert (await run(sleepy, lock_step, limits=Limits(judge_time=0.05))).verdict == "JE"
    assert (await run(echo, sleeper, limits=Limits(wall=0.05))).verdict == "TLE"


async def test_the_judges_time_is_not_the_solvers():
    @problem(lambda rng, size: size)
    async def slow(wire, case):
        wire.write(1)
        await wire.answer(ECHO, lambda x: time.sleep(0.5) or x)
        await wire.read(DONE)

    report = await run(slow, lock_step, limits=Limits(time=0.2, wall=0.4))
    assert report.accepted
    assert report.timing.judge >= 0.5


@pytest.mark.parametrize("observed", [False, True])
async def test_the_slowest_query_is_named(observed):
    async def solver():
        for number in range(1, (yield read(int)) + 1):
            await anyio.sleep(0.5) if number == 700 else None
            yield ask("?", number)
        yield tell("!")

    seen = []
    timing = (await run(echo, solver, 1000, observe=seen.append if observed else None)).timing
    assert timing.slowest_query == 700
    assert 0 < timing.p50 <= timing.p99 < 0.49 <= timing.slowest
    assert timing.wall == pytest.approx(timing.solver + timing.judge + timing.waiting)
    if observed:
        assert [each.query for each in seen] == [None, *range(1, 1001), None]
        assert seen[700].waiting >= 0.49


async def test_an_observers_error_is_the_callers():
    with pytest.raises(ZeroDivisionError):
        await run(echo, lock_step, 5, observe=lambda exchange: 1 / 0)


async def test_memory_does_not_grow_with_the_queries():
    async def peak(count):
        gc.collect()
        tracemalloc.start()
        assert (await run(echo, lock_step, count, limits=Limits(time=60))).accepted
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    await peak(10)
    assert (await peak(15_000))[0] < (await peak(3_000))[0] + 50_000


async def test_a_batch_that_overfills_a_socket_both_ways_cannot_deadlock():
    report = await over_socket(echo, batched, 200_000, "unix:s")  # its buffers never grow
    assert (report.verdict, report.queries) == ("AC", 200_000)


async def test_a_batch_is_drawn_only_as_fast_as_the_peer_answers():
    drawn = []

    async def solver():
        yield batch(drawn.append(n) or ask("?", n) for n in range(10**9))

    ours, theirs = Chopped.pair()
    async with ours, theirs, anyio.create_task_group() as group:
        group.start_soon(asyncquery.solve, solver, theirs)
        await anyio.wait_all_tasks_blocked()
        group.cancel_scope.cancel()
    assert 0 < len(drawn) < 2000


async def test_a_judge_stops_reading_from_a_solver_that_never_reads():
    ours, theirs = Chopped.pair(room=1)
    sent = 0

    async def flood():
        nonlocal sent
        while True:
            await theirs.send(b"? 1\n" * 1000)
            sent += 1000

    async with ours, theirs, anyio.create_task_group() as group:
        group.start_soon(flood)
        report = await run(echo, ours, 10**7, limits=Limits(wall=0.2))
        group.cancel_scope.cancel()
    assert report.verdict == "ILE"
    assert sent < 10_000


@pytest.mark.parametrize("solver", [lock_step, batched])
async def test_a_busy_run_lets_other_tasks_in(solver):
    turns = 0

    async def count_turns():
        nonlocal turns
        while True:
            await anyio.lowlevel.checkpoint()
            turns += 1

    async with anyio.create_task_group() as group:
        group.start_soon(count_turns)
        await run(echo, solver, 200_000, limits=Limits(time=60))
        group.cancel_scope.cancel()
    assert turns > 20


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("transport", [run, over_stream, over_socket])
@pytest.mark.parametrize("steps", range(6))
def test_cancellation_at_any_step_closes_the_solver_and_leaks_nothing(
    loop, transport, steps, capfd
):
    events = []

    async def main():
        before = descriptors(), len(anyio.get_running_tasks()), signal.getsignal(signal.SIGINT)

        async def inner(step):
            try:
                scope.cancel() if step == steps else None
                await (ask("?", step) if step % 2 else anyio.sleep(0.001))
            finally:
                events.append("inner")

        async def solver():
            try:
                yield read(int)
                for step in range(10**9):
                    await inner(step)
            finally:
                events.append("outer")

        with anyio.CancelScope() as scope:
            await transport(echo, solver, 10**6)
        assert scope.cancelled_caught
        assert events[-2:] == ["inner", "outer"]
        await anyio.sleep(0.01)  # asyncio closes a socket on its next turn
        assert descriptors() <= before[0] + 1  # uvloop keeps a spare one for its listeners
        assert len(anyio.get_running_tasks()) == before[1]
        assert signal.getsignal(signal.SIGINT) == before[2]

    anyio.run(main, **LOOPS[loop])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("said", [b"", b"? 1\n", b"? x\n", b"!\n"])
def test_a_connection_that_is_reset_gets_a_report(loop, said):
    async def main():
        send, reports = anyio.create_memory_object_stream(1)
        with send, reports:
            async with asyncquery.serve(echo, on_report=send.send) as address:
                with socket.create_connection(address.split(":")) as client:
                    await anyio.wait_readable(client)
                    client.sendall(said)  # closing with the greeting unread resets it
                assert (await reports.receive()).verdict in ("WA", "PE", "AC")
                await asyncquery.solve(saying(tell("!")), address)
                assert (await reports.receive()).accepted

    anyio.run(main, **LOOPS[loop])


async def test_a_rejected_solver_may_await_in_its_finally():
    closed = []

    async def solver():
        try:
            yield ask("?", -1)
            yield ask("?", 1, reply=(int, int, int))
        finally:
            await anyio.sleep(0.001)
            closed.append(True)

    assert (await run(echo, solver, 5)).verdict == "WA"
    assert closed


async def test_a_solver_may_use_timeouts_of_its_own():
    async def solver():
        yield read(int)
        with anyio.move_on_after(0.001):
            await anyio.sleep_forever()
        yield tell("!")

    assert (await run(echo, solver, 5)).accepted


@pytest.mark.parametrize(
    ("call", "why"),
    [
        (lambda: run("colour-schema"), "did you mean colour-scheme"),
        (lambda: run("range-sums", case=Case(size=2)), "takes sizes 3..5000"),
        (lambda: run("range-sums", case=Case(family="tinny")), "did you mean tiny"),
        (lambda: run("imagawayaki", case=[1, 1]), "1 comes twice"),
        (lambda: run(echo), "no solver of its own"),
        (lambda: run(echo, 5), "is not a solver"),
        (lambda: run(lock_step), "is not a problem"),
        (lambda: run(GUESS, f"{GUESS}:slove"), "did you mean solve"),
        (lambda: asyncquery.solve(lock_step, "nowhere"), "HOST:PORT"),
    ],
)
async def test_the_callers_mistakes_raise(call, why):
    with pytest.raises(UsageError, match=why):
        await call()


@pytest.mark.parametrize("address", ["127.0.0.1:0", "unix:judge.sock"])
async def test_a_client_that_ends_just_before_the_server_is_reported(address, caplog):
    reports = []
    async with asyncquery.serve("range-sums", address, Case(5), on_report=reports.append) as bound:
        await asyncquery.solve("range-sums", bound)
    assert ([report.verdict for report in reports], caplog.text) == (["AC"], "")
