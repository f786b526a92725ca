"""The main commands on Windows' CPython, under Wine. `.ci/windows` sets that up and runs these."""

import json
import os
import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest

from support import ANSWER, GUESS, ROOT, SEARCH, write

PYTHON = os.environ.get("WINDOWS_PYTHON")
PATIENCE = 600  # seconds; on a busy machine Wine takes minutes over one command
COMMAND = ["wine", PYTHON, "-m", "asyncquery"]
# Wine gives the caller's CPU time for every other process, so that limit must be out of the way.
ROOMY = "--time-limit", 60
TABLE = ROOT / "src/asyncquery/_building/languages-windows.toml"
BUILD = tomllib.loads(TABLE.read_text())["cpp"]["build"]
DIALOGUE = "? 2\r\n? 3\r\n! 3\r\n"
NATIVE = r"""
#include <iostream>
int depth(int n) { volatile char frame[1000] = {}; return n ? depth(n - 1) + frame[9] : 0; }
int main() {
    int low = 1 + depth(100000), high, reply;
    std::cin >> high;
    while (low < high) {
        int middle = (low + high) / 2;
        std::cout << "? " << middle << std::endl;
        std::cin >> reply;
        if (reply) high = middle; else low = middle + 1;
    }
    FAULT;
    std::cout << "! " << low << std::endl;
}
"""

pytestmark = pytest.mark.skipif(not PYTHON, reason="run by .ci/windows")


@pytest.fixture(autouse=True)
def files(own_folders, monkeypatch):
    monkeypatch.delenv("ASYNCQUERY_CACHE")
    write("guess.py", Path(GUESS).read_text())
    write("Round 7/right.py", SEARCH, ANSWER)
    write("Round 7/wrong.py", SEARCH, "low += 1\n", ANSWER)
    write("case.txt", "(4, 3)")


def windows(*words, status=0, input=""):
    command = [*COMMAND, *map(str, words)]
    done = subprocess.run(command, input=input, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == status, done.stdout + done.stderr
    assert "asyncquery\\_" not in done.stderr
    return done.stdout


def record(command, *words, **options):
    return json.loads(windows(command, "--json", *words, **options).splitlines()[-1])


def executable(fault=""):
    """Cross-compile a solver with the very command that the product uses on Windows."""
    source = write("s.cpp", NATIVE.replace("FAULT", fault)).name
    command = BUILD.format(out=".", sources=source, flags="")
    subprocess.run(shlex.split(f"x86_64-w64-mingw32-{command}"), check=True)
    return "program.exe"


def test_a_built_in_is_solved():
    assert "AC" in windows("run", "colour-scheme", "--size", 20, "--show", *ROOMY)


@pytest.mark.parametrize("solver", [executable, lambda: r"Round 7\right.py", lambda: "guess.py"])
def test_each_kind_of_solver_is_run_stressed_and_replayed(solver):
    solver = solver()
    words = "--case", "case.txt", "--transcript", "t.interaction", *ROOMY
    assert record("run", "guess.py", solver, *words)["queries"] == 2
    assert record("stress", "guess.py", solver, "--cases", 2, "--jobs", 2, *ROOMY)["cases"] == 2
    windows("replay", "t.interaction", solver, *ROOMY)
    halves = write("in.txt", "4\n\n0\n\n1").name, write("out.txt", "? 2\n\n? 3\n\n! 3").name
    assert "keeps to the sample" in windows("sample", solver, *halves, *ROOMY)


def test_a_failure_is_found_and_its_command_repeats_it():
    words = r"Round 7\wrong.py", "--size", "1..1", "--jobs", 1, "--report", "page.html"
    failure = record("stress", "guess.py", *words, *ROOMY, status=1)["failure"]
    write("repeat.bat", failure["command"])
    done = subprocess.run(["wine", "cmd", "/c", "repeat.bat"], input=b"", capture_output=True)
    assert failure["message"].encode() in done.stdout
    assert "wrong.py" in Path("page.html").read_text()


def test_a_source_is_built_with_flags_that_have_backslashes():
    # conda-forge's MinGW is too old for C++20.
    write("asyncquery.toml", f"[cpp]\nbuild = '{BUILD.replace('gnu++20', 'gnu++11')}'")
    write("my/lib/fault.h", "#define FAULT")
    write("Round 7/s.cpp", '#include "fault.h"\n', NATIVE)
    words = r"Round 7\s.cpp", "--flags", r"-I my\lib", "--case", "case.txt", *ROOMY
    assert record("run", "guess.py", *words)["queries"] == 2


def test_a_crash_is_named():
    report = record("run", "guess.py", executable("*(volatile int*)0 = 1"), *ROOMY, status=1)
    assert report["verdict"] == "RTE"
    assert "invalid memory access" in report["message"]


def test_a_missing_flush_is_suggested_at_the_wall_limit():
    # This needs an idle core. With Wine's CPU times, a solver on a full machine looks starved.
    solver = write("s.py", "import sys; input(); print('? 1'); sys.stdin.readline()").name
    report = record("run", "guess.py", solver, "--wall-limit", 3, *ROOMY, status=1)
    assert report["verdict"] == "TLE"
    assert "flush" in report["message"]


def test_debug_output_is_kept():
    solver = write("s.py", SEARCH, "print(low, file=sys.stderr)\n", ANSWER).name
    windows("run", "guess.py", solver, "--case", "case.txt", "--stderr", "log", "--debug", *ROOMY)
    assert Path("log").read_text() == "3\n"


def test_a_judge_program_and_a_generator_are_named_with_backslashes():
    write("Round 7/judge.py", "print(1, flush=True); exit(input() != '! 1')")
    write("tools/gen.py", "print(1)")
    judge = "--interactor", r"Round 7\judge.py", "--convention", "oj"
    words = "--generator", r"tools\gen.py {seed}", "--cases", 2, "--jobs", 1, *ROOMY
    assert record("stress", *judge, r"Round 7\right.py", *words)["cases"] == 2


def test_solvers_are_compared():
    words = "Round 7", "--cases", 2, "--size", "1..2", "--jobs", 1, *ROOMY
    assert re.findall(r"\.py +(AC|WA)", windows("compare", "guess.py", *words, status=1)) == [
        "AC",
        "WA",
    ]


def test_either_side_talks_on_stdio():
    assert windows("solve", "guess.py", input="4\r\n0\r\n1\r\n") == "? 2\n? 3\n! 3\n"
    assert windows("judge", "guess.py", "--case", "case.txt", input=DIALOGUE) == "4\n0\n1\n"
    assert "AC" in windows("play", "guess.py", "--case", "case.txt", input=DIALOGUE)


@pytest.mark.parametrize(
    ("words", "input", "status"),
    [(["solve", "guess.py"], "4\n", 0), (["judge", "guess.py"], "? 1\n", 1), (["list"], "", 130)],
)
def test_a_closed_pipe_is_no_error_of_ours(words, input, status):
    script = f"""
        import subprocess, sys
        pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        child = subprocess.Popen([sys.executable, "-m", "asyncquery", *{words}], **pipes)
        child.stdout.close()
        child.stdin.write({input.encode()})
        child.stdin.close()
        print(child.wait())
    """
    command = ["wine", PYTHON, write("closing.py", script).name]
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=PATIENCE)
    assert "Errno" not in done.stderr
    assert int(done.stdout) == status, done.stderr


def test_a_new_problem_is_exported():
    windows("new", "fresh")
    roomy = "@problem(generate, limits=__import__('asyncquery').Limits(time=60),"
    write("fresh.py", Path("fresh.py").read_text().replace("@problem(generate,", roomy))
    windows("export", "fresh.py", "-o", "submit.py")
    windows("run", "fresh.py", "submit.py", *ROOMY)
