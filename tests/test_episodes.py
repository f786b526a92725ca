"""The caller as the solver, a turn at a time."""

import threading
import time
from contextlib import AsyncExitStack
from pathlib import Path

import anyio
import psutil
import pytest

from asyncquery import Case, Interactor, Limits, UsageError, episode, load_problem, problem, require
from support import BUILT_IN, GUESS, LOOPS, SHELL_SEARCH, cli, descriptors, small_guess, write

# It reads on after the answer, as ICPC validators do, to see that nothing follows.
VALIDATOR = """
import sys, time
def end(status, why=""):
    open(sys.argv[3] + "judgemessage.txt", "w").write(why); sys.exit(status)
size, secret = eval(open(sys.argv[1]).read())
print(size, flush=True)
while (words := sys.stdin.readline().split())[:1] == ["?"]:
    words[1].isdigit() or end(43, "not an integer")
    print(int(secret <= int(words[1])), flush=True)
end(43, "the number is wrong") if words != ["!", str(secret)] else end(42 + bool(sys.stdin.read()))
"""


@pytest.fixture(params=["python", "program"])
def judge(request):
    write("case", "(4, 3)")
    return GUESS if request.param == "python" else Interactor(write("v.py", VALIDATOR), "icpc")


@pytest.mark.parametrize("loop", LOOPS)
def test_a_game_is_played_to_its_verdict(judge, loop):
    async def main():
        async with episode(judge, "case") as game:
            assert (game.opening, game.report) == ("4\n", None)
            steps = [await game.step(line) for line in ("? 2", "? 3\n", "! 3")]
            assert [(x.text, x.done) for x in steps] == [("0\n", False), ("1\n", False), ("", True)]
            assert (game.report.verdict, steps[-1].report.queries) == ("AC", 2)
            with pytest.raises(UsageError, match="over"):
                await game.step("? 1")

    anyio.run(main, **LOOPS[loop])


async def test_a_rejected_line_is_taken_back_while_retries_last(judge):
    async with episode(judge, "case", retries=2) as game:
        await game.step("? 2")
        slip = await game.step("? x")
        assert (bool(slip.error), slip.text, slip.done) == (True, "", False)
        assert (await game.step("? 3")).text == "1\n"
        assert (await game.step("! 4")).error == "the judge rejected the line"
        last = await game.step("! 1")
    assert (last.error, last.report.verdict, last.report.queries) == (None, "WA", 2)


async def test_thinking_is_free_unless_it_is_limited(judge):
    async with episode(judge, "case", limits=Limits(time=0.1, wall=0.1, judge_time=1)) as game:
        await anyio.sleep(1.2)
        time.sleep(0.2)
        assert (await game.step("! 3")).report.accepted
    async with episode(judge, "case", idle=0.05) as game:
        while game.report is None:
            await anyio.sleep(0.05)
        assert (await game.step("! 3")).report.verdict == "ILE"


async def test_the_callers_error_is_its_own_and_nothing_is_left(judge, scratch):
    async with episode(judge, "case"):
        pass
    before = descriptors(), len(anyio.get_running_tasks())
    with pytest.raises(KeyError):
        async with episode(judge, "case") as game:
            await game.step("? 1")
            raise KeyError
    await anyio.sleep(0.01)
    assert (descriptors(), len(anyio.get_running_tasks())) <= before
    assert list(scratch.iterdir()) == []
    assert not [x for x in psutil.Process().children(True) if "v.py" in " ".join(x.cmdline())]


async def test_giving_up_gets_a_verdict(judge):
    async with episode(judge, "case") as game:
        assert (await game.step(None)).report.verdict == "WA"


async def test_a_judge_program_is_played_where_stalls_cannot_be_seen(monkeypatch):
    monkeypatch.setenv("ASYNCQUERY_PORTABLE", "1")
    script = write("v.sh", 'echo 5; read word; echo $word; read word; [ "$word" = end ]')
    async with episode(Interactor(script, "oj")) as game:
        steps = [await game.step("again"), await game.step("end")]
        while not steps[-1].done:  # silence only suggests that it waits
            steps.append(await game.step(None))
    assert game.opening + "".join(step.text for step in steps) == "5\nagain\n"
    assert game.report.accepted


async def test_a_package_has_its_statement_and_its_tests():
    solver = write("s.sh", SHELL_SEARCH, "echo ! $low")
    cli("export", solver, "--problem", small_guess(), "--package", "p", status=0)
    write("p/statement/problem.en.tex", "Guess it.")
    package = load_problem("p")
    assert package.tests[0] == "sample/1"
    async with episode(package, package.tests[1]) as game:
        assert (game.statement, game.opening) == ("Guess it.", "1\n")
        assert (await game.step("! 1")).report.accepted


async def test_each_run_is_told_only_its_own_text():
    @problem(lambda rng, size: size, statement="Pass it on.")
    async def relay(wire, number):
        other = await wire.spawn()
        wire.write("secret", number)
        other.write("listen")
        other.write(await wire.read(str))
        require(await other.read(int) == number, "lost")

    async with episode(relay, 7) as game:
        assert (game.statement, game.opening) == ("Pass it on.", "secret 7\n")
        step = await game.step("seven")
        assert (step.run, step.text) == (1, "listen\nseven\n")
        assert (await game.step("7")).report.accepted


async def test_many_episodes_are_open_at_once_and_stepped_from_any_task():
    async with AsyncExitStack() as stack:
        guess = load_problem(GUESS)
        games = [await stack.enter_async_context(episode(guess, (1, 1))) for _ in range(500)]
        async with anyio.create_task_group() as group:
            for game in games:
                group.start_soon(game.step, "! 1")
    assert all(game.report.accepted for game in games)


@pytest.mark.parametrize("name", BUILT_IN)
async def test_a_built_in_has_a_statement(name):
    async with episode(name, Case(size=5)) as game:
        assert ("? " in game.statement, game.opening) == (True, "5\n")


@pytest.mark.parametrize("name", ["colour-scheme", GUESS])
def test_the_gymnasium_environment_passes_its_check_and_rewards_the_score(name):
    checker = pytest.importorskip("gymnasium.utils.env_checker")
    from asyncquery.gym import Env

    with Env(name, size=1) as env:
        checker.check_env(env, skip_render_check=True)
        observation, _ = env.reset(seed=1)
        assert observation.endswith("\n\n1\n")
        assert env.step("? 1" if name == GUESS else "? 1 1")[:3] == ("1\n", 0, False)
        assert env.step("! 1")[1:4] == (1 if name == GUESS else 100, True, False)


async def test_a_bad_argument_is_named():
    with pytest.raises(UsageError, match="retries"):
        await episode(GUESS, retries=-1).__aenter__()
    async with episode(GUESS) as game:
        with pytest.raises(UsageError, match="a line of text"):
            await game.step(5)
        assert Path(GUESS).read_text().startswith(f'"""{game.statement}')


async def test_the_loop_runs_on_while_a_case_is_made():
    has_begun, may_end = threading.Event(), threading.Event()

    def generate(rng, size):
        has_begun.set()
        return may_end.wait(10)

    @problem(generate)
    async def judge(wire, was_released):
        require(was_released, "the generator held up the loop")

    async def release():
        while not has_begun.is_set():
            await anyio.sleep(0.001)
        may_end.set()

    async with anyio.create_task_group() as group:
        group.start_soon(release)
        async with episode(judge) as game:
            assert game.report.accepted
