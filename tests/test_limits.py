"""A program's limits hold over all of its processes, however it is started."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from asyncquery import Limits, Program, run, stress
from asyncquery._building import warming
from asyncquery._process import linux
from asyncquery._process.children import CpuCounter
from asyncquery._process.host import Host, current_system
from asyncquery._process.system import Launch
from support import (
    ANSWER,
    GUESS,
    SEARCH,
    is_alive,
    need,
    record,
    started,
    wait_until,
    write,
)

PLAY = r"""
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
static void play(void) {
    int low = 1, high, yes;
    scanf("%d", &high);
    while (low < high) {
        int middle = (low + high) / 2;
        printf("? %d\n", middle), fflush(stdout), scanf("%d", &yes);
        if (yes) high = middle; else low = middle + 1;
    }
    printf("! %d\n", low), fflush(stdout);
}
static void touch(int mib) {
    volatile char *block = malloc(mib << 20);
    for (int place = 0; place < mib << 20; place += 4096) block[place] = 1;
}
static int ends[2];
static void outlast_children(void) { char byte; close(ends[1]); read(ends[0], &byte, 1); }
"""
PLACES = pytest.mark.parametrize("sandbox", [False, True], ids=["free", "sandboxed"])


def c(body, sandbox=False, **options):
    need("gcc", *["bwrap"] * sandbox)
    path = write("s.c", PLAY, f"int main(void) {{ pipe(ends); {body} }}")
    return Program(path, sandbox=sandbox, **options)


async def verdicts(program, cases, limits=None):
    reports = []
    options = {"keep_going": True, "shrink": False, "on_report": reports.append}
    await stress(GUESS, program, cases=cases, limits=limits, **options)
    return {report.verdict for report in reports}


def cases_for(options):
    """A native program starts warm from its 32nd case on, unless an option forbids that."""
    return 8 if options else 40


@pytest.mark.parametrize("options", [{}, {"warm_start": False}, {"sandbox": True}], ids=str)
async def test_a_peak_just_before_exit_is_seen_from_a_large_host(options):
    ballast = b"x" * (100 << 20)
    assert await verdicts(
        c("play(); touch(17);", **options), cases_for(options), Limits(memory=16)
    ) == {"MLE"}
    del ballast


@PLACES
async def test_a_parents_memory_is_not_charged(sandbox):
    assert (await run(GUESS, c("play();", sandbox), limits=Limits(memory=3))).accepted


@PLACES
@pytest.mark.parametrize(
    "body",
    [
        "if (!fork()) { if (!fork()) WORK; _exit(0); }",
        "if (!fork()) { WORK; _exit(0); }",
        "signal(SIGCHLD, SIG_IGN); if (!fork()) { WORK; _exit(0); }",
    ],
    ids=["orphaned", "unwaited", "ignored"],
)
async def test_the_time_of_every_child_is_charged(body, sandbox):
    # No one child is over the limit.
    each = f"pipe(ends); {body} outlast_children();".replace("WORK", "while (clock() < 60000)")
    program = c(f"for (int turn = 0; turn < 6; turn++) {{ {each} }} play();", sandbox)
    assert (await run(GUESS, program, limits=Limits(time=0.16, wall=100))).verdict == "TLE"


@PLACES
async def test_brief_children_of_a_process_that_ignores_them_are_charged(sandbox):
    with closing(CpuCounter(os.getpid(), 0)) as counter:
        if not counter.is_counting:
            pytest.skip("needs perf events")
    each = "pipe(ends); if (!fork()) { while (clock() < 2000); _exit(0); } outlast_children();"
    body = f"for (int turn = 0; turn < 200; turn++) {{ {each} close(ends[0]); }}"
    program = c(f"signal(SIGCHLD, SIG_IGN); {body} play();", sandbox)
    assert (await run(GUESS, program, limits=Limits(time=0.25, wall=100))).verdict == "TLE"


async def test_blocking_work_is_finished_even_if_its_task_is_cancelled():
    begun, done = threading.Event(), []
    task = asyncio.create_task(
        Host().off_loop(lambda: (begun.set(), time.sleep(0.05), done.append(1)), must_finish=True)
    )
    await asyncio.to_thread(begun.wait)
    task.cancel()
    await asyncio.wait([task])
    assert done == [1]


@pytest.mark.parametrize("ending", ["_exit(0)", "close(ends[1]), pause()"])
@pytest.mark.parametrize("options", [{}, {"sandbox": True}], ids=str)
async def test_the_peak_of_an_orphan_is_charged(options, ending):
    body = f"if (!fork()) {{ if (!fork()) touch(17), {ending}; _exit(0); }} outlast_children();"
    assert await verdicts(
        c(f"play(); {body}", **options), cases_for(options), Limits(memory=16)
    ) == {"MLE"}


ESCAPING = """
import os, subprocess
for _ in range(3):
    child = subprocess.Popen(["/bin/sleep", "100"], env={}, start_new_session=True)
    print(child.pid, file=open(__file__ + ".log", "a"))
"""


def escaped():
    return list(map(int, Path("s.py.log").read_text().split()))


@pytest.mark.parametrize("cases", [1, 4], ids=["fresh", "warm"])
async def test_no_child_outlives_its_run(cases, monkeypatch):
    monkeypatch.setattr(warming, "_SLOW_PACE", 1)

    def check(report):
        assert report.accepted
        assert not any(map(is_alive, escaped()[:3]))

    await stress(GUESS, write("s.py", ESCAPING, SEARCH, ANSWER), cases=cases, on_report=check)
    assert len(escaped()) == 3 * cases
    assert not any(map(is_alive, escaped()))


def test_no_child_outlives_our_being_killed():
    path = write("s.py", ESCAPING, "import time; time.sleep(100)")
    with started("run", GUESS, path, "--wall-limit", 100) as process:
        wait_until(lambda: os.path.exists("s.py.log") and len(escaped()) == 3)
        family = [each.pid for each in psutil.Process(process.pid).children(recursive=True)]
    assert set(escaped()) < set(family)
    wait_until(lambda: not any(map(is_alive, family)))


async def test_a_program_that_kills_its_parent_costs_only_its_own_case():
    path = write("s.py", SEARCH, "high % 2 or os.kill(os.getppid(), 9) or time.sleep(50)\n", ANSWER)
    assert await verdicts(Program(path), 8) == {"AC", "RTE"}


@pytest.mark.parametrize(
    ("files", "each", "verdict"), [(1, 3000, "OLE"), (30, 100, "OLE"), (10, 100, "AC")]
)
@pytest.mark.parametrize("place", ["'.'", "tempfile.gettempdir()"])
@pytest.mark.parametrize("route", ["linux", "portable", "sandbox"])
async def test_files_count_as_output(route, place, files, each, verdict, monkeypatch):
    need(*["bwrap"] * (route == "sandbox"))
    monkeypatch.setenv("ASYNCQUERY_PORTABLE", "1" * (route == "portable"))
    fill = f"for name in range({files}): open(f'{{place}}/{{name}}', 'w').write('x' * {each}_000)"
    path = write("s.py", SEARCH, ANSWER, f"import tempfile\nplace = {place}\n", fill)
    program = Program(path, flags=["-S"], sandbox=route == "sandbox")
    assert (await run(GUESS, program, limits=Limits(output=1))).verdict == verdict


async def test_a_file_cannot_grow_past_the_limit():
    log = Path("log").absolute()
    body = f'FILE *log = fopen("{log}", "w"); for (int n = 0; n < 9 << 20; n++) putc(0, log);'
    assert (await run(GUESS, c(body), limits=Limits(output=1))).verdict == "OLE"
    assert log.stat().st_size <= (1 << 20) + 1


def test_the_calling_shells_descriptors_are_closed(system):
    path = write("s.py", "import os; exit(str(sorted(os.listdir('/proc/self/fd'))))")
    with open(path) as file:
        report = record("run", GUESS, path, pass_fds=[file.fileno()])
    assert report["detail"] == "['0', '1', '2', '3']"  # the last is the listing's own


def test_a_python_without_pidfds_gets_the_linux_route():
    script = "import os, asyncquery._process.host as s; vars(os).pop('pidfd_open', 0); print(s.current_system().can_fork)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"


def test_only_a_fallback_to_the_portable_route_has_a_warning(monkeypatch):
    assert current_system().warning == ""
    monkeypatch.setattr(linux, "missing_feature", lambda: "there is no /proc")
    assert current_system().warning.startswith("there is no /proc, so")
    monkeypatch.setenv("ASYNCQUERY_PORTABLE", "1")
    assert current_system().warning == ""


def test_waiting_for_a_core_is_told_from_sleeping(system):
    route, core = current_system(), {min(os.sched_getaffinity(0))}
    scripts = ["while :; do :; done"] * 3 + ["exec sleep 100"]
    children = [route.start(Launch(["sh", "-c", x], None, dict(os.environb))) for x in scripts]
    try:
        for child in children:
            os.sched_setaffinity(child.pid, core)
        wait_until(lambda: max(child.usage().cpu for child in children) > 0.1)
        busy, asleep = children[0].usage(), children[-1].usage()
        assert busy.starved > busy.cpu > asleep.starved
    finally:
        statuses = {child.reap()[0] for child in children}
        for child in children:
            for descriptor in (child.stdin, child.stdout, child.stderr, child.exit):
                child.close(descriptor)
        route.close()
    assert statuses == {-signal.SIGKILL}


async def test_the_sandbox_limits_the_number_of_processes():
    body = "for (int n = 0; n < 700; n++) { int pid = fork(); if (pid < 0) return 1; if (!pid) pause(); }"
    report = await run(GUESS, c(f"{body} sleep(100);", True), limits=Limits(wall=100, time=100))
    assert report.verdict == "RTE"
