"""Other tools on the same problem and solver. PEERS_BIN is the folder that holds their commands."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from campaigns import per_case
from measuring import PROGRAMS, Row, by_turns, cli, one_core, seconds, shown

SCRIPT, VALIDATOR = PROGRAMS / "colours.py", PROGRAMS / "colours_validator.py"
TESTS = 40
FUZZ_SECONDS = 6
GENERATOR = """\
import random, sys
rng = random.Random(sys.argv[1])
size = rng.randint(1, 18)
print(size)
print(*rng.choices(range(1, rng.randint(1, size) + 1), k=size))
"""
FORMS = {
    "bt": ("problem_format_version: 2025-09\ntype: interactive\n", "output_validator"),
    "verifyproblem": ("validation: custom interactive\n", "output_validators/judge"),
}


def tool(*words, **options):
    path = os.pathsep.join([os.environ["PEERS_BIN"], os.environ["PATH"]])
    argv = [shutil.which(words[0], path=path), *map(str, words[1:])]
    # The peers get this Python, and not PyPy, which starts more slowly.
    Path("bin").mkdir(exist_ok=True)
    for name in ("python3", "pypy3"):
        if not Path("bin", name).exists():
            Path("bin", name).symlink_to(sys.executable)
    environment = {**os.environ, "PATH": os.pathsep.join([os.path.abspath("bin"), path])}
    done = subprocess.run(
        argv, capture_output=True, text=True, env=environment, timeout=60, **options
    )
    return done.stdout + done.stderr


def package(name, form, solver=SCRIPT, tests=TESTS, verdict="accepted"):
    settings, validator = FORMS[form]
    files = {
        "problem.yaml": f"{settings}name: colours\nuuid: 0b0e4ad6-7d0e-4d0c-9d8b-3f8a8f0a1c11\n",
        ".timelimit" if form != "bt" else "statement/problem.en.tex": "2",
        f"{validator}/validator.py": VALIDATOR.read_text(),
        f"submissions/{verdict}/solver.py": solver.read_text(),
        "input_validators/any.py": "raise SystemExit(42)",
        "generators/random_case.py": GENERATOR,
    }
    if form == "bt":
        files["problem.yaml"] += "limits: {time_limit: 2.0}\n"
    for number in range(tests):
        case = subprocess.check_output([sys.executable, "-c", GENERATOR, str(number)], text=True)
        files.update({f"data/secret/{number:02}.in": case, f"data/secret/{number:02}.ans": ""})
    for path, text in files.items():
        Path(name, path).parent.mkdir(parents=True, exist_ok=True)
        Path(name, path).write_text(text)
    return name


def fuzzing():
    folder = package("fuzzed", "bt", tests=0)
    rules = "data:\n  secret:\n    data:\n      - '': random_case.py {seed}\n"
    Path(folder, "generators/generators.yaml").write_text(
        f"solution: /submissions/accepted/solver.py\n{rules}"
    )

    def theirs():
        output = tool("bt", "fuzz", "--time", FUZZ_SECONDS, "--jobs", 1, "--no-bar", cwd=folder)
        numbers = re.findall(r"^Fuzz: (\d+):", output, re.MULTILINE)
        assert numbers, output
        return FUZZ_SECONDS / max(map(int, numbers))

    def pinned(solver, cases):
        with one_core():  # bt is not pinned, as it never starts on a single core
            return per_case(solver, cases)()

    measures = theirs, lambda: pinned("colour-scheme", 20_000), lambda: pinned(SCRIPT, 500)
    bt, coroutine, script = by_turns(*measures, rounds=3)
    baseline = f"`bt fuzz`: {shown(bt)}"
    yield Row(
        "A tiny case, coroutine solver, one core (speed-up)",
        shown(coroutine),
        baseline,
        bt / coroutine,
        ">= 300",
    )
    yield Row(
        "The same, with the script that `bt` runs (speed-up)", shown(script), baseline, bt / script
    )


def verifying():
    current, legacy = package("current", "bt"), package("legacy", "verifyproblem")

    def checked(output, mark):
        assert mark in output, output

    def ours():
        cli("verify", current, "--jobs", 1)

    commands = {
        "bt run": lambda: checked(
            tool("bt", "run", "--no-bar", "--no-generate", "--jobs", 1, cwd=current), " AC "
        ),
        "verifyproblem": lambda: checked(
            tool("verifyproblem", legacy, "-p", "submissions", "-t", 2), "OK: AC"
        ),
    }
    for name, command in commands.items():
        us, them = by_turns(lambda: seconds(ours), lambda c=command: seconds(c), rounds=3)
        yield Row(
            f"`verify`, {TESTS} tiny tests (speed-up)",
            shown(us),
            f"`{name}`: {shown(them)}",
            them / us,
        )


def one_run():
    Path("case").write_text("5\n1 2 1 3 2\n")
    solver, judge = f"{sys.executable} {SCRIPT}", f"{sys.executable} {VALIDATOR} case"
    # Called from Python, since the oj command first looks for updates on the network.
    call = (
        "from onlinejudge_command import main as m; import logging; logging.basicConfig(level=20)"
    )
    call += "; p = m.get_parser(); m.run_program(p.parse_args(), p)"

    def theirs():
        assert "AC" in tool("python", "-c", call, "t/r", "-c", solver, judge)

    def ours():
        cli("run", "--interactor", VALIDATOR, "--convention", "oj", "--case", "case", SCRIPT)

    us, them = by_turns(lambda: seconds(ours), lambda: seconds(theirs))
    yield Row("`run`, one tiny case (speed-up)", shown(us), f"`oj t/r`: {shown(them)}", them / us)


def missing_flush():
    text = SCRIPT.read_text().replace(", flush=True", "").replace("input()", "sys.stdin.readline()")
    Path("forgetful.py").write_text(text.replace("size =", "import sys\nsize =", 1))
    folder = package("stalled", "bt", Path("forgetful.py"), 1, "time_limit_exceeded")
    us = seconds(lambda: cli("verify", folder))
    them = seconds(lambda: tool("bt", "run", "--no-bar", "--no-generate", cwd=folder))
    yield Row(
        "A forgotten flush, whole command (speed-up)",
        shown(us),
        f"`bt run`: {shown(them)}",
        them / us,
    )
    wall = cli("run", "colour-scheme", "forgetful.py", expect=1)["timing"]["wall"]
    yield Row(
        "A forgotten flush, from the script's start to ILE",
        shown(wall),
        "100 ms",
        wall / 0.1,
        "<= 1",
    )
