"""A failure is made small, and is confirmed as its printed command will run it or called flaky."""

import json
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from asyncquery import problem, read, require, row, run, stress, tell
from support import ANSWER, GUESS, PATIENCE, SEARCH, cli, record, started, wait_until, write

DOUBLE = """
from asyncquery import problem, require
@problem(lambda rng, size: size, sizes=(1, 50){more})
async def judge(wire, size):
    wire.write(size)
    require(await wire.read(int) == 2 * size, "that is not its double")
"""


def test_a_failure_that_needs_the_cases_before_it_is_flaky():
    write("p.py", DOUBLE.format(more=""))
    write(
        "s.py",
        """
        from asyncquery import read, tell
        seen = []
        async def solve():
            seen.append((yield read(int)))
            yield tell(2 * seen[-1] + (len(seen) > 3))
        """,
    )
    for words in ([], ["--no-shrink"]):
        failure = record("stress", "p.py", "s.py", "--jobs", 1, *words, status=1)["failure"]
        assert failure["flaky"]


def test_a_failure_that_its_saved_file_does_not_repeat_is_flaky():
    lossy = ", read_case=lambda fields: fields.integer('N'), write_case=lambda n: [n % 10]"
    write("p.py", DOUBLE.format(more=lossy))
    write("s.py", "n = int(input())\nprint(2 * n + (n > 10))")
    shown = cli("stress", "p.py", "s.py", "--jobs", 1, status=1).stdout
    assert "Flaky" in shown


def test_a_bug_of_some_hash_seeds_is_found_and_is_flaky():
    write("p.py", DOUBLE.format(more=""))
    # Half of all hash seeds fail, but never twice in a row, so that no run of luck can pass for it.
    write(
        "s.py",
        f"""
        import pathlib
        mark = pathlib.Path({os.path.abspath("mark")!r})
        fails = hash("a") % 2 and not mark.exists()
        mark.touch() if fails else mark.unlink(missing_ok=True)
        print(2 * int(input()) + fails)
        """,
    )
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONHASHSEED"}
    summary = record("stress", "p.py", "s.py", "--jobs", 1, "--cases", 5000, env=environment)
    assert summary["failure"]["flaky"]


async def test_a_failure_whose_files_go_away_is_still_reported():
    write("p.py", DOUBLE.format(more=""))
    solver = write("s.py", "print(0)")
    summary = await stress("p.py", solver, on_report=lambda report: solver.unlink())
    assert (summary.verdict, summary.failure.flaky) == ("WA", True)


@problem(lambda rng, size: [rng.randrange(100) for _ in range(size)], sizes=(1, 400), tests=40)
async def summed(wire, values):
    wire.write(values)
    require(await wire.read(int) == sum(values), "that is not their sum")


def summing(error):
    async def solve():
        for test in range((yield read(int))):
            values = yield read(row(int))
            yield tell(sum(values) + error(test, values))

    return solve


@pytest.mark.parametrize(
    ("error", "fewest"),
    [(lambda test, values: values.count(77) > 1, 1), (lambda test, values: test == 2, 3)],
)
@pytest.mark.parametrize("seed", range(3))
async def test_a_run_of_several_tests_shrinks_to_the_fewest(error, fewest, seed):
    solver = summing(error)
    failure = (await stress(summed, solver, size=400, cases=200, seed=seed, failures="f")).failure
    assert (len(json.loads(failure.text)), failure.flaky) == (fewest, False)
    assert (await run(summed, solver, failure.case_file)).verdict == "WA"


def test_a_stop_of_the_whole_tree_costs_no_verdict():
    waiting = f"""
    open({os.path.abspath("waiting")!r} + str(os.getpid()), "w").close()
    while not os.path.exists({os.path.abspath("go")!r}):
        time.sleep(0.01)
    """
    write("s.py", SEARCH, waiting, ANSWER)
    words = "--cases", 4, "--jobs", 2, "--wall-limit", 2, "--judge-time-limit", 2, "--json"
    with started("stress", GUESS, "s.py", *words) as process:
        wait_until(lambda: list(Path().glob("waiting*")))
        tree = [top := psutil.Process(process.pid), *top.children(recursive=True)]
        for each in tree:
            each.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(3)
        finally:
            for each in tree:
                each.send_signal(signal.SIGCONT)
        write("go", "")
        summary = json.loads(process.communicate(timeout=PATIENCE)[0])
    assert summary["verdicts"] == {"AC": 4}
