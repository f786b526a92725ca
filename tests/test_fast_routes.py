"""Each fast route is seen to answer queries, and its report is the one given with it turned off."""

import subprocess
import sys
import time
from pathlib import Path

import anyio
import pytest

from asyncquery import (
    Case,
    Interactor,
    Limits,
    Message,
    Program,
    ask,
    batch,
    problem,
    read,
    reject,
    tell,
)
from asyncquery._api.arguments import as_spec, as_task
from asyncquery._dialogue import program_run as process_party
from asyncquery._dialogue import relay
from asyncquery._dialogue.judging import judge_case
from asyncquery._process.host import Host
from asyncquery._process.running import RunningProgram
from asyncquery._rules.interaction import Interaction
from asyncquery._rules.limits import settle
from asyncquery._rules.shortcut import Shortcut
from support import PATIENCE, write

PLAIN = 300  # queries before the twist, which is more than one stretch of any fast route
BUDGET = PLAIN + 2
ORACLE = {-1: lambda: reject("negative"), -2: lambda: 1 // 0, -3: lambda: 2**70, -4: lambda: True}
# What is asked after the plain queries, and the verdict that it brings.
TWISTS = [
    ([], "AC"),
    ([1, 2], "AC"),
    ([1, 2, 3], "QLE"),
    ([-1], "WA"),
    ([-2], "JE"),
    ([-3, 1], "AC"),
    ([-4, 1], "AC"),
    ([2**64, 1], "AC"),
    (["x"], "PE"),
    (["1 2"], "PE"),
]
each_twist = pytest.mark.parametrize(("twist", "verdict"), TWISTS, ids=str)


def doubler(asked):
    def oracle(number):
        asked.append(number)
        return ORACLE[number]() if number in ORACLE else 2 * number

    @problem(lambda rng, size: size, on_reject=-1)
    async def judge(wire, case):
        wire.write(PLAIN)
        await wire.answer(Message("?", int, reply=int), oracle, limit=BUDGET)
        return await wire.read(Message("!", int))

    return judge


def judged_alone(judge, solver, case, wall=None):
    """Judge as the command line does, which has its process to itself and so may block."""

    async def main():
        task = as_task(judge)
        with Host(dedicated=True) as host:
            sides, limits = (task.judge, as_spec(solver, task)), Limits(time=60, wall=wall)
            return await judge_case(*sides, task.resolve(case), settle(None, limits), host)

    unmeasured = dict.fromkeys(["timing", "cpu_time", "memory", "detail"])
    return {**anyio.run(main).to_dict(), **unmeasured}


@pytest.fixture
def answered_by(monkeypatch):
    """Watch one route. The list that is returned gets the size of each batch that it hands over."""

    def watch(owner, name):
        route, add_batch, batches, running = vars(owner)[name], Interaction.add_batch, [], []

        def watched_route(*arguments):
            running.append(name)
            try:
                return route(*arguments)
            finally:
                running.pop()

        def counted_batch(interaction, *arguments):
            before = interaction.queries
            add_batch(interaction, *arguments)
            batches.extend([interaction.queries - before] * len(running))

        monkeypatch.setattr(owner, name, watched_route)
        monkeypatch.setattr(Interaction, "add_batch", counted_batch)
        return batches

    return watch


def turn_every_route_off(monkeypatch):
    monkeypatch.setattr(Shortcut, "answer_solver", lambda *_: False)
    monkeypatch.setattr(Shortcut, "answer_lines", lambda *_: b"")
    monkeypatch.setattr(RunningProgram, "can_go_in_step", False)
    monkeypatch.setattr(Interaction, "add_batch", lambda *_: pytest.fail("a fast route ran"))


def check_against_the_plain_route(monkeypatch, solver, verdict):
    fast, plain = [], []
    report = judged_alone(doubler(fast), solver, Case())
    turn_every_route_off(monkeypatch)
    assert report == judged_alone(doubler(plain), solver, Case())
    assert fast == plain  # the oracle is called once for each query
    assert report["verdict"] == verdict


@each_twist
@pytest.mark.parametrize("is_batched", [False, True])
def test_a_coroutines_queries(monkeypatch, answered_by, is_batched, twist, verdict):
    async def solver():
        requests = [ask("?", number) for number in [*range((yield read(int))), *twist]]
        replies = (yield batch(requests)) if is_batched else []
        for request in requests[len(replies) :]:
            replies.append((yield request))
        yield tell("!", sum(place * reply for place, reply in enumerate(replies)) % 10**9)

    batches = answered_by(Shortcut, "answer_solver")
    check_against_the_plain_route(monkeypatch, solver, verdict)
    assert sum(batches) >= PLAIN


def script(*lines):
    return Program(["sh", str(write("solver.sh", "\n".join(lines)))])


# The answer depends on every reply, and on their order.
TAKE_REPLY = (
    "read reply || exit 0; sum=$(( (sum * 31 + ${#reply} + ${reply#${reply%?}}) % 999983 ))"
)


def in_lock_step(twist, ending='echo "! $sum"'):
    asking = [f"echo '? {number}'; {TAKE_REPLY}" for number in [*range(PLAIN), *twist]]
    return script("read count; sum=0", *asking, ending)


@each_twist
def test_a_programs_lines_that_come_together(monkeypatch, answered_by, twist, verdict):
    queries = write("queries", *[f"? {number}\n" for number in [*range(PLAIN), *twist]])
    replies = [TAKE_REPLY] * (PLAIN + len(twist))
    solver = script(f"read count; sum=0; cat '{queries}'", *replies, 'echo "! $sum"')
    batches = answered_by(Shortcut, "answer_lines")
    check_against_the_plain_route(monkeypatch, solver, verdict)
    assert sum(batches) > PLAIN / 3  # a line takes the plain route after each window


ENDINGS = [
    ("exit 3", "RTE"),
    ("exit 0", "WA"),
    ("read more", "ILE"),
    ("printf '? '; sleep 0.05; echo 1; read reply; echo '! 0'", "AC"),
    ("echo why >&2; echo '? 1'; read reply; kill -SEGV $$", "RTE"),
]


@pytest.mark.parametrize(
    ("twist", "ending", "verdict"),
    [(twist, 'echo "! $sum"', verdict) for twist, verdict in TWISTS] + [([], *x) for x in ENDINGS],
    ids=str,
)
def test_a_program_in_lock_step(monkeypatch, answered_by, twist, ending, verdict):
    batches = answered_by(process_party, "answer_in_step")
    check_against_the_plain_route(monkeypatch, in_lock_step(twist, ending), verdict)
    assert sum(batches) > 0  # how many depends on how soon the program gets a core


def test_a_slow_oracle_whose_replies_end_each_stretch_costs_the_solver_nothing():
    @problem(lambda rng, size: size)
    async def judge(wire, case):
        wire.write(PLAIN)
        await wire.answer(Message("?", int, reply=int), lambda _: not time.sleep(0.005))
        await wire.read(Message("!", int))

    assert judged_alone(judge, in_lock_step([]), Case(), wall=0.6)["verdict"] == "AC"


VALIDATOR = """
echo 300
while read tag number; do
    [ "$tag" = "!" ] && echo "the sum is $number" > "$3/judgemessage.txt" && exit 42
    case $number in
        -1) echo negative > "$3/judgemessage.txt"; exit 43;;
        -2) exit 7;;
        -3) printf '%0300d\\n' 5;;
        -4) printf 1; sleep 0.05; echo 2;;
        *) echo $((2 * number));;
    esac
done
exit 43
"""


@pytest.mark.parametrize(
    ("twist", "ending", "verdict"),
    [([*x], 'echo "! $sum"', verdict) for *x, verdict in [(-1, "WA"), (-2, "JE"), (-3, -4, "AC")]]
    + [([], *x) for x in ENDINGS],
    ids=str,
)
def test_two_programs_in_lock_step(monkeypatch, answered_by, twist, ending, verdict):
    judge = Interactor(Program(["sh", str(write("judge.sh", VALIDATOR))]), "icpc")
    solver, case = in_lock_step(twist, ending), Case(file=str(write("case", "1")))
    batches = answered_by(relay, "relay_in_step")
    report = judged_alone(judge, solver, case)
    turn_every_route_off(monkeypatch)
    assert report == judged_alone(judge, solver, case)
    assert report["verdict"] == verdict
    assert sum(batches) > 0


@pytest.mark.parametrize(
    ("owner", "name"), [(process_party, "answer_in_step"), (relay, "relay_in_step")]
)
def test_the_command_line_takes_the_routes_that_block(owner, name):
    spy = f"""
        import sys
        import {owner.__name__} as owner
        from asyncquery._cli import main

        def spy(*arguments, route=owner.{name}):
            open("taken", "w").close()
            return route(*arguments)

        owner.{name} = spy
        sys.exit(main())
        """
    in_lock_step([])
    judge = ["--interactor", write("judge.sh", VALIDATOR), "--convention", "icpc"]
    words = [*judge, "--case", write("case", "1")] if owner is relay else [write("p.py", COUNTER)]
    command = [
        sys.executable,
        write("spy.py", spy),
        "run",
        *words,
        "solver.sh",
        "--time-limit",
        "60",
    ]
    subprocess.run(command, check=True, timeout=PATIENCE)
    assert Path("taken").exists()


COUNTER = """
from asyncquery import Message, problem

@problem(lambda rng, size: size)
async def judge(wire, case):
    wire.write(case)
    await wire.answer(Message("?", int, reply=int), abs)
    await wire.read(Message("!", int))
"""
