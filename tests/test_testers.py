"""Testers that start the solver themselves, as `--tool` runs them."""

import subprocess
import sys
from pathlib import Path

import pytest

from support import ANSWER, SEARCH, cli, record, records, write

# In the style of ICPC's testing tools, which take a case file and then the solver's command.
TOOL = """
import argparse, subprocess, sys
parser = argparse.ArgumentParser()
parser.add_argument("-f", required=True); parser.add_argument("program", nargs="+")
options = parser.parse_args()
size, secret = map(int, open(options.f).read().split())
with subprocess.Popen(" ".join(options.program), shell=True, stdin=-1, stdout=-1, text=True) as solver:
    print(size, file=solver.stdin, flush=True)
    while (words := solver.stdout.readline().split())[:1] == ["?"]:
        print(int(secret <= int(words[1])), file=solver.stdin, flush=True)
    if words != ["!", str(secret)] or solver.stdout.read() or solver.wait():
        sys.exit(f"the number is {secret}")
print("Correct")
"""
# In the style of AtCoder's: the case is on stdin, and a wrong answer scores 0 with status 0.
TESTER = """
read size; said=$(echo $size | "$@"); echo $said
echo "Score = $((said <= size ? said * 10**7 : 0))" >&2
"""


def tool(words="-f {case} {solver}"):
    write("tool.py", TOOL), write("case", "1000 777")
    return "--tool", f"{sys.executable} -S tool.py {words}", "--case", "case"


@pytest.mark.parametrize(
    ("script", "verdict", "message"),
    [
        (SEARCH + ANSWER, "AC", "Correct"),
        (SEARCH + "print('! 1')", "WA", "the number is 777"),
        (SEARCH + "1 / 0", "RTE", "after 10 queries: the solver exited with status 1"),
        (SEARCH + "while True: pass", "TLE", "CPU time"),
        (SEARCH + "x = bytearray(b'x') * (60 << 20)", "MLE", "memory"),
        ("import sys; input(); print('? 5'); sys.stdin.readline()", "ILE", "'? 5' unflushed"),
    ],
)
def test_limits_and_diagnoses_work_under_a_tester(script, verdict, message):
    limits = "--time-limit", 0.3 if verdict == "TLE" else 30, "--memory-limit", 40
    report = record("run", *tool(), write("s.py", script), *limits)
    assert (report["verdict"], message in report["message"]) == (verdict, True), report


def test_the_dialogue_is_recorded_and_the_output_can_be_matched():
    write("s.py", SEARCH, ANSWER)
    assert record("run", *tool("-f {case}"), "s.py", "--transcript", "t")["queries"] == 10
    assert Path("t").read_text().startswith("<1000\n>? 500\n<0\n")
    assert record("run", *tool(), "s.py", "--accept", "^Correct$")["verdict"] == "AC"
    assert record("run", *tool(), "s.py", "--accept", "Perfect")["verdict"] == "WA"


def test_a_tester_that_dies_of_bad_usage_is_not_the_solvers_fault():
    report = record("run", *tool("{solver}"), write("s.py", SEARCH, ANSWER), status=3)
    assert "never started the solver" in report["message"]
    assert "-f" in report["message"] + report["detail"]


def test_a_tester_may_start_the_solver_twice_with_arguments():
    write(
        "t.sh",
        'one=$(echo 4 | "$1" "first run"); [ "$(echo $one | "$1" second)" = "4 first run second" ]',
    )
    write("s.py", "import sys; print(input(), sys.argv[1])")
    assert record("run", "--tool", "t.sh", "s.py")["verdict"] == "AC"


def test_stress_shrinks_and_compare_scores_with_a_generator():
    write("tester.sh", TESTER), write("gen.sh", "echo $1")
    words = "--tool", "tester.sh", "--generator", "gen.sh {size}"
    write("greedy.sh", "read n; echo $((n < 2 ? n : n + 1))"), write("one.sh", "read n; echo 1")
    failure = record("stress", *words, "greedy.sh", "--size", "1..4", "--cases", 2)["failure"]
    assert (failure["size"], failure["score"]) == (2, 0)
    assert subprocess.run(failure["command"], shell=True, capture_output=True).returncode == 1
    write("all.sh", "read n; echo $n")
    rows = records("compare", *words, "all.sh", "one.sh", "--size", 4, "--cases", 1)
    assert [row["score"] for row in rows] == [4 * 10**7, 10**7]
    assert "score 40000000" in cli("run", *words, "all.sh", "--size", 4).stdout
