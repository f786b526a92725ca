"""`serve` in the library: idle time, wrong calls, and its fast route against the plain one."""

import socket
import threading
import time

import anyio
import pytest

from asyncquery import Message, UsageError, ask, problem, read, require, serve, solve, tell
from asyncquery._rules.shortcut import Shortcut, Stretch
from support import GUESS, LOOPS, PATIENCE, descriptors, in_turn, write

QUERY, END = Message("?", int, reply=int), Message("!")
every_loop = pytest.mark.parametrize("loop", LOOPS)


def oracle(number):
    require(number != 13, "unlucky")
    return {14: 1 << 70, 15: True}.get(number, 2 * number) // (number != 16)


@problem(lambda rng, size: size, on_reject=-1)
async def doubler(wire, limit):
    wire.write(limit)
    await wire.answer(QUERY, oracle, limit=limit)
    await wire.read(END)


async def served(client, judge=doubler, limit=1000, **options):
    """Run a blocking client in a thread, and return its result and its report."""

    def connect(address):
        with socket.create_connection(address.split(":"), PATIENCE) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            with connection.makefile("rb") as replies:
                replies.readline()
                return client(connection, replies)

    send, reports = anyio.create_memory_object_stream(1)
    with send, reports:
        async with serve(judge, case=limit, on_report=send.send, **options) as address:
            return await anyio.to_thread.run_sync(connect, address), await reports.receive()


def in_lock_step(*lines):
    def client(connection, replies):
        heard = []
        for line in lines:
            connection.sendall(line)
            heard += [replies.readline() for _ in range(line.count(b"\n") - line.count(b"\n\n"))]
        connection.shutdown(socket.SHUT_WR)
        return [*heard, replies.read()]

    return client


@pytest.mark.parametrize(
    ("twist", "loop"),
    in_turn(
        [
            [],
            [b"? 13\n"],
            [b"? 14\n", b"? 15\n"],
            [b"? 16\n"],
            [b"? x\n"],
            [b"? ", b"5\n"],
            [b"? 1\n? 2\n"],
            [b"? 1\n\n", b"?  2\r\n", b"? -3 \r\n"],
            [b"? " + b"0" * 400 + b"\n"],
            [b"? 1\n"] * 500,
        ],
        LOOPS,
    ),
    ids=lambda twist: repr(twist)[:30],
)
def test_the_fast_route_changes_nothing(loop, twist, monkeypatch):
    client = in_lock_step(*[b"? %d\n" % n for n in range(100, 400)], *twist, b"? 7\n", b"!\n")
    answer, replies = Stretch.answer, []

    def watched(stretch, data):
        replies.append(answer(stretch, data))
        return replies[-1]

    def outcome():
        heard, report = anyio.run(served, client, doubler, 700, **LOOPS[loop])
        return heard, {**report.to_dict(), "timing": None, "detail": None, "peer": None}

    monkeypatch.setattr(Stretch, "answer", watched)
    fast = outcome()
    assert sum(map(bool, replies)) >= 300
    monkeypatch.setattr(Shortcut, "room", lambda _: 0)
    assert fast == outcome()


@pytest.mark.parametrize(("filler", "loop"), in_turn([b"", b"\n", b" "], LOOPS))
def test_a_client_that_sends_no_real_line_is_dropped(loop, filler):
    def client(connection, replies):
        for _ in range(5):
            connection.sendall(b"? 1\n")
            replies.readline()
        connection.settimeout(0.02)
        while True:
            try:
                connection.sendall(filler)
                return connection.recv(9)
            except TimeoutError:
                pass
            except ConnectionError:
                return b""

    _, report = anyio.run(lambda: served(client, idle=0.5), **LOOPS[loop])
    assert report.verdict == "ILE"
    assert report.message.startswith("after 5 queries: no line came for 0.5 s")


@every_loop
def test_a_blocked_loop_is_not_the_clients_fault(loop):
    def client(connection, replies):
        anyio.from_thread.run(anyio.sleep, 0.15)
        anyio.from_thread.run_sync(time.sleep, 0.8)
        return in_lock_step(b"? 1\n", b"!\n")(connection, replies)

    assert anyio.run(lambda: served(client, idle=0.6), **LOOPS[loop])[1].verdict == "AC"


@every_loop
def test_a_client_that_is_always_ready_lets_others_have_their_turn(loop):
    turns, seen = [], set()

    def slow_oracle(number):
        time.sleep(0.002)
        seen.add(len(turns))
        return 0

    @problem(lambda rng, size: size)
    async def judge(wire, _):
        wire.write(0)
        await wire.answer(QUERY, slow_oracle)
        await wire.read(END)

    async def take_turns():
        while True:
            turns.append(await anyio.sleep(0))

    async def main():
        async with anyio.create_task_group() as group:
            group.start_soon(take_turns)
            await served(in_lock_step(*[b"? 1\n"] * 30, b"!\n"), judge)
            group.cancel_scope.cancel()

    anyio.run(main, **LOOPS[loop])
    assert len(seen) >= 15  # trio shuffles its tasks, so one may run twice in a row


@every_loop
def test_cancelling_a_server_closes_every_socket(loop):
    async def once():
        with anyio.CancelScope() as scope, socket.socket() as first, socket.socket() as second:
            async with serve(doubler, case=9) as address:
                place = "127.0.0.1", int(address.split(":")[1])
                first.connect(place)
                await anyio.wait_readable(first)
                second.connect(place)
                scope.cancel()
                await anyio.sleep_forever()

    async def main():
        await once()
        before = descriptors()
        await once()
        assert descriptors() == before

    anyio.run(main, **LOOPS[loop])


@pytest.mark.parametrize("method", ["restart", "spawn"])
async def test_a_judge_that_needs_another_run_fails_only_that_connection(method):
    @problem(lambda rng, size: size)
    async def judge(wire, _):
        if await wire.read(int):
            await getattr(wire, method)()

    send, reports = anyio.create_memory_object_stream(1)
    with send, reports:
        async with serve(judge, on_report=send.send) as address:
            await solve(lambda: tell(1), address)
            failed = await reports.receive()
            await solve(lambda: tell(0), address)
            assert (await reports.receive()).accepted
    assert failed.verdict == "JE"
    assert "a stream carries only one" in failed.message


async def test_a_problem_is_loaded_off_the_loop():
    async def solver():
        await ask("?", await read(int))

    note = (
        "import pathlib, threading\npathlib.Path('thread').write_text(str(threading.get_ident()))\n"
    )
    with open(GUESS) as example:
        async with serve(write("p.py", note, example.read())) as address:
            assert (await solve(solver, address)).ended == "finished"
    with open("thread") as noted:
        assert int(noted.read()) != threading.get_ident()


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"address": 9000}, "HOST:PORT"),
        ({"address": ("127.0.0.1", 0)}, "HOST:PORT"),
        ({"address": "unix:no/folder"}, "cannot listen"),
        ({"idle": None}, "positive number"),
        ({"idle": float("nan")}, "positive number"),
        ({"max_connections": 0}, "max_connections must be"),
        ({"max_line": "1"}, "max_line must be"),
        ({"on_report": []}, "on_report is a function"),
    ],
)
async def test_a_wrong_argument_is_a_usage_error(options, why):
    with pytest.raises(UsageError, match=why):
        async with serve(doubler, **options):
            pass
