"""Problems with restarts, subtasks and statements, written as ICPC packages."""

import shutil
from pathlib import Path

import pytest
import yaml

from support import cli, record, records, refusal, write
from test_export import peer

HEAD = """
import random
from asyncquery import Limits, Subtask, problem, read, require, tell
"""
# The second run must undo what the first did. The salt is drawn anew for each interaction.
RELAY = """
async def solve():
    if (yield read(str)) == "first":
        yield tell((yield read(int)) + 1)
    else:
        yield tell((yield read(int)) - 1)

@problem(lambda rng, size: size, sizes=(1, 1), limits=Limits(time=20.5))
async def judge(wire, size):
    secret = size + random.randrange(10**9)
    wire.write("first")
    wire.write(secret)
    message = await wire.read(int)
    await wire.restart()
    wire.write("second")
    wire.write(message)
    require(await wire.read(int) == secret, "another number")
"""
PARTS = """
async def solve():
    yield tell((yield read(int)))

@problem(
    lambda rng, size: size,
    sizes=(1, 9),
    limits=Limits(time=20),
    statement="Repeat 100% of {n} & \\\\input{x}.\\n\\n    ? a_b\\n\\nThat is all.",
    subtasks=[Subtask(30, sizes=(1, 4), cases=1), Subtask(50, sizes=(5, 9), cases=1)],
)
async def judge(wire, size):
    wire.write(size)
    said = await wire.read(int)
    require(abs(said) == size, "another number")
    return 1 if said > 0 else 0.5
"""
PYTHON = "#!/usr/bin/env python3\n"


# The same solvers in the shell, which take far less time to export and to judge.
RELAY_SCRIPT = "read run; read n; [ $run = first ] && echo $((n + 1)) || echo $((n - 1))"
PARTS_SCRIPT = "read n; echo $n"


def exporting(source, script=None, form="2025-09"):
    """The command that exports a problem, with a script or else with its own solver."""
    solver = [write("whole.sh", script), "--problem"] if script else []
    return "export", *solver, write("j.py", HEAD, source), "--package", "pack", "--format", form


def relay_package(script=None):
    cli(*exporting(RELAY, script), status=0)
    write("pack/submissions/wrong_answer/late.py", PYTHON, "input(); print(int(input()) + 1)")


def parts_package(form, script=None):
    cli(*exporting(PARTS, script, form), status=0)
    write(
        "pack/submissions/accepted/half.py", PYTHON, "n = int(input()); print(-n if n > 4 else n)"
    )


def verified():
    shutil.rmtree("pack/input_validators")  # test_export.py runs those
    return records("verify", "pack", status=0)


def test_a_judge_that_restarts_becomes_multi_pass():
    relay_package(RELAY_SCRIPT)
    settings = yaml.safe_load(Path("pack/problem.yaml").read_text())
    assert settings["type"] == ["interactive", "multi-pass"]
    assert settings["limits"]["time_resolution"] == 20.5
    assert "---\n" in Path("pack/data/sample/1.interaction").read_text()
    assert Path("pack/data/sample/1.in.download").exists()
    assert [row["verdict"] for row in verified()] == ["AC", "WA"]


@pytest.mark.slow
def test_bapctools_agrees_on_passes():
    relay_package()
    status, output = peer("bt", "run", "--no-bar", "-t", "100", "data/sample", cwd="pack")
    assert (status, "AC" in output, "WA" in output) == (0, True, True), output


def test_a_judge_that_cannot_be_resumed_is_a_judge_error():
    unseeded = RELAY.replace("random.randrange", "random.SystemRandom().randrange")
    cli(*exporting(unseeded, RELAY_SCRIPT), status=0)
    report = record("run", "pack", "--case", "sample/1")
    assert (report["verdict"], "spoke differently" in report["detail"]) == ("JE", True)


@pytest.mark.parametrize(
    ("source", "form", "why"),
    [
        (RELAY, "legacy", "needs --format 2025-09"),
        (RELAY.replace("await wire.restart()", "wire = await wire.spawn()"), "2025-09", "spawn"),
        (PARTS.replace("30", "30.5"), "2025-09", "whole points"),
    ],
    ids=["restart", "spawn", "points"],
)
def test_what_a_format_cannot_express_is_refused(source, form, why):
    script = PARTS_SCRIPT if "subtasks" in source else RELAY_SCRIPT
    assert why in refusal(*exporting(source, script, form))
    assert not Path("pack").exists()


@pytest.mark.parametrize("form", ["2025-09", "legacy"])
def test_subtasks_become_scored_groups_and_the_statement_stays_text(form):
    parts_package(form, PARTS_SCRIPT)
    half, whole = verified()
    assert (half["score"], whole["score"]) == (55, 80)
    assert list(half["subtasks"].values()) == [30, 25]
    assert record("run", "j.py", "pack/submissions/accepted/half.py")["score"] == 55
    (statement,) = Path("pack").glob("*statement/problem.en.tex")
    assert r"100\% of \{n\} \& $\backslash$input\{x\}." in statement.read_text()
    assert "\\begin{verbatim}\n    ? a_b\n" in statement.read_text()


@pytest.mark.slow
def test_problemtools_agrees_on_subtasks():
    parts_package("legacy")
    status, output = peer("verifyproblem", "pack", "-p", "config", "data", "submissions")
    assert (status, "AC (55)" in output, "AC (80)" in output) == (0, True, True), output
