"""A program that is forked from a zygote behaves as one that is started afresh."""

import os
import subprocess
from pathlib import Path

import pytest

from asyncquery import Limits, Program, run, stress
from asyncquery._building import warming
from asyncquery._process.system import Launch
from support import ANSWER, GUESS, SEARCH, cli, in_turn, need, write

WITNESS = """
import atexit, builtins, os, random, sys, threading, time
facts = [__name__, sys.argv, sys.path[0], __file__, sorted(globals()), hasattr(builtins, "mark")]
facts += [sys.stdout.line_buffering, sys.stdout.write_through, "asyncquery" in sys.modules]
builtins.mark = True
log = open(__file__ + ".log", "a")
print(os.getppid(), file=open(__file__ + ".parents", "a"), flush=True)
print(random.random(), file=open(__file__ + ".random", "a"), flush=True)
threading.Thread(target=lambda: (time.sleep(0.01), print("thread", file=log))).start()
atexit.register(print, facts, file=log)
"""


ENDINGS = ["", "1 / 0", "raise KeyboardInterrupt"]
SUDDEN_ENDINGS = ["sys.exit('why')", "sys.exit(256)", "os._exit(4)", "os.abort()"]


@pytest.mark.parametrize(
    ("ending", "language"),
    [*in_turn(ENDINGS + SUDDEN_ENDINGS, ["python"]), *in_turn(ENDINGS, ["pypy"])],
)
async def test_a_warm_python_behaves_as_a_fresh_one(language, ending, monkeypatch):
    need(*["pypy3"] * (language == "pypy"))
    monkeypatch.setattr(warming, "_SLOW_PACE", 1)
    path = write("s.py", WITNESS, SEARCH, "print('!', low)\n", ending)

    async def outcomes(warm_start):
        reports = []
        program = Program(path, language=language, warm_start=warm_start)
        await stress(
            GUESS, program, cases=3, keep_going=True, shrink=False, on_report=reports.append
        )
        seen = Path("s.py.log").read_text()
        os.remove("s.py.log")
        parents = set(Path("s.py.parents").read_text().split())
        os.remove("s.py.parents")
        assert len(parents) == 1 + warm_start
        return seen, [(each.verdict, each.message, each.detail) for each in reports]

    assert await outcomes(True) == await outcomes(False)
    draws = Path("s.py.random").read_text().split()
    assert len(set(draws)) == len(draws) == 6


@pytest.mark.parametrize(("flag", "parents"), [([], 2), (["--no-warm-start"], 1)])
def test_warm_starts_can_be_turned_off(flag, parents):
    path = write("s.py", SEARCH, ANSWER, "print(os.getppid(), file=open(__file__ + '.log', 'a'))")
    cli("stress", GUESS, path, "--cases", 4, "--jobs", 1, *flag, status=0)
    assert len(set(Path("s.py.log").read_text().split())) == parents


async def test_a_script_that_can_see_its_hash_seed_gets_many(monkeypatch):
    monkeypatch.setattr(warming, "_SLOW_PACE", warming._SLOW_PACE // 4)  # so a quarter as many runs
    reports = []
    path = write("s.py", SEARCH, ANSWER, "print(hash('a'), file=sys.stderr)")
    await stress(GUESS, path, cases=38, on_report=reports.append)
    assert 17 <= len({report.detail for report in reports}) < 25


@pytest.mark.parametrize(
    ("line", "is_slow"),
    [
        ("import sys, heapq; [x for x in {1: 2}.items()]", False),
        ("{x for x in 'ab'}", True),
        ("list(set('ab'))", True),
        ("{'a': 1}.keys() - 'b'", True),
        ("id(print)", True),
        ("import neighbour", True),
    ],
)
def test_zygotes_are_replaced_often_unless_hashes_cannot_matter(line, is_slow):
    launch = Launch(["python", str(write("s.py", line))], None, {})
    assert (warming.python_zygote(launch).pace > 1) == is_slow


async def test_pypys_sets_hide_its_hash_seed_so_they_need_no_fresh_starts():
    need("pypy3")
    shown = "import sys; print(*set('abcdefgh') - {'c'}, {'x': 1, 'y': 2}.keys() ^ 'yzw', file=sys.stderr)"
    path = write("s.pypy", SEARCH, ANSWER, shown)
    assert len({(await run(GUESS, path)).detail for _ in range(3)}) == 1
    assert warming.python_zygote(Launch(["pypy3", str(path)], None, {})).pace < 1
    assert (
        warming.python_zygote(Launch(["pypy3", str(write(path, "hash('a')"))], None, {})).pace > 1
    )


# What it does wrong depends on the size, and it logs what it can see of its start.
NATIVE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
extern char **environ;
int getppid(void), getentropy(void *, size_t), fork, runs;
int read(void) { int number; scanf("%d", &number); return number; }
unsigned long seed;
__attribute__((constructor)) void draw(void) { getentropy(&seed, sizeof seed); }

int main(int count, char **words) {
    struct stat about;
    int open = 0, variables = 0, low = 1, high = read(), fault = high % 10;
    for (int descriptor = 0; descriptor < 200; descriptor++) open += !fstat(descriptor, &about);
    while (environ[variables]) variables++;
    FILE *log = fopen(getenv("WITNESS_LOG"), "a");
    fprintf(log, "%d %lu %d,%d,%d,%d\n", getppid(), seed, ++runs, count, open, variables);
    fclose(log);
    if (fault == 1) abort();
    if (fault == 2) return 3;
    if (fault == 3) *(volatile int *)0 = 1;
    if (fault == 4) read();
    if (fault == 5) for (;;) *(volatile char *)memset(malloc(1 << 20), 1, 1 << 20) = 2;
    while (low < high) {
        int middle = (low + high) / 2;
        printf("? %d\n", middle);
        fflush(stdout);
        if (read()) high = middle; else low = middle + 1;
    }
    fprintf(stderr, "found %d", low);
    printf("! %d\n", low + (fault == 6));
}
"""


def gcc(*words):
    need("gcc")
    subprocess.run(["gcc", "-O2", "-w", *map(str, words)], check=True)


async def witnessed(source, monkeypatch, warm_start=True, cases=80):
    """The outcomes of the cases, and the columns of the log. Warm starts begin at the 32nd."""
    reports, log = [], Path("log").absolute()
    monkeypatch.setenv("WITNESS_LOG", str(log))
    await stress(
        GUESS,
        Program(source, warm_start=warm_start),
        cases=cases,
        limits=Limits(memory=16, time=20),
        keep_going=True,
        shrink=False,
        on_report=reports.append,
    )
    parents, seeds, facts = zip(*map(str.split, log.read_text().splitlines()))
    log.unlink()
    outcomes = [(each.verdict, each.message, each.queries, each.detail) for each in reports]
    return outcomes, set(parents), seeds, facts


@pytest.mark.parametrize("given", ["source", "executable"])
async def test_a_warm_native_program_behaves_as_a_fresh_one(given, monkeypatch):
    path = write("s.c", NATIVE)
    gcc("-o", "s", path)
    source = path if given == "source" else path.with_suffix("")
    outcomes, parents, seeds, facts = await witnessed(source, monkeypatch)
    fresh, fresh_parents, _, fresh_facts = await witnessed(source, monkeypatch, warm_start=False)
    assert [pair for pair in zip(outcomes, fresh, strict=True) if pair[0] != pair[1]] == []
    assert facts == fresh_facts
    assert {verdict for verdict, *_ in outcomes[32:]} == {"AC", "WA", "RTE", "ILE", "MLE"}
    assert len(parents) > 10 > len(fresh_parents) == 1
    assert len(set(seeds)) == len(seeds)


async def test_forks_can_seed_from_the_address_of_a_new_object():
    need("g++")
    source = (
        '#include <cstdio>\nchar *seed = new char;\nint main() { fprintf(stderr, "%p", seed); }'
    )
    reports = []
    options = {"cases": 140, "keep_going": True, "shrink": False, "on_report": reports.append}
    await stress(GUESS, write("s.cpp", source), **options)
    assert len({report.detail for report in reports[100:]}) > 30


async def test_a_program_with_a_library_of_its_own_starts_afresh(monkeypatch):
    gcc("-shared", "-fPIC", "-o", "own.so", write("own.c", "int own;"))
    gcc("-o", "s", write("s.c", NATIVE), "-Wl,--no-as-needed", Path("own.so").absolute())
    _, parents, _, _ = await witnessed("s", monkeypatch, cases=40)
    assert len(parents) == 1


async def test_an_executable_runs_where_no_zygote_can_be_built(monkeypatch):
    gcc("-o", "s", write("s.c", NATIVE))
    write("bin/gcc", "#!/bin/sh\nexit 1").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    monkeypatch.setenv("ASYNCQUERY_CACHE", "cache")
    outcomes, parents, _, _ = await witnessed("s", monkeypatch, cases=40)
    assert (len(outcomes), len(parents)) == (40, 1)


async def test_a_fork_of_a_built_source_finds_the_same_leftovers_on_its_stack():
    need("gcc")
    source = """
        #include <stdio.h>
        int main(void) {
            volatile long unset[2000];
            static char seen[2001];
            for (int place = 0; place < 2000; place++) seen[place] = "01"[unset[place] != 0];
            fputs(seen, stderr);
        }
        """
    reports = []
    options = {"cases": 40, "keep_going": True, "shrink": False, "on_report": reports.append}
    await stress(GUESS, write("s.c", source), **options)
    assert len({report.detail for report in reports}) == 1
    assert set(reports[-1].detail) == {"0", "1"}
