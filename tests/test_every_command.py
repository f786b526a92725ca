"""Seeded dialogues get one verdict and one score from every command, however they are interrupted.

A case is the number of a dialogue, which the judge announces and the solver then plays.
"""

import json
import os
import random
import shlex
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import anyio
import psutil
import pytest

from asyncquery import Case, Limits, episode, run
from support import (
    COMMAND,
    LOOPS,
    PATIENCE,
    record,
    records,
    started,
    wait_until,
    write,
)

BUDGET = 12
PROBLEM = f"""
from asyncquery import Limits, Message, problem, read, reject, require

def oracle(number):
    return reject("unlucky") if number == 13 else 100 // (number - 16) + 200

@problem(lambda rng, size: size, sizes=(1, 99), on_reject=-1, limits=Limits(time=30))
async def judge(wire, number):
    wire.write(number)
    await wire.answer(Message("?", int, reply=int), oracle, limit={BUDGET})
    require(await wire.read(Message("!", int)) == 0, "not zero")
    return wire.used / 16
"""


class Dialogue(NamedTuple):
    number: int
    lines: list[str]
    status: int  # with which the solver ends
    verdict: str
    queries: int

    def outcome(self, sees_status=True):
        """Return the verdict, the queries and the score. Over a stream, a crash is an early end."""
        verdict = "WA" if self.status and not sees_status else self.verdict
        return verdict, self.queries, self.queries / 16 if verdict == "AC" else None


def draw_dialogues(rng):
    for number, (count, last, status, verdict, counted) in enumerate(
        [
            (None, ["! 0"], 0, "AC", 0),
            (BUDGET, ["! 0"], 0, "AC", 0),
            (BUDGET, ["? 1"], 0, "QLE", 1),
            (None, ["! 1"], 0, "WA", 0),
            (None, ["? 13"], 0, "WA", 1),
            (None, ["? x"], 0, "PE", 1),
            (None, ["! 0", "! 0"], 0, "PE", 0),
            (None, [], 5, "RTE", 0),
            (None, ["? 16"], 0, "JE", 1),
        ],
        1,
    ):
        queries = [f"? {rng.randint(-9, 9)}" for _ in range(count or rng.randrange(2, BUDGET))]
        yield Dialogue(number, queries + last, status, verdict, len(queries) + counted)


DIALOGUES = list(draw_dialogues(random.Random(10)))
FAIR = DIALOGUES[:-1]  # a judge's error ends a campaign


def script(before_line=lambda dialogue, step: ":"):
    lines = ["#!/bin/sh", "read number", "case $number in"]
    for dialogue in DIALOGUES:
        lines.append(f"{dialogue.number})")
        for step, line in enumerate(dialogue.lines):
            lines += [before_line(dialogue, step), f"echo '{line}'"]
            lines += ['read reply && [ "$reply" != -1 ] || exit 0'] * line.startswith("?")
        lines.append(f"exit {dialogue.status};;")
    return "\n".join([*lines, "esac\n"])


COROUTINE = f"""
import sys, anyio
from asyncquery import ask, read, tell

async def solve():
    lines, status = {[(each.lines, each.status) for each in DIALOGUES]}[(yield read(int)) - 1]
    for tag, word in map(str.split, lines):
        await anyio.sleep(0)
        yield ask(tag, word if word == "x" else int(word)) if tag == "?" else tell(tag, word)
    sys.exit(status)
"""


@pytest.fixture(autouse=True)
def files(own_folders):
    write("p.py", PROBLEM)
    write("s.sh", script())
    write("s.py", COROUTINE)


def outcome(report):
    return report["verdict"], report["queries"], report["score"]


def side_by_side(function, dialogues=DIALOGUES):
    with ThreadPoolExecutor(len(dialogues)) as threads:
        return list(threads.map(function, dialogues))


def expected(dialogues=DIALOGUES, sees_status=True):
    return [dialogue.outcome(sees_status) for dialogue in dialogues]


def test_run_and_then_replay():
    def judged(dialogue):
        transcript = f"{dialogue.number}.{'jsonl' if dialogue.number % 2 else 'interaction'}"
        ran = record("run", "p.py", "s.sh", "--size", dialogue.number, "--transcript", transcript)
        replayed = record("replay", transcript, "s.sh", status=int(dialogue.status > 0))
        assert replayed["verdict"] == ("RTE" if dialogue.status else "AC"), replayed
        assert replayed["queries"] == dialogue.queries
        return outcome(ran)

    assert side_by_side(judged) == expected()


@pytest.mark.parametrize(
    "words",
    [
        "stress p.py s.sh --jobs 1 --no-shrink",
        "stress p.py s.py --jobs 2 --no-shrink",
        "stress p.py s.sh --jobs 1 --concurrency 4 --no-shrink",
        "compare p.py s.sh s.py --jobs 1",
    ],
)
def test_stress_and_compare(words):
    for dialogue in FAIR:
        write(f"cases/{dialogue.number}.in", str(dialogue.number))
    summaries = records(*words.split(), "--tests", "cases", "--keep-going", "--results", "r.jsonl")
    rows = [json.loads(line) for line in Path("r.jsonl").read_text().splitlines()[1:]]
    rows.sort(key=lambda row: (row["solver"], row["test"]))
    assert list(map(outcome, rows)) == expected(FAIR) * len(summaries)
    for summary in summaries:
        assert summary["verdicts"] == {"AC": 2, "QLE": 1, "WA": 2, "PE": 2, "RTE": 1}
        if words.startswith("compare"):
            assert summary["total"] == sum(score or 0 for *_, score in expected(FAIR))


def test_verify():
    judge = shlex.join([*COMMAND, "judge", os.path.abspath("p.py"), "--convention", "icpc"])
    write("pack/problem.yaml", "type: scoring\nvalidation: custom interactive score\n")
    write("pack/data/secret/testdata.yaml", "on_reject: continue\n")
    write("pack/output_validators/judge.sh", f'exec {judge} "$@" score\n')
    write("pack/submissions/wrong_answer/s.sh", script())
    dialogues = [*FAIR[:3], FAIR[-1]]
    for dialogue in dialogues:
        write(f"pack/data/secret/{dialogue.number}.in", str(dialogue.number))
        write(f"pack/data/secret/{dialogue.number}.ans", "")
    row = records("verify", "pack", "--all", "--time-limit", 30)[0]
    # The convention has one word for every rejection.
    verdicts = [x.verdict if x.verdict in ("AC", "RTE") else "WA" for x in dialogues]
    assert list(row["tests"].values()) == verdicts
    assert row["score"] == sum(score or 0 for *_, score in expected(dialogues))


def test_judge():
    def judged(dialogue):
        with started("judge", "p.py", "--size", dialogue.number, "--json") as judge:
            subprocess.run(["sh", "s.sh"], stdin=judge.stdout, stdout=judge.stdin, timeout=PATIENCE)
            return outcome(json.loads(judge.communicate(timeout=PATIENCE)[1]))

    assert side_by_side(judged) == expected(sees_status=False)


def test_serve():
    def judged(dialogue):
        with started("serve", "p.py", "--size", dialogue.number, text=True) as server:
            with socket.create_connection(server.stderr.readline().split()[-1].split(":")) as link:
                subprocess.run(["sh", "s.sh"], stdin=link, stdout=link, timeout=PATIENCE)
            return outcome(json.loads(server.stdout.readline()))

    one_of_each_verdict = DIALOGUES[::2]  # since each server starts Python anew
    assert side_by_side(judged, one_of_each_verdict) == expected(one_of_each_verdict, False)


@pytest.mark.parametrize("dialogue", DIALOGUES, ids=lambda dialogue: dialogue.verdict)
async def test_episode(dialogue):
    queries = [line for line in dialogue.lines if line.startswith("?")]
    answers = "\n".join(dialogue.lines[len(queries) :])
    async with episode("p.py", Case(size=dialogue.number)) as game:
        for move in [*queries, answers or None, None]:
            if game.report is None:
                await game.step(move)
    assert outcome(game.report.to_dict()) == dialogue.outcome(sees_status=False)


# The solver stops the processes between this test and itself, so that no race decides the step.
STOP = """
pid=$PPID; between=
while [ $pid != {test} ]; do
    between="$pid $between"; read pid name state parent rest < /proc/$pid/stat || exit 99; pid=$parent
done
kill -STOP $between; : > {mark}; {and_itself}
"""


@pytest.mark.parametrize(
    ("command", "system"),
    [("run", "linux"), ("run", "portable"), ("stress --cases 1 --jobs 2 --no-shrink", "linux")],
    indirect=["system"],
)
def test_a_pause_at_a_random_step_changes_nothing(system, command):
    rng = random.Random(command + system)
    dialogues = [DIALOGUES[0], *rng.sample(FAIR[1:], 1)]
    steps = {dialogue.number: rng.randrange(dialogue.queries) for dialogue in dialogues}

    def stop(dialogue, step):
        if step != steps.get(dialogue.number):
            return ":"
        # Ctrl-Z leaves the solver running, since it is in a process group of its own.
        and_itself = "kill -STOP $$" if step % 2 else ":"
        mark = os.path.abspath(f"{dialogue.number}.stopped")
        code = STOP.format(test=os.getpid(), mark=mark, and_itself=and_itself)
        return f"if [ ! -e {mark} ]; then {code} fi"

    def judged(dialogue):
        words = "--size", dialogue.number, "--wall-limit", 1, "--judge-time-limit", 1, "--json"
        name, *flags = command.split()
        # Afresh, or the launcher would be among the processes that are stopped.
        with started(name, "p.py", "s.sh", *flags, *words, afresh=True) as process:
            wait_until(Path(f"{dialogue.number}.stopped").exists)
            tree = [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]
            time.sleep(1.5)
            while process.poll() is None:  # a slow solver may have yet to stop itself
                for member in tree:
                    with suppress(psutil.NoSuchProcess):
                        member.send_signal(signal.SIGCONT)
                time.sleep(0.05)
            result = json.loads(process.stdout.read())
        return outcome(result.get("failure") or result)

    write("s.sh", script(stop))
    assert side_by_side(judged, dialogues) == expected(dialogues)


@pytest.mark.parametrize("loop", LOOPS)
def test_a_stall_of_the_loop_at_a_random_step_changes_nothing(loop):
    rng, reports, waiting = random.Random(loop), {}, []
    runs = [(solver, dialogue) for solver in ("s.sh", "s.py") for dialogue in DIALOGUES]

    async def judged(solver, dialogue, go_on):
        step = rng.randrange(1, dialogue.queries)

        async def wait_for_the_others(exchange):
            if exchange.query == step:
                waiting.append(exchange)
                await go_on.wait()

        case, limits = Case(size=dialogue.number), Limits(wall=1, judge_time=1)
        report = await run("p.py", solver, case, limits=limits, observe=wait_for_the_others)
        reports[solver, dialogue.number] = outcome(report.to_dict())

    async def main():
        go_on = anyio.Event()
        async with anyio.create_task_group() as group:
            for solver, dialogue in runs:
                group.start_soon(judged, solver, dialogue, go_on)
            with anyio.fail_after(PATIENCE):
                while len(waiting) < len(runs):
                    await anyio.sleep(0.01)
            go_on.set()
            for _ in range(rng.randint(2, 5)):
                await anyio.lowlevel.checkpoint()
            time.sleep(1.3)

    anyio.run(main, **LOOPS[loop])
    assert reports == {(solver, each.number): each.outcome() for solver, each in runs}
