"""A test that a task holds several times is judged once, and still reported under each name."""

import json
from pathlib import Path

import pytest

from asyncquery import compare, run, stress
from support import record, records, write

VALIDATOR = """
import sys
word = open(sys.argv[1]).read().strip()
with open({log!r}, "a") as log:
    print(word, file=log)
print(word, flush=True)
sys.exit(42 if input() == word else 43)
"""


def package(tests, kind="interactive"):
    head = f"problem_format_version: 2025-09\ntype: [{kind}]\nlimits: {{time_limit: 5}}\n"
    write("p/problem.yaml", head)
    write("p/output_validator/v.py", VALIDATOR.format(log=str(write("log", ""))))
    for name, word in tests.items():
        write(f"p/data/secret/{name}.in", word)
        write(f"p/data/secret/{name}.ans", "")
    write("echo.py", "print(input())")
    write("picky.py", "print(input().replace('hard', 'no'))")


def judged():
    words = sorted(Path("log").read_text().split())
    write("log", "")
    return words


@pytest.mark.parametrize("jobs", [1, 2])
async def test_equal_tests_are_judged_once_and_each_has_its_report(jobs):
    package({"1": "a", "2": "b", "3": "a", "4": "c", "5": "b"})
    reports = []
    summary = await stress("p", "echo.py", on_report=reports.append, jobs=jobs)
    assert judged() == ["a", "b", "c"]
    assert summary.verdicts == {"AC": 5}
    assert [each.test for each in reports] == [f"secret/{n}" for n in range(1, 6)]
    assert "all 5 tests" in (await run("p", "echo.py")).message
    assert judged() == ["a", "b", "c"]


async def test_another_answer_or_other_arguments_make_another_test():
    package({"1": "a", "2": "a", "g/1": "a", "g/2": "a"})
    write("p/data/secret/2.ans", "other")
    write("p/data/secret/g/test_group.yaml", "output_validator_args: [strict]")
    assert (await stress("p", "echo.py")).cases == 4
    assert judged() == ["a"] * 3


async def test_a_rejection_stops_at_its_own_test_and_is_copied_if_the_run_goes_on():
    package({"1": "a", "2": "hard", "3": "a", "4": "hard", "5": "b"})
    (stopped,) = await compare("p", ["picky.py"])
    assert (stopped.verdicts, stopped.failure.report.test) == ({"AC": 1, "WA": 1}, "secret/2")
    judged()
    (whole,) = await compare("p", ["picky.py"], keep_going=True)
    assert (whole.verdicts, judged()) == ({"AC": 3, "WA": 2}, ["a", "b", "hard"])


def test_a_copied_rejection_loses_its_own_subtask_and_skips_the_rest_of_it():
    tests = {"a/1": "hard", "a/2": "x", "b/1": "hard", "b/2": "y", "c/1": "x", "c/2": "x"}
    package(tests, "interactive, scoring")
    for group, points in {"a": 20, "b": 30, "c": 50}.items():
        write(f"p/data/secret/{group}/test_group.yaml", f"max_score: {points}")
    write("p/submissions/wrong_answer/picky.py", Path("picky.py").read_text())
    row = record("verify", "p", "--jobs", 1)
    assert (row["score"], row["tests"]["secret/b/1"]) == (50, "WA")
    assert judged().count("hard") == 1


async def test_a_resume_copies_from_the_stored_reports():
    package({"1": "a", "2": "b", "3": "a", "4": "c"})
    await stress("p", "echo.py", cases=2, results="r.jsonl")
    judged()
    summary = await stress("p", "echo.py", results="r.jsonl")
    assert (summary.resumed, summary.cases, judged()) == (2, 4, ["c"])
    rows = map(json.loads, Path("r.jsonl").read_text().splitlines()[1:])
    assert [(x["case"], x["test"]) for x in rows] == [(n, f"secret/{n + 1}") for n in range(4)]


def test_stress_and_compare_take_a_folder_of_cases():
    package({"1": "a"})
    for name, word in {"1": "x", "2": "x", "10": "hard"}.items():
        write(f"mine/{name}.in", word)
    summary = record("stress", "p", "picky.py", "--tests", "mine", status=1)
    assert (summary["cases"], Path(summary["failure"]["test"]).name) == (3, "10.in")
    rows = records("compare", "p", "echo.py", "picky.py", "--tests", "mine/?.in", status=0)
    assert [row["verdicts"] for row in rows] == [{"AC": 2}] * 2


async def test_a_test_is_judged_once_though_its_groups_give_different_points():
    package({"a/1": "easy", "b/1": "easy", "c/1": "easy", "c/2": "hard"})
    write("p/problem.yaml", "type: scoring\nvalidation: custom interactive\n")
    Path("p/output_validator").rename("p/output_validators")
    write("p/data/testdata.yaml", "on_reject: continue\ngrader_flags: sum accept_if_any_accepted")
    for group, points in {"a": 20, "b": 30, "c": 50}.items():
        write(f"p/data/secret/{group}/testdata.yaml", f"accept_score: {points}\ngrader_flags: min")
    report = await run("p", "picky.py")
    assert judged() == ["easy", "hard"]
    assert report.subtasks == {"secret/a": 20, "secret/b": 30, "secret/c": 0}


async def test_a_score_to_reach_is_held_against_each_copy_of_a_test():
    package({"a/1": "easy", "b/1": "easy"})
    write("p/problem.yaml", "type: scoring\nvalidation: custom interactive\n")
    Path("p/output_validator").rename("p/output_validators")
    for group, points in {"a": 50, "b": 20}.items():
        write(f"p/data/secret/{group}/testdata.yaml", f"accept_score: {points}")
    report = await run("p", "echo.py", min_score=30)
    assert (report.verdict, report.test) == ("WA", "secret/b/1")


@pytest.mark.parametrize(
    ("file", "number", "subtasks"),
    [
        ("note.txt", 0, [20, 30, 50]),
        ("score_multiplier.txt", 0.5, [10, 15, 25]),
        ("score.txt", 20, [20, 20, 20]),
    ],
)
async def test_a_test_in_groups_of_different_worth_is_judged_once(file, number, subtasks):
    worths(f"open(sys.argv[3] + {file!r}, 'w').write('{number}')", a=20, b=30, c=50)
    report = await run("p", "echo.py")
    assert (list(report.subtasks.values()), judged()) == (subtasks, ["x"])
    # A stored report does not say how its score came about, so it cannot be rescored.
    await stress("p", "echo.py", cases=1, results="r.jsonl")
    await stress("p", "echo.py", results="r.jsonl")
    rows = map(json.loads, Path("r.jsonl").read_text().splitlines()[1:])
    assert [row["score"] for row in rows] == subtasks


async def test_a_copied_score_is_held_to_its_own_tests_maximum():
    worths("open(sys.argv[3] + 'score.txt', 'w').write('40')", a=70, b=30)
    report = await run("p", "echo.py")
    assert (report.verdict, report.test) == ("JE", "secret/b/1")
    assert "the judge gave 40 points, and the test's maximum is 30" in report.message


def worths(scoring, **points):
    package({f"{group}/1": "x" for group in points}, "interactive, scoring")
    validator = Path("p/output_validator/v.py")
    validator.write_text(validator.read_text().replace("sys.exit", f"{scoring}\nsys.exit"))
    for group, most in points.items():
        write(
            f"p/data/secret/{group}/test_group.yaml", f"max_score: {most}\nscore_aggregation: min"
        )
