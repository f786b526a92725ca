"""CMS managers: several processes, FIFOs in either direction, and binary messages."""

from pathlib import Path

import anyio
import pytest

from asyncquery import Interactor, Limits, Program, UsageError, run
from asyncquery._api.arguments import as_spec, as_task
from asyncquery._dialogue import relay
from asyncquery._dialogue.conduit import Conduit
from asyncquery._dialogue.judging import judge_case
from asyncquery._process.host import Host
from asyncquery._rules.limits import settle
from support import PATIENCE, need, record, write

# It sends each process a number, and wants it back plus the process's index.
MANAGER = """
import struct, sys
number, paths, total = int(input()), sys.argv[1:], 0
for index in range(len(paths) // 2):
    down, up = open(paths[2 * index + 1 - BACKWARDS], "wb"), open(paths[2 * index + BACKWARDS], "rb")
    down.write(struct.pack("<i", number)); down.close()
    total += up.read(4) == struct.pack("<i", number + index)
print(total / (len(paths) // 2)); print("translate:success", file=sys.stderr)
"""
STD_IO = """
import struct, sys
index = int(sys.argv[1]) if sys.argv[1:] else 0
(number,) = struct.unpack("<i", sys.stdin.buffer.read())
sys.stdout.buffer.write(struct.pack("<i", number + index))
"""
STUB = r"""
#include <stdio.h>
#include <stdlib.h>
int add(int, int);
int main(int argc, char **argv) {
    FILE *in = fopen(argv[1 + BACKWARDS], "r"), *out = fopen(argv[2 - BACKWARDS], "w");
    int number;
    if (fread(&number, 4, 1, in) != 1) return 1;
    number = add(number, argc > 3 ? atoi(argv[3]) : 0);
    fwrite(&number, 4, 1, out);
}
"""


def manager(processes=1, backwards=0, text=MANAGER):
    write("case", "10\n")  # 10 is also the byte of a newline
    return Interactor(write("m.py", f"BACKWARDS = {backwards}\n", text), "cms", processes=processes)


@pytest.mark.parametrize("processes", [1, 3])
async def test_binary_passes_untouched_is_shown_legibly_and_is_no_query(processes, system):
    seen = []
    report = await run(manager(processes), write("s.py", STD_IO), "case", observe=seen.append)
    assert (report.verdict, report.score, report.queries) == ("AC", 1, 0)
    assert [(x.run, x.sent) for x in seen if x.sent] == [
        (index, f"[int32] {10 + index}") for index in range(processes)
    ]


@pytest.mark.parametrize("sandbox", [False, True])
@pytest.mark.parametrize("backwards", [0, 1])
async def test_a_stub_talks_through_fifos_in_either_direction(backwards, sandbox):
    need("gcc", *["bwrap"] * sandbox)
    stub = write("stub.c", f"#define BACKWARDS {backwards}\n", STUB)
    for body, verdict, score in (
        ("a + b", "AC", 1),
        ("a", "AC", 0.5),
        ("*(volatile int *)0", "RTE", None),
    ):
        source = write("s.c", f"int add(int a, int b) {{ return {body}; }}")
        solver = Program(source, grader=[stub], sandbox=sandbox)
        report = await run(manager(2, backwards), solver, "case")
        assert (report.verdict, report.score) == (verdict, score), report


def test_sixty_four_processes():
    need("gcc")
    manager(), write("stub.c", "#define BACKWARDS 0\n", STUB)
    write("s.c", "int add(int a, int b) { return a + b; }")
    words = "--interactor", "m.py", "--convention", "cms", "--processes", 64, "--case", "case"
    assert record("run", *words, "--grader", "stub.c", "s.c", status=0)["score"] == 1


async def test_the_processes_share_one_time_limit():
    burner = write("s.py", "import time\nwhile time.process_time() < 0.2: pass\n", STD_IO)
    assert (await run(manager(1), burner, "case", limits=Limits(time=0.5))).accepted
    report = await run(manager(3), burner, "case", limits=Limits(time=0.5))
    assert (report.verdict, "together" in report.message) == ("TLE", True)
    assert report.cpu_time > 0.5


async def test_a_solver_that_says_nothing_is_the_managers_to_reject():
    report = await run(manager(2), write("s.py", ""), "case")
    assert (report.verdict, report.score) == ("WA", 0)


async def test_a_stall_is_seen_across_processes():
    text = MANAGER.replace("down.close()", "down.flush()")
    report = await run(
        manager(2, text=text), write("s.py", STD_IO), "case", limits=Limits(wall=100)
    )
    assert report.verdict == "ILE"


async def test_lines_of_text_count_as_queries():
    text = 'import sys\nup, down = open(sys.argv[1]), open(sys.argv[2], "w")\n'
    text += 'up.readline(); print(5, file=down, flush=True); print(int(up.readline() == "! 5\\n"))'
    report = await run(manager(text=text), write("s.py", "print('?'); print('!', input())"), "case")
    assert (report.verdict, report.queries) == ("AC", 1)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"convention": "icpc", "processes": 2}, "only the cms convention"),
        ({"convention": "cms", "processes": 0}, "from 1 to 256"),
        ({"convention": "cms", "user_io": "pipes"}, "std_io"),
        ({"convention": "tool", "accept": "("}, "not a regular expression"),
    ],
)
def test_a_bad_argument_is_named(options, why):
    with pytest.raises(UsageError, match=why):
        Interactor(Path("m.py"), **options)


# It sends 300 numbers to the processes in turn, and accepts if each comes back doubled.
DOUBLING = """
import struct, sys
paths = sys.argv[1:]
pairs = [(open(down, "wb", 0), open(up, "rb")) for up, down in zip(paths[::2], paths[1::2])]
for number in range(300):
    down, up = pairs[number % len(pairs)]
    down.write(struct.pack("<i", number))
    if up.read(4) != struct.pack("<i", 2 * number):
        print(0), sys.exit(print("wrong at", number, file=sys.stderr))
print(1)
"""
DOUBLER = """
import os, struct
while data := os.read(0, 4):
    (number,) = struct.unpack("<i", data)
    if number == 200:
        TWIST
    os.write(1, struct.pack("<i", 2 * number))
"""


@pytest.mark.parametrize(
    ("twist", "verdict"),
    [
        ("pass", "AC"),
        ("number = 1", "WA"),
        ("break", "WA"),
        ("os._exit(3)", "RTE"),
        ("continue", "ILE"),
    ],
)
async def test_the_binary_fast_route_runs_and_changes_nothing(twist, verdict, monkeypatch):
    task = as_task(manager(3, text=DOUBLING))
    solver = as_spec(write("s.py", DOUBLER.replace("TWIST", twist)), task)
    recorded, record = [], Conduit.record
    monkeypatch.setattr(Conduit, "record", lambda *x, **y: recorded.append(record(*x, **y)))

    async def judged(dedicated):
        recorded.clear()
        with Host(dedicated) as host:
            limits = settle(None, Limits(time=60))
            report = await judge_case(task.judge, solver, task.resolve("case"), limits, host)
        return (report.verdict, report.message, report.score, report.recent), len(recorded)

    (fast, one_by_one), (plain, messages) = await judged(True), await judged(False)
    assert fast == plain
    assert fast[0] == verdict
    assert one_by_one < messages  # the fast route records only the end of each stretch


@pytest.mark.parametrize("user_io", ["std_io", "fifo_io"])
@pytest.mark.parametrize(("mebibytes", "verdict"), [(20, "AC"), (100, "OLE")])
async def test_output_after_the_managers_end_is_dropped_but_counted(user_io, mebibytes, verdict):
    judge = Interactor(write("m.py", "import sys; open(sys.argv[1], 'rb').read(4); print(1)"), "cms", user_io=user_io)  # fmt: skip
    opening = "import sys; out = open(sys.argv[2] if sys.argv[1:] else 1, 'wb')\n"
    solver = write("s.py", opening, f"for _ in range({mebibytes}): out.write(bytes(1 << 20))")
    with anyio.fail_after(PATIENCE):
        report = await run(judge, solver, write("case", ""), limits=Limits(time=9, wall=9))
    assert report.verdict == verdict


async def test_a_solver_that_is_stopped_while_its_manager_is_not_reading_gets_its_verdict(
    monkeypatch,
):
    monkeypatch.setattr(relay, "_GRACE", 1)
    judge = Interactor(write("m.py", "import signal; signal.pause()"), "cms", user_io="fifo_io")
    solver = write("s.py", "import sys; out = open(sys.argv[2], 'wb')\nwhile True: out.write(bytes(1 << 20))")  # fmt: skip
    with anyio.fail_after(PATIENCE):
        report = await run(judge, solver, write("case", ""), limits=Limits(wall=1, judge_time=60))
    assert report.verdict == "TLE"


async def test_a_run_over_a_folder_of_cases_adds_up_their_scores():
    judge = manager(2)
    write("cases/1.in", "1\n"), write("cases/2.in", "2\n"), write("cases/3.in", "3\n")
    report = await run(judge, write("s.py", STD_IO.replace("+ index", "")), tests="cases")
    assert (report.verdict, report.score) == ("AC", 1.5)
    assert "a mean score of 0.5" in report.message
