"""Queries of several lines, and batches whose rejected line is far from their end."""

import pytest

from asyncquery import Interactor, Message, Program, ask, lines, problem, require, run, tell
from support import record, write

SUM = Message("sum", int, reply=int)


@problem(lambda rng, size: size, on_reject=-1)
async def adder(wire, case):
    async for count in wire.queries(SUM, limit=2):
        pairs = await wire.read(lines((int, int), count))
        require(all(a <= b for a, b in pairs), "a pair is out of order")
        wire.reply(sum(b - a for a, b in pairs))
    await wire.read(Message("!"))


@pytest.mark.parametrize(("last", "verdict", "reply"), [(9, "AC", "7"), (0, "WA", "-1")])
async def test_a_query_of_several_lines_gets_its_reply_or_the_farewell(last, verdict, reply):
    async def solver():
        await tell("sum", 2)
        await tell(1, 3)
        await ask(4, last)
        await tell("!")

    seen = []
    report = await run(adder, solver, observe=seen.append)
    assert (report.verdict, report.queries) == (verdict, 1)
    assert [each.reply for each in seen if each.reply] == [(reply,)]


@pytest.mark.parametrize(
    ("shape", "text", "value"),
    [
        (int, ["5"], 5),
        ((int, str), ["5 a"], (5, "a")),
        (lines(int, 2), ["5", "6"], [5, 6]),
        (lines(int), ["2", "5", "6"], [5, 6]),
    ],
)
async def test_query_takes_any_shape_and_counts_it_once(shape, text, value):
    @problem(lambda rng, size: size)
    async def judge(wire, case):
        require(await wire.query(shape) == value, "misread")

    async def solver():
        for line in text:
            await tell(line)

    report = await run(judge, solver)
    assert (report.verdict, report.queries) == ("AC", 1)


JUDGE = """
while True:
    words = [input() for _ in range(LINES)]
    if "? bad" in words:
        exit(1)
    print(0, flush=True)
"""
BATCH = """
for _ in range(30):
    print("? early", flush=True), input()
print(*["? before"] * BEFORE, "? bad", *["? after"] * 50, sep="\\n", flush=True)
while True:
    input()
"""


@pytest.mark.parametrize("before", [0, 3, 40])
async def test_the_rejected_line_of_a_batch_is_shown(before):
    judge = Interactor(write("j.py", JUDGE.replace("LINES", "1")), "oj")
    report = await run(judge, Program(write("s.py", BATCH.replace("BEFORE", str(before)))))
    assert (report.verdict, report.recent[0].sent) == ("WA", "? bad")
    assert "without a reply was '? bad'" in report.warnings[0]


async def test_a_judge_that_has_kept_up_points_at_no_line():
    judge = Interactor(write("j.py", JUDGE.replace("LINES", "1")), "oj")
    solver = write("s.py", "print('? 1\\n' * 20 + '? bad', flush=True)\nwhile True: input()")
    report = await run(judge, Program(solver))
    assert (report.verdict, report.recent[-1].sent, report.warnings) == ("WA", "? bad", ())


def test_a_judge_programs_pauses_are_not_charged_on_the_fast_route():
    write("j.py", "import time\nwhile input() != '!':\n    time.sleep(0.012); print(0, flush=True)")
    write("s.sh", "for i in $(seq 150); do echo '? 1'; read x; done; echo '!'")
    words = "--interactor", "j.py", "--convention", "oj", "--wall-limit", 0.5, "s.sh"
    assert record("run", *words, "--judge-time-limit", 60)["verdict"] == "AC"
