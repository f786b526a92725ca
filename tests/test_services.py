"""What a player may learn in an episode, and what a service learns of its clients."""

import importlib.metadata
import json
import socket

import anyio
import pytest

import asyncquery
from asyncquery import Case, Interactor, Message, Subtask, UsageError, episode, problem, require
from support import BUILT_IN, GUESS, LOOPS, Chopped, cli, started, write

HINTING = """
from asyncquery import problem, require, tell

async def solve():
    await tell(777)

@problem(lambda rng, size: 777)
async def judge(wire, secret):
    guess = await wire.read(int)
    require(guess > 0, f"it is {secret}", hint="it is positive")
    require(guess == secret, f"it is {secret}")
"""


async def test_a_player_sees_only_a_hint_or_the_fault_in_its_own_line():
    async with episode(write("hinting.py", HINTING), retries=4) as game:
        errors = [(await game.step(line)).error for line in ("0", "1", None, "x")]
        assert (await game.step("1")).report.message.endswith("it is 777")
    assert errors[:2] == ["it is positive", "the judge rejected the line"]
    assert errors[2] == "the dialogue cannot end here"
    assert "'x': expected '<int>'" in errors[3]


@pytest.mark.parametrize("name", BUILT_IN)
async def test_a_built_in_tells_a_player_the_bounds_of_a_query(name):
    async with episode(name, Case(size=5), retries=1) as game:
        assert "5" in (await game.step("? 0 0")).error


async def test_a_hint_is_a_packages_team_message():
    cli("export", write("hinting.py", HINTING), "--package", "p", status=0)
    async with episode("p", retries=2) as game:
        errors = [(await game.step(line)).error for line in ("0", "1")]
    assert errors == ["it is positive", "the judge rejected the line"]


@pytest.mark.parametrize("is_program", [False, True])
async def test_blank_steps_end_the_game(is_program):
    judge = Interactor(write("j.sh", "cat >/dev/null; exit 1"), "oj") if is_program else GUESS
    async with episode(judge, retries=1) as game:
        steps = [await game.step(" ") for _ in range(20)]
    assert (steps[-2].done, steps[-1].report.verdict) == (False, "OLE")


@pytest.mark.parametrize("loop", LOOPS)
def test_the_line_of_a_cancelled_step_is_still_played(loop):
    async def oracle(x):
        await anyio.sleep(0.002)
        require(x, "a secret")
        return x

    @problem(lambda rng, size: size)
    async def judge(wire, case):
        await wire.answer(Message("?", int, reply=int), oracle)
        await wire.read(Message("!"))

    async def main():
        async with episode(judge, retries=1) as game:
            for line in ("? 1", "? 0"):
                with anyio.move_on_after(0) as scope:
                    await game.step(line)
                assert scope.cancelled_caught
            assert (await game.step("? 2")).text == "1\n2\n"
            assert (await game.step("!")).report.accepted

    anyio.run(main, **LOOPS[loop])


def test_vector_environments_work_or_say_what_to_pass():
    vector = pytest.importorskip("gymnasium.vector")
    from asyncquery.gym import Env

    makers = [lambda: Env(GUESS, size=1, render_mode=None)] * 2
    with pytest.raises(UsageError, match="shared_memory=False"):
        vector.AsyncVectorEnv(makers)
    envs = vector.SyncVectorEnv(makers)
    envs.reset(seed=1)
    assert envs.step(("? 1", "! 1"))[0] == ("1\n", "")
    envs.close()
    with pytest.raises(UsageError, match="render_mode"):
        Env(GUESS, render_mode="human")


async def test_each_connection_gets_the_case_that_is_chosen_for_it():
    cases, peers, reports = [(9, 9), Case(size=5, seed=3), Case(family="none")], [], []

    async def choose(peer):
        peers.append(peer)
        return cases.pop(0)

    async with asyncquery.serve(GUESS, choose_case=choose, on_report=reports.append) as address:
        for _ in range(3):
            await asyncquery.solve(GUESS, address)
    by_peer = {report.peer: (report.verdict, report.seed) for report in reports}
    assert [by_peer[peer] for peer in peers] == [("AC", None), ("AC", 3), ("JE", None)]


def test_the_command_gives_each_connection_the_next_seed():
    with started("serve", GUESS, "--next-seed", "--seed", 5) as server:
        try:
            port = int(server.stderr.readline().split(b":")[-1])
            for seed in (5, 6):
                with socket.create_connection(("127.0.0.1", port)) as client:
                    peer = "{}:{}".format(*client.getsockname())
                report = json.loads(server.stdout.readline())
                assert (report["seed"], report["peer"]) == (seed, peer)
        finally:
            server.terminate()


@pytest.mark.parametrize(("sent", "advice"), [(b"", "raise the `idle`"), (b"? 1", "no newline")])
async def test_a_silent_stream_gets_advice_that_fits(sent, advice):
    ours, theirs = Chopped.pair()
    async with ours, theirs:
        await theirs.send(sent)
        report = await asyncquery.run(GUESS, ours, idle=0.05)
    assert (report.verdict, advice in report.message) == ("ILE", True)


async def test_a_stream_is_refused_for_several_tests_and_idle_for_any_other_solver():
    @problem(lambda rng, size: size, subtasks=[Subtask(100)])
    async def judge(wire, case):
        pass

    ours, theirs = Chopped.pair()
    async with ours, theirs:
        with pytest.raises(UsageError, match="only one run"):
            await asyncquery.run(judge, ours)
    with pytest.raises(UsageError, match="idle is for a stream"):
        await asyncquery.run(GUESS, idle=1)


def test_the_version_is_the_distributions():
    assert asyncquery.__version__ == importlib.metadata.version("asyncquery")
