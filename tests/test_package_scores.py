"""How a package's groups, graders and settings turn verdicts into a score."""

from pathlib import Path

import pytest

from asyncquery import Report, Verdict, compare, run, verify
from asyncquery._dialogue import file_judge as engine
from asyncquery._problems.scoring import Group, Scoreboard
from asyncquery._rules.conventions.base import Scoring
from support import write
from test_packages import ECHO, HEADS, POLYGON, SCORED, on, package, polygon, submitted

ROOMY = "limits: {time_limit: 20}\n"
LEGACY = HEADS["legacy"] + "type: scoring\n" + ROOMY


def graded(grader, **sources):
    files = {
        "graders/g.sh": grader,
        "data/secret/testdata.yaml": "grading: custom\ngrader_flags: 010\non_reject: continue",
    }
    return package(LEGACY, ["secret/1", "secret/2", "secret/3"], f=files, s=submitted(**sources))


async def test_a_grader_gives_one_score_in_every_command():
    log = Path("log").absolute()
    script = f'echo $1 >> {log}; n=$(grep -c "^AC 1.0$"); echo AC $(($n * 7))'
    graded(script, partially_accepted__a=on(3, "echo 0"), partially_accepted__b=on(3, "echo 9"))
    rows = await verify("p")
    assert [(row.verdict, row.score, row.as_expected) for row in rows] == [("AC", 14, True)] * 2
    assert log.read_text() == "010\n"  # once, with its flag as written
    solver = "p/submissions/partially_accepted/a.sh"
    assert (await run("p", solver)).score == (await compare("p", [solver]))[0].score == 14


@pytest.mark.parametrize(
    ("grader", "verdict", "message"),
    [
        ("echo WA 0", "WA", "the grader gave WA"),
        ("echo AC", "JE", "the grader said 'AC', not a verdict and a score"),
        ("echo AC 1; exit 1", "JE", "the grader exited with status 1"),
    ],
)
async def test_a_grader_can_overrule_accepted_tests(grader, verdict, message):
    (row,) = await verify(graded(grader, accepted__a=ECHO))
    assert (row.verdict, row.message) == (verdict, message)
    report = await run("p")
    assert (report.verdict, report.message) == (verdict, message)
    assert (await compare("p", ["p/submissions/accepted"]))[0].verdict == verdict


async def test_a_dependency_is_transitive_and_what_it_rules_out_is_not_run():
    settings = {"a": "", "b": "require_pass: secret/a", "c": "require_pass: secret/b", "d": ""}
    groups = {f"data/secret/{x}/test_group.yaml": f"max_score: 5\n{y}" for x, y in settings.items()}
    tests = [f"secret/{name}/{number}" for number, name in enumerate(settings)]
    package(SCORED + ROOMY, tests, g=groups, s=submitted(rejected__a=on(0, "echo 9")))
    (row,) = await verify("p")
    assert (row.score, list(row.tests)) == (5, ["secret/a/0", "secret/d/3"])
    assert (await verify("p", every_test=True))[0].score == 5


async def test_a_total_above_the_maximum_is_a_judge_error():
    groups = {f"data/secret/{name}/test_group.yaml": "max_score: 70" for name in "ab"}
    package(SCORED + ROOMY, ["secret/a/1", "secret/b/2"], g=groups, s=submitted(accepted__a=ECHO))
    (row,) = await verify("p")
    assert (row.verdict, row.message) == ("JE", "secret scored 140, and its maximum is 100")
    assert (await run("p")).verdict == "JE"


@pytest.mark.parametrize(("on_reject", "verdict"), [("continue", "AC"), ("break", "WA")])
async def test_an_ignored_sample_counts_only_if_it_ends_the_judging(on_reject, verdict):
    top = {"data/testdata.yaml": f"on_reject: {on_reject}\ngrader_flags: first_error ignore_sample"}
    (row,) = await verify(package(LEGACY, f=top, s=submitted(partially_accepted__a=on(1, "echo"))))
    assert (row.verdict, row.as_expected) == (verdict, verdict == "AC")


async def test_a_compile_error_is_not_ignored_with_the_sample():
    files = {"data/testdata.yaml": "on_reject: continue\ngrader_flags: ignore_sample"}
    (row,) = await verify(package(LEGACY, f=files, s={"submissions/accepted/a.py": "def"}))
    assert (row.verdict, "SyntaxError" in row.detail) == ("CE", True)


@pytest.mark.parametrize(
    ("head", "result"),
    [(LEGACY.replace("interactive", "interactive score"), ("AC", -4)), (SCORED + ROOMY, ("JE", 0))],
    ids=["legacy", "current"],
)
async def test_only_a_legacy_score_may_be_negative(head, result):
    (row,) = await verify(package(head, ["secret/1"], s=submitted(accepted__a="echo 1 -4")))
    assert (row.verdict, row.score) == result


async def test_domjudges_second_tag_expects_a_verdict_or_a_score():
    tags = {"a": "WRONG-ANSWER", "b": "CORRECT", "c": "3", "d": "2.5"}
    sources = {f"odd__{name}": f"# @EXPECTED_SCORE@: {tag}\n{ECHO}" for name, tag in tags.items()}
    rows = await verify(package(LEGACY, s=submitted(**sources)))
    assert [row.as_expected for row in rows] == [False, True, True, False]


@pytest.mark.parametrize(
    ("attribute", "policy", "points", "score"),
    [
        ("", "complete-group", "1", 2),
        ('treat-points-from-checker-as-percent="true"', "complete-group", "$(($n * 10))", 70),
        ('treat-points-from-checker-as-percent="true"', "each-test", "$(($n * 10))", 76),
    ],
)
async def test_polygons_checker_gives_points(attribute, policy, points, score):
    xml = POLYGON.replace("<judging>", f"<judging {attribute}>").replace("complete-group", policy)
    polygon(xml.replace('60" group="2"', '60" group="1"').replace('name="2"', 'name="1"'))
    checker = (
        f'[ "$3 $4" = "--group 1" ] || exit 0; n=$(cat "$5"); echo points {points} >&2; exit 7'
    )
    write("p/files/check.sh", checker)
    assert (await run("p")).score == score


def board(root, *outcomes):
    """Judge as many of three tests as there are outcomes, of which 0 is a rejection."""
    reports = [Report(Verdict.AC if each else Verdict.WA, score=each) for each in outcomes]
    return Scoreboard([engine.Test(scoring=Scoring(1))] * 3, root, dict(enumerate(reports)))


@pytest.mark.parametrize(
    ("settings", "score"),
    [
        ({"aggregation": "min"}, 2),
        ({"aggregation": "product"}, 1),
        ({"aggregation": "min", "threshold": 0.9}, 0),
        ({"aggregation": "min", "threshold": 1}, 10),
    ],
)
def test_outcomes_are_scaled_to_points(settings, score):
    assert board(Group("", [0, 1, 2], scale=10, **settings), 1, 0.5, 0.2).grade().score == score


def test_a_shared_test_matters_until_all_its_groups_are_lost():
    root = Group("", [Group("a", [0, 1, 2], "min"), Group("b", [2], "min")])
    assert board(root, 1).tests_that_matter() == [1, 2]
    assert board(root, 0).tests_that_matter() == [2]
    assert board(root, 1).grade().score == 0
