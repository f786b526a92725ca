"""`run` shares a set of tests among workers, and its report does not depend on how many."""

import os
from pathlib import Path

import pytest

from asyncquery import UsageError, run
from support import record, write

PROBLEM = """
import os, time
from asyncquery import problem, require

@problem(lambda rng, size: "", read_case=lambda fields: fields.word("word"))
async def judge(wire, word):
    with open({log!r}, "a") as log:
        print(os.getpid(), word, file=log)
    time.sleep({seconds})
    wire.write(word)
    require(await wire.read(str) == word, "that is another word")
"""


def prepare(words, seconds=0.0):
    write("p.py", PROBLEM.format(log=str(write("log", "")), seconds=seconds))
    for number, word in enumerate(words, 1):
        write(f"cases/{number}.in", word)
    write("echo.sh", '#!/bin/sh\nread word; [ "$word" = hard ] && word=no; echo $word').chmod(0o755)


def judged():
    """The processes that have judged since the last call, and the cases."""
    rows = [line.split() for line in Path("log").read_text().splitlines()]
    write("log", "")
    return {int(pid) for pid, _ in rows}, sorted(word for _, word in rows)


async def test_workers_share_the_distinct_tests():
    prepare("abacbdef")
    report = await run("p.py", "echo.sh", tests="cases", jobs=2)
    processes, words = judged()
    assert "accepted on all 8 tests" in report.message
    assert (len(processes - {os.getpid()}), words) == (2, list("abcdef"))


async def test_the_first_rejection_is_reported_for_any_number_of_jobs():
    prepare(["a", "b", "hard", "c", "hard", "d"])
    reports = [await run("p.py", "echo.sh", tests="cases", jobs=jobs) for jobs in (1, 2)]
    assert {(x.verdict, Path(x.test).name, x.message) for x in reports} == {
        ("WA", "3.in", reports[0].message)
    }


async def test_one_case_or_an_observed_dialogue_starts_no_worker():
    prepare("abc")
    await run("p.py", "echo.sh", Path("cases/1.in"), jobs=2)
    await run("p.py", "echo.sh", tests="cases", observe=id, jobs=2)
    assert judged() == ({os.getpid()}, list("aabc"))


def test_the_command_hands_slow_tests_to_workers_after_the_first():
    prepare("abcab", seconds=0.35)
    report = record("run", "p.py", "echo.sh", "--tests", "cases", "--jobs", 2, status=0)
    processes, words = judged()
    assert "accepted on all 5 tests" in report["message"]
    assert len(processes) > 1
    assert words == list("abc")


async def test_a_wrong_number_of_jobs_is_refused():
    with pytest.raises(UsageError, match="jobs"):
        await run("range-sums", jobs=0)


NESTING = """
from asyncquery import Case, problem, require, run

@problem(lambda rng, size: size)
async def judge(wire, case):
    seen = []

    async def inner():
        seen.append("in the judge's process")

    await run("range-sums", inner, Case(size=3))
    require(bool(seen), "the inner solver was sent to a worker")
"""


def test_a_run_that_a_judge_starts_does_not_get_the_commands_rights():
    write("silent.sh", "#!/bin/sh\n").chmod(0o755)
    assert record("run", write("p.py", NESTING), "silent.sh")["verdict"] == "AC"


@pytest.mark.parametrize("wrong", [{"minimize": "no"}, {"observe": "print"}, {"min_score": "1"}])
async def test_run_refuses_what_stress_refuses(wrong):
    with pytest.raises(UsageError, match=f"not '{next(iter(wrong.values()))}'"):
        await run("range-sums", **wrong)
