"""`verify` on packages with the traits of real contests, beside other tools and plain pipes.

Each has every test in three groups, and is scored except where BAPCtools, which has no scores, must
read it. PEERS_BIN is the folder of the other tools' commands; without it, their rows are left out.
"""

import os
import shutil
import sys
from pathlib import Path
from tempfile import mkdtemp

from measuring import PROGRAMS, Row, by_turns, cli, compiled, joined, seconds, shown
from peers import tool

GROUPS = (20, 30, 50)
JOBS = 2
ASKER = (PROGRAMS / "asker.c").read_text()
SETTINGS = {
    "legacy": "type: scoring\nvalidation: custom interactive\n",
    "2025-09": "problem_format_version: 2025-09\ntype: interactive\n",
}


def package(name, form, queries, submissions):
    """Write a package that has a distinct test for each number of queries, and no time limit."""
    is_legacy = form == "legacy"
    files = {
        "problem.yaml": f"{SETTINGS[form]}name: gaps\nuuid: 5d1f6c1e-2b7a-4c55-8e0d-6a3b9f4e7c21\n",
        f"{'problem_' * is_legacy}statement/problem.en.tex": "\\problemname{gaps}\n",
        f"output_validator{'s/judge' * is_legacy}/judge.c": (PROGRAMS / "judge.c").read_text(),
        "input_validators/any.c": "int main(void) { return 42; }\n",
        **{f"submissions/{path}": text for path, text in submissions.items()},
    }
    if is_legacy:
        files["data/testdata.yaml"] = "on_reject: continue\nrange: 0 100\n"
    for points in GROUPS:
        folder = f"data/secret/group{points}"
        if is_legacy:
            scoring = f"accept_score: {points}\nrange: 0 {points}\ngrader_flags: min\n"
            files[f"{folder}/testdata.yaml"] = f"on_reject: break\n{scoring}"
        else:
            files[f"{folder}/test_group.yaml"] = "args: []\n"
    for path, text in files.items():
        Path(name, path).parent.mkdir(parents=True, exist_ok=True)
        Path(name, path).write_text(text)
    first, *others = (Path(name, f"data/secret/group{points}") for points in GROUPS)
    for number, count in enumerate(queries):
        for file, text in ((f"{number:03}.in", f"{count}\n"), (f"{number:03}.ans", "")):
            (first / file).write_text(text)
            for group in others:
                (group / file).symlink_to(Path("..", first.name, file))
    return name


def cold(name):
    """Time `verify` with nothing in its cache."""
    usual = os.environ["ASYNCQUERY_CACHE"]
    os.environ["ASYNCQUERY_CACHE"] = os.path.abspath("cold-cache")
    try:
        return seconds(lambda: cli("verify", name, "--jobs", JOBS))
    finally:
        os.environ["ASYNCQUERY_CACHE"] = usual
        shutil.rmtree("cold-cache", ignore_errors=True)


def beside_peers(work, name, queries, submissions, rounds):
    if "PEERS_BIN" not in os.environ:
        print(f"{work}: the other tools are skipped, as PEERS_BIN is not set", file=sys.stderr)
        return
    legacy = package(f"{name}legacy", "legacy", queries, submissions)
    current = package(f"{name}current", "2025-09", queries, submissions)

    def problemtools():
        output = tool("verifyproblem", legacy, "-p", "submissions", "-j", JOBS)
        assert output.count(" OK: ") == len(submissions), output

    def bapctools():
        # It keeps its builds by the package's path, so a fresh copy gives it a cold cache too.
        copy = shutil.copytree(current, Path(mkdtemp(dir="."), current), symlinks=True)
        output = tool("bt", "run", "--no-bar", "--no-generate", "--jobs", JOBS, cwd=copy)
        assert " AC " in output, output

    for title, folder, peer in (
        ("verifyproblem", legacy, problemtools),
        ("bt run", current, bapctools),
    ):
        us, them = by_turns(lambda x=folder: cold(x), lambda x=peer: seconds(x), rounds=rounds)
        row = f"`verify`, cold cache, {work} (speed-up)"
        yield Row(row, shown(us), f"`{title}`: {shown(them)}", them / us)


def long_dialogues(rounds=3):
    queries, submissions = range(40_000, 40_008), {"accepted/asker.c": ASKER}
    folder = package("long", "legacy", queries, submissions)
    judge, solver = compiled("judge.c"), compiled("asker.c")

    def direct():
        for case in Path(folder, f"data/secret/group{GROUPS[0]}").glob("*.in"):
            joined([judge, case], [solver])

    def ours():
        assert cli("verify", folder, "--jobs", 1)["score"] == sum(GROUPS)

    ours()  # the baseline's programs are built already, too
    us, pipes = by_turns(lambda: seconds(ours), lambda: seconds(direct), rounds=rounds)
    work = "`verify --jobs 1`, long dialogues, each test in three groups"
    baseline = f"a direct pipe on each distinct test: {shown(pipes)}"
    yield Row(work, shown(us), baseline, us / pipes, "<= 1")
    yield from beside_peers("long dialogues", "long", queries, submissions, rounds)


def many_submissions(rounds=3):
    submissions = {f"accepted/a{n}.c": f"{ASKER}int variant = {n};\n" for n in range(8)}
    for n in range(8):
        wrong = ASKER.replace('puts("!")', f'puts(count > {100 + 4 * n} ? "no" : "!")')
        submissions[f"wrong_answer/w{n}.c"] = wrong
    yield from beside_peers("16 submissions", "many", range(100, 140), submissions, rounds)
