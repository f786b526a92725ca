"""Long dialogues with other processes, each timed as a whole command."""

import asyncio
import re
import subprocess
import sys
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import median

import asyncquery.solvers.colour_scheme.solver as colour_solver

from asyncquery import Case, run
from measuring import COMMAND, GAPS, Row, by_turns, cli, compiled, joined, one_core, seconds, shown

QUERIES = 100_000


def placement():
    """What a talkative solver is charged on an idle machine, beside the same under `taskset`."""
    asker, judge = compiled("asker.c"), compiled("judge.c")
    Path("count").write_text(str(QUERIES))
    interactor = "--interactor", judge, "--convention", "icpc", "--case", "count"

    def in_library():
        return asyncio.run(run(GAPS, asker, Case(QUERIES))).to_dict()

    ways = {
        "Python judge": lambda: cli("run", GAPS, asker, "--size", QUERIES),
        "judge program": lambda: cli("run", *interactor, asker, "--time-limit", 60),
        "library": in_library,
    }
    for way, judged in ways.items():
        walls = {nullcontext: [], one_core: []}

        def charged(where, judged=judged, walls=walls):
            with where():
                began, report = time.perf_counter(), judged()
                walls[where].append(time.perf_counter() - began)
            return report["cpu_time"]

        free, pinned = by_turns(partial(charged, nullcontext), partial(charged, one_core), rounds=7)
        work = f"CPU charged to a C solver for 100,000 queries, {way}"
        yield Row(work, shown(free), f"on one core: {shown(pinned)}", free / pinned, "<= 1.25")
        free, pinned = map(median, walls.values())
        baseline = f"on one core: {shown(pinned)}"
        yield Row("The wall time of that", shown(free), baseline, free / pinned, "<= 1.2")


def lock_step():
    asker, judge = compiled("asker.c"), compiled("judge.c")
    Path("count").write_text(str(QUERIES))

    def direct():
        return seconds(lambda: joined([judge, "count"], [asker]))

    def pinned():
        with one_core():
            return direct()

    def ours():
        return cli("run", GAPS, asker, "--size", QUERIES)["timing"]["wall"]

    def relayed():
        words = "--interactor", judge, "--convention", "icpc", "--case", "count", asker
        return cli("run", *words, "--time-limit", 60)["timing"]["wall"]

    measured = by_turns(pinned, direct, ours, relayed)
    together, apart, judged, relay = (each / QUERIES for each in measured)
    work, floor = (
        "A pipe query, C solver and Python judge",
        f"a C judge, one core: {shown(together)}",
    )
    yield Row(work, shown(judged), floor, judged / together, "<= 2")
    yield Row("The same with a C judge, through the relay", shown(relay), floor, relay / together)
    yield Row("Two C programs that the kernel places", shown(apart), floor, apart / together)


def batches():
    def over_pipe(name):
        solver = [*COMMAND, "solve", f"{GAPS}:{name}"]
        words = "run", GAPS, "--size", QUERIES, "--json", "--", *solver
        return seconds(lambda: subprocess.run([*COMMAND, *map(str, words)], **quietly))

    def over_tcp(name):
        solver = [*COMMAND, "solve", f"{GAPS}:{name}", "--connect", address]
        return seconds(lambda: subprocess.run(solver, **quietly))

    quietly = {"capture_output": True, "check": True}
    serving = [*COMMAND, "serve", GAPS, "--size", str(QUERIES)]
    with (
        one_core(),
        subprocess.Popen(serving, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as server,
    ):
        try:
            address = server.stderr.readline().split()[-1].decode()
            for way, measure in (("a pipe", over_pipe), ("TCP", over_tcp)):
                many, single = by_turns(
                    lambda m=measure: m("batched"), lambda m=measure: m("solve"), rounds=3
                )
                work = f"A batch over {way}, one core (speed-up)"
                yield Row(
                    work, shown(many), f"in lock-step: {shown(single)}", single / many, ">= 3"
                )
        finally:
            server.terminate()


def start_up():
    def time_of(*argv):
        return lambda: seconds(
            lambda: subprocess.run(
                argv, input=b"3\n2\n1\n1\n", stdout=subprocess.DEVNULL, check=True
            )
        )

    solving = time_of(*COMMAND, "solve", "imagawayaki")
    running = time_of(*COMMAND, "run", "imagawayaki", "--size", "3")
    importing = time_of(sys.executable, "-c", "import asyncio")
    solved, ran, floor = by_turns(solving, running, importing, rounds=21)
    baseline = f"`import asyncio`: {shown(floor)}"
    yield Row("`solve` at N = 3", shown(solved), baseline, solved / floor, "<= 2")
    yield Row("`run` at N = 3", shown(ran), baseline, ran / floor, "<= 1.8")


def exported():
    """The plain twin is the solver's own source, with print and input in place of its requests."""
    source = Path(colour_solver.__file__).read_text()
    source = re.sub(r"from (asyncquery|typing) .*|Probe = .*|async |await |yield ", "", source)
    plain = """
def ask(*tokens):
    print(*tokens, flush=True)
    return int(input())
def tell(tag, values): print(tag, *values)
def read(kind): return kind(input())
def stop_on(farewell): pass
batch = list
solve()
"""
    Path("plain.py").write_text(source + plain)
    subprocess.run(
        [*COMMAND, "export", "colour-scheme", "-o", "exported.py"], capture_output=True, check=True
    )
    for language in ("python", "pypy"):

        def cpu(file, language=language):
            words = "--language", language, "--family", "hardest-count", "--time-limit", 60
            return lambda: cli("run", "colour-scheme", file, *words)["cpu_time"]

        ours, twin = by_turns(cpu("exported.py"), cpu("plain.py"))
        work = f"CPU of the exported Colour Scheme solver, {language}"
        yield Row(
            work, shown(ours), f"with `print` and `input`: {shown(twin)}", ours / twin, "<= 1.3"
        )
