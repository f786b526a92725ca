"""What the benchmarks share. Every figure is a ratio of two things measured by turns."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

PROGRAMS = Path(__file__).absolute().parent / "programs"
GAPS = str(PROGRAMS / "gaps.py")
COMMAND = [str(Path(sys.executable).with_name("asyncquery"))]


class Row(NamedTuple):
    work: str
    ours: str
    baseline: str
    ratio: float | None = None
    target: str = ""  # such as "<= 4"

    def __str__(self):
        ratio = "" if self.ratio is None else f"{self.ratio:,.2f}x"
        outcome = ""
        if self.target:
            sign, bound = self.target.split()
            is_met = self.ratio <= float(bound) if sign == "<=" else self.ratio >= float(bound)
            outcome = f"{self.target}: {'met' if is_met else '**missed**'}"
        return f"| {self.work} | {self.ours} | {self.baseline} | {ratio} | {outcome} |"


def by_turns(*measures, rounds=5):
    """The median of each. Taking turns spreads the machine's moods over all of them."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [median(column) for column in zip(*results)]


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def shown(value, each=""):
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if value >= size or unit == "us":
            return f"{value / size:.3g} {unit}{each}"


@contextmanager
def one_core():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def idleness_warning():
    """Look at the machine while we rest. A busy one hides the cost of waking a core."""
    load = sum(psutil.cpu_percent(0.5, percpu=True)) / 100
    return f"**The machine was not idle: {load:.1f} cores were busy.**" if load > 0.15 else ""


def cli(*words, expect=0):
    """The command's last JSON line."""
    argv = [*COMMAND, *map(str, words), "--json"]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=900)
    assert done.returncode == expect, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def peak_memory(*words):
    """In MiB, of the largest of the command's processes."""
    code = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], capture_output=True, "
    code += "check=True); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    return float(subprocess.check_output([sys.executable, "-c", code, *COMMAND, *map(str, words)]))


def compiled(name):
    program = Path(name).absolute().with_suffix("")
    if not program.exists():
        subprocess.run(["gcc", "-O2", "-w", "-o", program, PROGRAMS / name], check=True)
    return str(program)


def joined(judge, solver):
    """Two programs on plain pipes, as existing judges run them."""
    with subprocess.Popen(judge, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        subprocess.run(solver, stdin=process.stdout, stdout=process.stdin, check=True)
    assert process.returncode in (0, 42)
