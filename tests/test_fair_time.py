"""Time that is not the solver's is never charged to it, and its own time always is."""

import asyncio
import json
import os
import signal
import time
from pathlib import Path

import anyio
import pytest

from asyncquery import (
    Case,
    Interactor,
    Limits,
    Message,
    Program,
    ask,
    batch,
    problem,
    read,
    run,
    tell,
)
from asyncquery._dialogue import relay
from asyncquery._rules.clock import chargeable
from support import (
    GUESS,
    LOOPS,
    PATIENCE,
    SHELL_SEARCH,
    SYSTEMS,
    in_turn,
    started,
    wait_until,
    write,
)

QUICK = Limits(time=0.3, wall=0.5)
CASE = Case(value=(1000, 777))


def shell(*parts, name="s.sh"):
    return Program(["sh", str(write(name, *parts))])


def shell_judge(text):
    return Interactor(shell(text, name="judge.sh"), "oj")


async def echo_thrice():
    for _ in range(3):
        yield tell((yield read(int)))


def test_a_wait_counts_up_to_its_timeout_and_our_own_work():
    assert chargeable(0.04, timeout=0.05) == 0.04
    assert chargeable(12, timeout=0.05) < 0.1
    assert 1 < chargeable(12, timeout=0.05, busy=1) < 1.1


def test_ctrl_z_in_a_campaign_stores_no_false_verdict():
    mark = Path("began").absolute()
    write("s.sh", SHELL_SEARCH, f"[ -e {mark} ] || {{ : > {mark}; sleep 0.3; }}; echo ! $low")
    words = "--cases", 6, "--jobs", 2, "--wall-limit", 1.5, "--results", "r.jsonl"
    with started("stress", GUESS, "s.sh", *words, process_group=0) as process:
        wait_until(mark.exists)
        os.killpg(process.pid, signal.SIGTSTP)
        time.sleep(2)
        os.killpg(process.pid, signal.SIGCONT)
        assert process.wait(PATIENCE) == 0
    rows = Path("r.jsonl").read_text().splitlines()[1:]
    assert [json.loads(row)["verdict"] for row in rows] == ["AC"] * 6


@pytest.mark.parametrize(
    ("kind", "hold", "system"),
    in_turn(
        ["python", "python", "program", "program"], ["sleep", "spin"], [*SYSTEMS, *SYSTEMS[::-1]]
    ),
    indirect=["system"],
)
async def test_a_loop_that_is_blocked_again_and_again_costs_no_verdict(system, kind, hold):
    """Each stall is shorter than the limit, and together they are far longer."""

    async def block():
        for _ in range(8):
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            until = time.monotonic() + 0.12
            while time.monotonic() < until:
                time.sleep(0.12 if hold == "sleep" else 0)

    def begin(exchange):
        blockers.append(None if blockers else asyncio.create_task(block()))

    blockers, solver = [], shell(SHELL_SEARCH, "echo ! $low")
    judge = shell_judge('echo 1000; while read t x && [ $t = "?" ]; do echo $((777 <= x)); done')
    judge, case = (GUESS, CASE) if kind == "python" else (judge, None)
    report = await run(judge, solver, case, limits=Limits(wall=0.5, judge_time=0.5), observe=begin)
    await blockers[0]
    assert report.accepted, report


@pytest.mark.parametrize("solver", ["sleep 1000", "while :; do :; done", None])
async def test_a_loop_that_is_always_busy_hides_no_hang(solver):
    async def hog():
        while True:
            time.sleep(0.005)
            await asyncio.sleep(0)

    async def sleeper():
        yield read(int)
        await asyncio.sleep(1000)

    async with asyncio.timeout(PATIENCE):
        hogging = asyncio.create_task(hog())
        limits = Limits(time=0.2, wall=0.3)
        report = await run(GUESS, shell(solver) if solver else sleeper, limits=limits)
        hogging.cancel()
    assert report.verdict == "TLE"


@pytest.mark.parametrize(
    ("solver", "system"),
    [("program", "linux"), ("program", "portable"), ("coroutine", "linux")],
    indirect=["system"],
)
@pytest.mark.parametrize(
    "judge",
    [
        "for n in 1 2 3; do sleep 0.25; echo $n; read said; done",
        "echo 1; sleep 0.7; echo 2; echo 3; read a; read b; read c",
        "printf 1; sleep 0.7; echo; echo 2; echo 3; read a; read b; read c",
        "echo 1; echo 2; echo 3; read a; read b; read c; sleep 0.7",
    ],
    ids=["each turn", "between lines", "within a line", "at the end"],
)
async def test_a_slow_judge_program_is_not_charged(system, judge, solver):
    solver = shell("for n in 1 2 3; do read x; echo $x; done") if solver == "program" else None
    report = await run(shell_judge(judge), solver or echo_thrice, limits=QUICK)
    assert report.accepted, report


@pytest.mark.parametrize(
    ("pause", "system"), in_turn(["blocks", "awaits"], SYSTEMS), indirect=["system"]
)
async def test_a_slow_oracle_is_not_charged_to_a_program(system, pause):
    def oracle(number):
        return time.sleep(0.09) or int(number >= 777)

    async def awaiting(number):
        return await anyio.sleep(0.09) or int(number >= 777)

    @problem(lambda rng, size: size)
    async def judge(wire, case):
        wire.write(1000)
        await wire.answer(Message("?", int, reply=int), oracle if pause == "blocks" else awaiting)
        return await wire.read(Message("!", int))

    report = await run(judge, shell(SHELL_SEARCH, "echo ! $low"), limits=QUICK)
    assert (report.verdict, report.score) == ("AC", 777)
    assert report.timing.judge > 0.8


@pytest.mark.parametrize("kind", ["python", "program"])
async def test_short_sleeps_add_up_to_the_wall_limit(system, kind):
    @problem(lambda rng, size: size)
    async def judge(wire, case):
        await wire.answer(Message("?", int, reply=int), abs)

    judge = judge if kind == "python" else shell_judge("while read x; do echo 0; done")
    solver = shell("while :; do sleep 0.1; echo '? 1'; read x; done")
    report = await run(judge, solver, limits=Limits(time=60, wall=0.5))
    assert (report.verdict, "wall time" in report.message) == ("TLE", True)


async def test_a_flood_of_valid_queries_to_a_slow_judge_program_ends(monkeypatch):
    monkeypatch.setattr(relay, "_GRACE", 1)
    judge = shell_judge("while read x; do sleep 0.01; echo 0; done")
    with anyio.fail_after(PATIENCE):
        report = await run(judge, shell("exec yes '? 1'"), limits=Limits(time=0.2))
    assert report.verdict == "TLE"


@pytest.mark.parametrize("solver", ["program", "coroutine"])
async def test_a_slow_oracle_gives_way_within_a_batch(solver):
    """The judge's time limit is for one query, and the command line measures it between breaks."""

    def oracle(number):
        time.sleep(0.003)
        answered[-1] += 1
        return number

    @problem(lambda rng, size: size)
    async def judge(wire, case):
        await wire.answer(Message("?", int, reply=int), oracle, limit=150)

    async def batching():
        yield batch(ask("?", 1) for _ in range(999))

    async def count_turns():
        while True:
            await asyncio.sleep(0)
            answered.extend([0] if answered[-1] else [])

    answered, counting = [0], asyncio.create_task(count_turns())
    report = await run(judge, shell("exec yes '? 1'") if solver == "program" else batching)
    counting.cancel()
    assert (report.verdict, sum(answered)) == ("QLE", 150)
    assert max(answered) < 20


@pytest.mark.parametrize("loop", LOOPS)
def test_a_burst_of_programs_needs_no_semaphore(loop):
    endings = {"echo ! $low": "AC", "echo ! 0": "WA", "exit 3": "RTE", "read more": "ILE"}
    solvers = {shell(SHELL_SEARCH, end, name=f"{x}.sh"): x for end, x in endings.items()}
    verdicts = []

    async def judged(solver):
        report = await run(GUESS, solver, CASE, limits=Limits(time=0.5, wall=1))
        verdicts.append((report.verdict, solvers[solver]))

    async def main():
        async with anyio.create_task_group() as group:
            for solver in [*solvers] * 10:
                group.start_soon(judged, solver)

    anyio.run(main, **LOOPS[loop])
    assert [got for got, _ in verdicts] == [right for _, right in verdicts]
    assert len(verdicts) == 40


async def test_a_crowd_of_coroutines_that_compute_is_not_charged_to_one_that_awaits():
    async def solver():
        yield read(int)
        for _ in range(3):
            until = time.thread_time() + 0.01
            while time.thread_time() < until:
                pass
            await asyncio.sleep(0.001)
            yield ask("?", 1)
        yield tell("!", 777)

    reports = await asyncio.gather(*(run(GUESS, solver, CASE, limits=QUICK) for _ in range(25)))
    assert {report.verdict for report in reports} == {"AC"}


@pytest.mark.parametrize("judge", ["python", "program"])
@pytest.mark.parametrize("solver", ["program", "coroutine"])
async def test_an_async_observer_costs_neither_side_any_time(judge, solver):
    @problem(lambda rng, size: size)
    async def counting(wire, case):
        for number in range(3):
            wire.write(number)
            await wire.read(int)

    async def observe(exchange):
        await anyio.sleep(0.7 if exchange.sent == "1" else 0)
        seen.append(exchange.sent)

    seen, program = [], shell("for n in 1 2 3; do read x; echo $x; done")
    report = await run(
        counting if judge == "python" else shell_judge("for n in 0 1 2; do echo $n; read x; done"),
        program if solver == "program" else echo_thrice,
        limits=Limits(wall=0.5, judge_time=0.5),
        observe=observe,
    )
    assert report.accepted, report
    assert seen == [None, "0", "1", "2"]


@pytest.mark.parametrize("kind", ["python", "program"])
async def test_the_wall_limit_on_the_portable_route_says_to_flush(monkeypatch, kind):
    monkeypatch.setenv("ASYNCQUERY_PORTABLE", "1")
    judge = GUESS if kind == "python" else shell_judge("echo 9; read query")
    solver = shell("read size; printf '? 1' | { sleep 1000; }")
    report = await run(judge, solver, limits=Limits(wall=0.3, judge_time=0.6))
    assert report.verdict == "TLE"
    assert "flush" in report.message
