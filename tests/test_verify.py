"""`verify` in the library, and what it checks besides verdicts."""

import json
from pathlib import Path

import pytest

from asyncquery import UsageError, Verdict, Verified, verify
from support import cli, need, record, records, write
from test_packages import ECHO, HEADS, SCORED, on, package, polygon, submitted, zipped

ROOMY = HEADS["2025-09"] + "limits: {time_limit: 20}\n"
DERIVED = HEADS["2025-09"] + "limits: {time_resolution: 20}\n"


def counting(script=ECHO):
    """Make a script leave a line in `runs` each time that it starts."""
    return f"echo >> {Path('runs').absolute()}\n{script}"


def runs():
    return len(Path("runs").read_text())


def burning(seconds):
    """Make a submission that uses this much CPU time on test 2."""
    source = f"import time\nn = input()\nwhile n == '2' and time.process_time() < {seconds}: pass"
    return f"{source}\nprint(n)"


def warnings(*words):
    return record("verify", "p", *words, status=0)["warnings"]


async def test_the_library_gives_the_rows_of_the_command_line():
    groups = {f"data/secret/{x}/test_group.yaml": f"max_score: {n}" for x, n in ("a3", "b7")}
    sources = submitted(rejected__a=on(1, "echo 0"))
    package(
        SCORED + "limits: {time_limit: 20}\n", ["secret/a/1", "secret/b/2"], g=groups, s=sources
    )
    (row,) = await verify(zipped())
    assert isinstance(row, Verified)
    assert (row.submission, row.score, row.as_expected) == ("rejected/a.sh", 7, True)
    assert row.tests == {"secret/a/1": Verdict.WA, "secret/b/2": Verdict.AC}
    assert row.subtasks == {"secret/a": 0, "secret/b": 7}
    assert row.to_dict() | {"slowest": 0} == record("verify", "p") | {"slowest": 0}
    headings, line = (x.split() for x in cli("verify", "p").stdout.splitlines()[1:3])
    assert (headings[3:6], line[4:7]) == (["score", "a", "b"], ["7", "0", "7"])


@pytest.mark.parametrize("wrong", [{"limits": 2}, {"results": 5}, {"jobs": 0}])
async def test_a_wrong_argument_is_refused(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        await verify(package(s=submitted(accepted__a=ECHO)), **wrong)


async def test_the_sandbox_hides_the_package():
    need("bwrap")
    peek = f"read n; cat {Path('p/data/secret/2.in').absolute()} || echo $n"
    (row,) = await verify(package(ROOMY, s=submitted(accepted__a=peek)), sandbox=True)
    assert row.verdict == "AC"


@pytest.mark.parametrize("head", [ROOMY, DERIVED], ids=["stated", "derived"])
async def test_each_test_runs_once_and_a_resumed_run_repeats_none(head):
    package(head, s=submitted(accepted__a=counting(), wrong_answer__b=counting(on(3, "echo 0"))))
    first = await verify("p", results="r.jsonl")
    assert runs() == 6
    assert (await verify("p", results="r.jsonl"), runs()) == (first, 6)
    lines = Path("r.jsonl").read_text().splitlines(keepends=True)
    Path("r.jsonl").write_text("".join(lines[:3]))
    again = records("verify", "p", "--results", "r.jsonl", status=0)
    assert ([row["verdict"] for row in again], runs()) == (["AC", "WA"], 10)
    assert json.loads(lines[1])["solver"] == "accepted/a.sh"


async def test_the_timed_runs_of_a_partly_timed_submission_are_reused():
    rules = {"submissions/submissions.yaml": "odd: {secret/2: {permitted: [AC]}}"}
    (row,) = await verify(package(DERIVED, s=submitted(odd__a=counting()), y=rules))
    assert (len(row.tests), runs()) == (3, 3)


async def test_a_timed_run_that_breaks_the_derived_limit_is_not_accepted():
    limits = "limits: {time_resolution: 0.1, time_multipliers: {ac_to_time_limit: 0.1}}\n"
    package(HEADS["2025-09"] + limits, ["secret/2"], s={"submissions/accepted/a.py": burning(0.3)})
    (row,) = await verify("p")
    assert (row.verdict, row.as_expected) == ("TLE", False)


def test_a_legacy_time_limit_is_rounded_up():
    limits = "limits: {time_multiplier: 3}\n"
    package(HEADS["legacy"] + limits, ["secret/2"], s={"submissions/accepted/a.py": burning(0.35)})
    assert "time limit 2 s" in cli("verify", "p", status=0).stdout


@pytest.mark.parametrize(
    ("name", "seconds", "margins", "warning"),
    [
        ("accepted", 0.1, "ac_to_time_limit: 50", "should be at least 50 times that"),
        ("accepted", 0, "ac_to_time_limit: 1", None),
        ("time_limit_exceeded", 0.5, "time_limit_to_tle: 9", "needs less than 9 times"),
        ("time_limit_exceeded", 99, "time_limit_to_tle: 1.1", None),
    ],
)
def test_the_margins_of_the_time_limit(name, seconds, margins, warning):
    limits = f"limits: {{time_limit: 0.4, time_multipliers: {{{margins}}}}}\n"
    source = {f"submissions/{name}/a.py": burning(seconds)}
    package(HEADS["2025-09"] + limits, ["secret/2"], s=source)
    assert [warning in each for each in warnings()] == [True] * bool(warning)


def test_input_validators_run_once_on_each_input_and_others_are_named():
    files = {
        "input_validators/small.sh": counting('read n; [ $n -le $1 ] && exit 42; echo "$n > $1"'),
        "input_validators/form.ctd": "INT(1, 9)",
        "data/sample/test_group.yaml": "input_validator_args: ['1']",
        "data/secret/test_group.yaml": "input_validator_args: {small: [2]}",
        "data/secret/same.in": "2",
    }
    package(ROOMY, f=files, s=submitted(accepted__a=ECHO))
    expected = [
        "input_validators/form.ctd is skipped: we do not run checktestdata grammars",
        "input_validators/small.sh rejects secret/3: 3 > 2",
    ]
    assert (warnings(), runs()) == (expected, 3)
    done = cli("verify", "p", "--jobs", 1, status=0)
    assert done.stderr.splitlines()[-2:] == [f"asyncquery: {each}" for each in expected]
    assert runs() == 4  # only the invalid one is tried again
    write("p/data/secret/2.in", "7")
    assert "rejects secret/2: 7 > 2" in warnings()[1]


def test_an_input_validator_that_does_not_compile_is_named():
    package(ROOMY, f={"input_validators/v.py": "def"}, s=submitted(accepted__a=ECHO))
    assert warnings()[0].startswith("input_validators/v.py is skipped")


def test_polygons_validator_gets_the_group_and_generated_tests():
    polygon()
    xml = Path("p/problem.xml").read_text()
    validator = '<validators><validator><source path="files/valid.sh"/></validator></validators>'
    write("p/problem.xml", xml.replace("<assets>", f"<assets>{validator}"))
    write("p/files/valid.sh", 'read n; echo "$n in $4" >&2; [ $n != 8 ]')
    assert records("verify", "p")[0]["warnings"] == ["valid.sh rejects tests/03: 8 in 2"]


def test_rules_that_solvers_are_not_held_to_are_named():
    head = HEADS["2025-09"] + "languages: [cpp]\nlimits: {time_limit: 20, code: 1}\n"
    files = {"submissions/accepted/a.py": "print(input())" + "\n" * 2048, "data/secret/a b.in": ""}
    package(head, ["secret/1"], f=files)
    assert warnings() == [
        "problem.yaml sets limits.code, languages, to which solvers are not held here",
        "data/secret/a b.in is ignored, as the format allows no such name",
        "accepted/a.py has 2,062 bytes of code, and limits.code is 1 KiB, or 1,024 bytes",
        "accepted/a.py is in python3, which is not among the problem's languages",
    ]


def test_a_score_outside_its_range_is_named():
    head = HEADS["legacy"] + "type: scoring\nlimits: {time_limit: 20}\n"
    package(head, f={"data/secret/testdata.yaml": "range: 0 1"}, s=submitted(accepted__a=ECHO))
    assert warnings() == ["accepted/a.sh scores 2 on data/secret, outside 0 to 1"]
