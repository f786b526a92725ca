"""Many cases, each campaign timed as a whole command."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from measuring import (
    GAPS,
    PROGRAMS,
    Row,
    by_turns,
    cli,
    compiled,
    one_core,
    peak_memory,
    seconds,
    shown,
)

TINY = "--size", "1..18"
PLANTED = {
    "colour-scheme": ("wrong_at_one", "twelfth_colour", "rare_tie", "crash_at_largest"),
    "range-sums": ("overflow", "one_query_over"),
}


def per_case(solver, cases, jobs=1, *flags):
    words = "stress", "colour-scheme", solver, *TINY, "--cases", cases, "--jobs", jobs, *flags
    return lambda: seconds(lambda: cli(*words)) / cases


def starting(argv, count):
    """It is given N = 1, answers, and is waited for."""
    Path("one").write_text("1\n")

    def start_each():
        for _ in range(count):
            with open("one") as given:
                subprocess.run(argv, stdin=given, stdout=subprocess.DEVNULL, check=True)

    return lambda: seconds(start_each) / count


def tiny_cases():
    program, script = compiled("colours.c"), PROGRAMS / "colours.py"
    with one_core():
        ours, cold, floor = by_turns(
            per_case(program, 10_000),
            per_case(program, 10_000, 1, "--no-warm-start"),
            starting([program], 5000),
            rounds=3,
        )
        yield Row(
            "A tiny case, C solver, one core",
            shown(ours),
            f"only starting it: {shown(floor)}",
            ours / floor,
            "<= 1.5",
        )
        yield Row("The same with `--no-warm-start`", shown(cold), "the same", cold / floor)
        ours, fresh = by_turns(
            per_case(script, 800), starting([sys.executable, script], 50), rounds=3
        )
        work = "A tiny case, Python script, one core (speed-up)"
        yield Row(
            work, shown(ours), f"only starting a fresh Python: {shown(fresh)}", fresh / ours, ">= 4"
        )


def pypy_cases():
    script = shutil.copy(PROGRAMS / "colours.py", "colours.pypy")
    with one_core():
        ours, fresh = by_turns(per_case(script, 800), starting(["pypy3", script], 50), rounds=3)
    work = "A tiny case, PyPy script, one core (speed-up)"
    yield Row(
        work, shown(ours), f"only starting a fresh PyPy: {shown(fresh)}", fresh / ours, ">= 5"
    )


def jobs():
    if len(os.sched_getaffinity(0)) > 1:
        for name, solver, cases in (
            ("coroutine", "colour-scheme", 100_000),
            ("C", compiled("colours.c"), 30_000),
        ):
            two, one = by_turns(per_case(solver, cases, 2), per_case(solver, cases, 1), rounds=3)
            work = f"A tiny case with `--jobs 2`, {name} solver (speed-up)"
            yield Row(work, shown(two), f"`--jobs 1`: {shown(one)}", one / two, ">= 1.8")


def growth():
    commands = {
        "queries": lambda scale: ("run", GAPS, "--size", 300_000 * scale),
        "cases": lambda scale: ("stress", GAPS, "--size", 3, "--cases", 100_000 * scale),
    }
    for what, words in commands.items():
        memory = {}

        def measure(scale, words=words, memory=memory):
            return lambda: seconds(lambda: memory.update({scale: peak_memory(*words(scale))}))

        usual, tenfold = by_turns(measure(1), measure(10), rounds=1)
        count = f"{words(1)[-1]:,}"
        yield Row(
            f"Ten times the {what}",
            shown(tenfold),
            f"{count}: {shown(usual)}",
            tenfold / usual,
            "<= 11",
        )
        sizes = f"{memory[10]:.1f} MiB", f"{count}: {memory[1]:.1f} MiB"
        yield Row(f"Ten times the {what}, peak memory", *sizes, memory[10] / memory[1], "<= 1.1")


def planted_bugs():
    for problem, names in PLANTED.items():
        for name in names:
            source = PROGRAMS.with_name("planted") / f"{name}.cpp"
            subprocess.run(["g++", "-O2", "-w", "-o", name, source], check=True)
            found = {}
            whole = seconds(lambda: found.update(cli("stress", problem, f"./{name}", expect=1)))  # noqa: B023
            first, shrunk = found["failure"]["original"]["size"], found["failure"]["size"]
            met = f"case {found['cases']:,} after {shown(found['seconds'])}, at N = {first:,}"
            yield Row(f"`{name}.cpp`", met, f"shrunk to N = {shrunk:,}; {shown(whole)} in all")
