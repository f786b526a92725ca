"""Judge programs under each convention, and our problems as such programs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from asyncquery import Case, Interactor, Program, run
from asyncquery._building.build import build
from asyncquery._process.host import Host
from support import (
    ANSWER,
    COMMAND,
    GUESS,
    SEARCH,
    SHELL_SEARCH,
    cli,
    in_turn,
    need,
    record,
    refusal,
    write,
)

CONVENTIONS = ("testlib", "icpc", "dmoj", "cms", "codejam", "oj")
TESTLIB_INTERACTOR = r"""
#include "testlib.h"
#include <iostream>
int main(int argc, char **argv) {
    registerInteraction(argc, argv);
    int size = inf.readInt(), secret = inf.readInt();
    std::string mode = inf.readToken();
    std::cout << size << std::endl;
    while (ouf.readToken() == "?") std::cout << (secret <= ouf.readInt(1, size)) << std::endl;
    tout << ouf.readInt() << std::endl;
    if (mode == "points") quitp(2.5, "for effort");
    if (mode == "part") quitf(_pc(1), "some");
    quitf(mode == "fail" ? _fail : _ok, "done");
}
"""
TESTLIB_CHECKER = """
#include "testlib.h"
int main(int argc, char **argv) {
    registerTestlibCmd(argc, argv);
    inf.readInt();
    if (inf.readInt() != ouf.readInt()) quitf(_wa, "another number");
    quitf(_ok, "the number");
}
"""


@pytest.mark.parametrize(
    ("mode", "script", "verdict", "score", "message"),
    [
        ("plain", SEARCH + ANSWER, "AC", None, "ok the number"),
        ("plain", "print('! 1')", "WA", None, "wrong answer another number"),
        ("plain", "print('? 0')", "WA", None, "violates the range"),
        ("plain", "print('? x')", "PE", None, "Expected integer"),
        ("plain", "", "WA", None, "Unexpected end of file"),
        ("plain", "raise SystemExit(1)", "RTE", None, "exited with status 1"),
        ("plain", "input(); input()", "ILE", None, "flush"),
        ("points", SEARCH + ANSWER, "AC", 2.5, "for effort"),
        ("part", SEARCH + ANSWER, "AC", 1, "partially correct"),
        ("fail", SEARCH + ANSWER, "JE", None, "FAIL done"),
    ],
)
@pytest.mark.slow
async def test_the_real_testlib(mode, script, verdict, score, message):
    need("g++", os.environ.get("TESTLIB_H", "TESTLIB_H to be the path of testlib.h"))
    shutil.copy(os.environ["TESTLIB_H"], "testlib.h")
    parts = {"i.cpp": TESTLIB_INTERACTOR, "c.cpp": TESTLIB_CHECKER}
    interactor, checker = (Program(write(*part), flags=["-O0"]) for part in parts.items())
    judge = Interactor(interactor, "testlib", checker=checker)
    report = await run(judge, write("s.py", script), write("in.txt", f"1000 777 {mode}\n"))
    assert (report.verdict, report.score) == (verdict, score)
    assert message in report.message


@pytest.mark.parametrize(
    ("convention", "solver", "verdict"),
    [
        *in_turn(CONVENTIONS, ["range-sums"], ["AC"]),
        *in_turn(CONVENTIONS, ["wrong.sh"], ["WA"]),
        ("cms", "crash.sh", "RTE"),
        ("icpc", "crash.sh", "RTE"),
    ],
)
async def test_our_judge_under_each_convention_agrees_with_our_verdict(convention, solver, verdict):
    write("wrong.sh", "read n; echo '? 1 1'; read reply; exit 1")
    write("crash.sh", "read n; echo '? 1 2'; read reply; exit 1")
    case = write("case.txt", "4\n2 4 1 3\n5 6 7 8\n")
    judge = Program([*COMMAND, "judge", "range-sums", "--convention", convention])
    theirs, ours = (
        await run(Interactor(judge, convention), solver, case),
        await run("range-sums", solver, case),
    )
    assert (theirs.verdict, theirs.queries) == (ours.verdict, ours.queries)
    assert ours.verdict == verdict


def test_our_cms_manager_works_over_real_fifos():
    for name in ("up", "down"):
        os.mkfifo(name)
    line = '"$0" -m asyncquery solve imagawayaki <down >up'
    with subprocess.Popen(["sh", "-c", line, sys.executable]):
        done = cli("judge", "imagawayaki", "--convention", "cms", "up", "down", input="3\n1 3 2\n")
    assert (done.returncode, done.stdout) == (0, "1.0\n")


def test_a_bad_case_under_testlib_is_the_jurys_fault():
    done = cli("judge", "imagawayaki", "--convention", "testlib", write("in", "x"), "out", status=3)
    assert done.stderr.startswith("FAIL")


@pytest.mark.parametrize(
    ("convention", "code", "verdict", "score"),
    [
        ("dmoj", "sys.exit(2)", "PE", None),
        ("dmoj", "sys.exit(3)", "JE", None),
        ("dmoj", "print('partial 3/2', file=sys.stderr); sys.exit(7)", "JE", None),
        ("dmoj", "print('partial 0/2', file=sys.stderr); sys.exit(7)", "WA", 0),
        ("testlib", "print('partially correct (0) x', file=sys.stderr)", "WA", 0),
        ("testlib", "print('points 7 Ratio: 0.25', file=sys.stderr); sys.exit(7)", "AC", 0.25),
        ("testlib", "print('ok good. Ratio: 0.5', file=sys.stderr)", "AC", 0.5),
        ("testlib", "sys.exit('wrong answer Ratio: 1.0')", "WA", None),
        ("testlib", "open(sys.argv[2], 'w').write('ok Ratio: 1')", "AC", None),
        ("oj", "assert sys.stdin.read() == 'right'", "WA", None),
        ("dmoj", "1 / 0", "JE", None),
        ("dmoj", "print('partial 1/4', file=sys.stderr); sys.exit(7)", "AC", 0.25),
        ("cms", "print(0.5); print('translate:partial', file=sys.stderr)", "AC", 0.5),
        ("cms", "print('much')", "JE", None),
        ("cms", "print(1); sys.exit(1)", "JE", None),
        ("codejam", "sys.exit(sys.argv[1:] != ['2'])", "AC", None),
        ("icpc", "open(sys.argv[3] + 'score.txt', 'w').write('12.5'); sys.exit(42)", "AC", 12.5),
        ("icpc", "open(sys.argv[3] + 'score.txt', 'w').write('nan'); sys.exit(42)", "JE", None),
    ],
)
async def test_what_a_judges_exit_means(convention, code, verdict, score):
    judge = Interactor(Program(write("v.py", f"import sys\n{code}"), flags=["-S"]), convention)
    report = await run(judge, write("s.sh", ""), write("case.txt", "2\n"))
    assert (report.verdict, report.score) == (verdict, score)


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("v.py", "import argparse; argparse.ArgumentParser().parse_args()"),
        ("v.py", "import sys; sys.argv[9]"),
        ("v.py", "import sys; sys.exit('Usage: v.py FILE')"),
        ("v.py", "open('missing')"),
        ("v.sh", "set -u; echo $9"),
        ("v.sh", "no-such-command"),
    ],
)
async def test_a_judge_that_dies_of_bad_usage_does_not_blame_the_solver(convention, name, code):
    judge = Interactor(Program(write(name, code), flags=["-S"] * (name == "v.py")), convention)
    assert (await run(judge, write("s.sh", "read n"), write("case.txt", "2\n"))).verdict == "JE"


@pytest.mark.parametrize("status", [0, 1])
async def test_testlibs_output_file_reaches_the_report(status):
    judge = Interactor(write("v.sh", f'echo queries=12 > "$2"; exit {status}'), "testlib")
    assert (await run(judge, write("s.sh", ""), write("case.txt", ""))).detail == "queries=12"


async def test_a_dmoj_interactor_need_not_flush():
    need("gcc", "stdbuf")
    source = '#include <stdio.h>\nint main() { int x; puts("7"); return scanf("%d", &x) != 1; }'
    judge = Interactor(write("v.c", source), "dmoj")
    async with Host() as host:  # a static build, which could not be made unbuffered, is at hand
        await build(Program("v.c"), host, runs_often=True)
    assert (await run(judge, write("s.sh", "read n; echo $n"), write("case.txt", ""))).accepted


async def test_a_judge_that_does_not_compile_is_je():
    report = await run(Interactor(write("v.py", "def"), "oj"), write("s.py", ""), Case())
    assert report.verdict == "JE"


def guess_judge():
    return [
        "--interactor",
        " ".join([*COMMAND, "judge", GUESS, "--convention", "dmoj"]),
        "--convention",
        "dmoj",
    ]


def test_a_judge_program_gives_transcripts_and_timing():
    solver = write("s.sh", SHELL_SEARCH, "echo ! $low")
    words = "--case", write("c", "(4, 3)"), solver, "--transcript", "t.interaction"
    report = record("run", *guess_judge(), *words)
    assert (report["verdict"], report["queries"]) == ("AC", 2)
    assert report["timing"]["p50"] > 0
    assert Path("t.interaction").read_text() == "<4\n>? 2\n<0\n>? 3\n<1\n>! 3\n"


def test_stress_shrinks_by_a_generators_size():
    write("v.sh", 'cat "$1"; read word; [ "$word" = ok ]')
    write("gen.sh", "echo $1")
    write("s.sh", "read size; [ $size -lt 3 ] && echo ok || echo no")
    words = "--interactor", "v.sh", "--convention", "dmoj", "s.sh", "--generator", "gen.sh {size}"
    failure = record("stress", *words, "--size", "1..5000", "--cases", 2)["failure"]
    assert (failure["size"], failure["original"]["size"]) == (3, 5000)
    assert Path(failure["case_file"]).read_text() == "3\n"
    assert subprocess.run(failure["command"], shell=True, capture_output=True).returncode == 1


@pytest.mark.parametrize(("flags", "text"), [([], "2\n"), (["--no-shrink"], "100\n")])
def test_a_resumed_run_has_its_generated_failure_again(flags, text):
    write("v.sh", 'cat "$1"; read word; [ "$word" = ok ]')
    write("gen.sh", "echo $1")
    write("s.sh", "read size; [ $size -lt 2 ] && echo ok || echo no")
    words = "--interactor", "v.sh", "--convention", "dmoj", "s.sh", "--generator", "gen.sh {size}"
    for _ in range(2):
        failure = record("stress", *words, *flags, "--cases", 2, "--results", "r.jsonl")["failure"]
        assert Path(failure["case_file"]).read_text() == text
        Path(failure["case_file"]).unlink()


def test_the_costliest_generated_case_is_saved():
    write("v.sh", 'cat "$1"; cat > /dev/null')
    write("gen.sh", "echo $(($1 == 3 ? 9 : 1))")
    write("s.sh", "read count; seq $count")
    words = "--interactor", "v.sh", "--convention", "dmoj", "s.sh", "--generator", "gen.sh"
    assert "takes 9 queries" in cli("stress", *words, "--worst", "--cases", 6, status=0).stdout
    assert [path.read_text() for path in Path().rglob("worst.txt")] == ["9\n"]


def test_the_convention_must_be_stated():
    assert "--convention" in refusal("run", "--interactor", write("v.py", ""), "s.py")
    assert "needs a generator" in refusal("stress", *guess_judge(), GUESS)
