"""Where a dialogue runs, told by the affinity that each side sees. Nothing here is timed."""

import asyncio
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from asyncquery import Limits, Message, Program, problem, run
from asyncquery._process import placement, reaper
from support import PATIENCE, cli, need, record, slow_if, write

CORES = os.sched_getaffinity(0)
LIMITS = Limits(time=PATIENCE, wall=PATIENCE, judge_time=PATIENCE, output=10_000)
FLAGS = "--time-limit", PATIENCE, "--output-limit", 10_000
SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")
pytestmark = pytest.mark.skipif(
    len(CORES) < 2 or (SCOPE.exists() and int(SCOPE.read_text()) > 1),
    reason="needs two cores, and the right to trace a child",
)

# `check` fails the solver unless the calling thread has every core.
SOLVER = rf"""
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
int cores(void) {{ cpu_set_t set; sched_getaffinity(0, sizeof set, &set); return CPU_COUNT(&set); }}
void *check(void *unused) {{ if (cores() != {len(CORES)}) abort(); return 0; }}
void ask(void) {{ int reply; printf("? %d\n", sched_getcpu()); fflush(stdout); if (scanf("%d", &reply) != 1) exit(3); }}
void until_held(void) {{ while (cores() > 1) ask(); }}
void in_thread(void *(*work)(void *)) {{ pthread_t thread; pthread_create(&thread, 0, work, 0); pthread_join(thread, 0); }}
void await_child(void) {{ int status; wait(&status); if (status) abort(); }}
"""
PROBLEM = """
from asyncquery import Message, problem

@problem(lambda rng, size: size)
async def judge(wire, case):
    await wire.answer(Message("?", int, reply=int), abs)
    await wire.read(Message("!"))
"""
ANSWERING = """
def answer(queries, replies):
    while queries.readline().startswith("?"):
        print(0, file=replies, flush=True)
"""


@pytest.fixture(autouse=True)
def own_claims(monkeypatch):
    """Other tests may be using every core."""
    need("gcc")
    monkeypatch.setattr(placement, "_CLAIM_NAME", f"\0asyncquery-test-{os.getpid()}-{{}}")


def solver(body, functions="", **options):
    main = f'int main(int argc, char **argv) {{ check(0); {body} puts("!"); }}'
    return Program(write("s.c", SOLVER, functions, main), **options)


LATE = {
    "thread": "in_thread(check); check(0);",
    "fork": "if (!fork()) { check(0); _exit(0); } await_child(); check(0);",
    "spawn": 'int pid; posix_spawn(&pid, argv[0], 0, 0, (char *[]){"s", "x", 0}, 0); await_child();',
}


@pytest.mark.parametrize("start", LATE)
async def test_whatever_a_held_solver_starts_has_every_core_from_its_first_step(start):
    body = f"if (argc > 1) return 0; for (int n = 0; n < 3; n++) {{ until_held(); {LATE[start]} }}"
    report = await run(write("p.py", PROBLEM), solver(body), limits=LIMITS)
    assert report.verdict == "AC", report.message


async def test_a_program_that_replaces_a_held_solver_has_every_core():
    program = solver('if (argc == 1) { until_held(); execl(argv[0], "s", "x", NULL); }')
    report = await run(write("p.py", PROBLEM), program, limits=LIMITS)
    assert report.verdict == "AC", report.message


def test_a_program_is_not_held_before_it_has_written_since_a_sanitizer_may_be_loading():
    holder, core = reaper.Holder(), min(CORES)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as cat:
        try:
            holder.hold(cat.pid, core)
            assert os.sched_getaffinity(cat.pid) == CORES
            for _ in range(2):  # the first write has been counted once the second is seen
                cat.stdin.write(b"x"), cat.stdout.read(1)
            holder.hold(cat.pid, core)
            assert os.sched_getaffinity(cat.pid) == {core}
        finally:
            holder.free()


def judge_flags(kind):
    write("case", "1")
    if kind == "python":
        return [write("p.py", PROBLEM)]
    main = {
        "icpc": "answer(sys.stdin, sys.stdout); sys.exit(42)",
        "cms": "answer(open(sys.argv[1]), open(sys.argv[2], 'w')); print(1)",
        "tool": "p = subprocess.Popen(sys.argv[1:], stdin=-1, stdout=-1, text=True); answer(p.stdout, p.stdin)",
    }[kind]
    path = write("j.py", "import subprocess, sys\n", ANSWERING, main)
    if kind == "tool":
        return ["--tool", f"{sys.executable} {path}"]
    return ["--interactor", path, "--convention", kind, "--case", "case"]


@pytest.mark.parametrize("kind", ["python", "icpc", "cms", "tool"])
def test_the_command_holds_a_dialogue_with_each_kind_of_judge(kind):
    program = solver("until_held(); in_thread(check);")
    assert record("run", *judge_flags(kind), program.source, *FLAGS)["verdict"] == "AC"


def test_programs_that_are_joined_directly_are_held_too():
    write("p/problem.yaml", "validation: custom interactive\n")
    write("p/data/secret/1.in", "1"), write("p/data/secret/1.ans", "1")
    write(
        "p/output_validators/j.py",
        "import sys\n",
        ANSWERING,
        "answer(sys.stdin, sys.stdout); sys.exit(42)",
    )
    write(
        "p/submissions/accepted/s.c", solver("until_held(); in_thread(check);").source.read_text()
    )
    assert record("verify", "p", "--jobs", 1, *FLAGS)["verdict"] == "AC"


async def test_a_sandboxed_solver_is_held_and_freed():
    need("bwrap")
    program = solver("until_held(); in_thread(check);", sandbox=True)
    assert (await run(write("p.py", PROBLEM), program, limits=LIMITS)).verdict == "AC"


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_case_of_a_campaign_starts_with_every_core_and_so_do_its_threads(jobs):
    program = solver("for (int n = 0; n < 9; n++) ask(); in_thread(check);")
    cli("stress", write("p.py", PROBLEM), program.source, "--cases", 80, "--jobs", jobs, status=0)


def test_each_warm_start_of_a_script_has_every_core():
    script = f"import os\nassert len(os.sched_getaffinity(0)) == {len(CORES)}\nprint('!')"
    cli(
        "stress",
        write("p.py", PROBLEM),
        write("s.py", script),
        "--cases",
        20,
        "--jobs",
        1,
        status=0,
    )


async def test_a_solver_that_stops_talking_to_think_is_freed():
    program = solver("until_held(); while (cores() == 1);")
    assert (await run(write("p.py", PROBLEM), program, limits=LIMITS)).verdict == "AC"


async def test_a_solver_is_freed_when_a_thread_that_was_idle_goes_to_work():
    functions = "int wake[2]; void *work(void *unused) { read(wake[0], &unused, 1); for (;;); }\n"
    body = "pipe(wake); pthread_t thread; pthread_create(&thread, 0, work, 0); until_held();"
    program = solver(f'{body} write(wake[1], "", 1); while (cores() == 1) ask();', functions)
    assert (await run(write("p.py", PROBLEM), program, limits=LIMITS)).verdict == "AC"


async def test_a_held_solver_gets_its_signals_and_its_crash_is_seen():
    functions = "volatile int caught; void note(int number) { caught = 1; }\n"
    body = "signal(SIGUSR1, note); until_held(); raise(SIGUSR1); if (!caught) return 1;"
    program = solver(f"{body} until_held(); raise(SIGSEGV);", functions)
    assert "SIGSEGV" in (await run(write("p.py", PROBLEM), program, limits=LIMITS)).message


async def test_the_leak_checker_still_works_after_a_long_dialogue():
    program = solver("for (int n = 0; n < 99; n++) ask();", flags=["-fsanitize=address"])
    report = await run(write("p.py", PROBLEM), program, limits=LIMITS)
    assert report.verdict == "AC", report.detail


RUNTIMES = {
    "javac": (
        "S.java",
        """
        import java.nio.file.*;
        public class S { public static void main(String[] words) throws Exception {
            var in = new java.util.Scanner(System.in);
            while (!Files.readString(Path.of("/proc/thread-self/status")).matches("(?s).*Cpus_allowed_list:.\\\\d+\\n.*"))
                for (int n = 0; n < 200; n++) { System.out.println("? 1"); in.nextLine(); }
            System.out.println("!");
        } }
        """,
    ),
    "go": (
        "s.go",
        """
        package main
        import ("fmt"; "os"; "regexp")
        func main() {
            held, reply := regexp.MustCompile(`Cpus_allowed_list:.\\d+\\n`), 0
            for status := []byte{}; !held.Match(status); status, _ = os.ReadFile("/proc/thread-self/status") {
                for n := 0; n < 200; n++ { fmt.Println("? 1"); fmt.Scan(&reply) }
            }
            fmt.Println("!")
        }
        """,
    ),
}


@pytest.mark.parametrize("tool", slow_if(["javac"], RUNTIMES))
async def test_a_runtimes_idle_threads_do_not_count(tool):
    need(tool)
    report = await run(write("p.py", PROBLEM), write(*RUNTIMES[tool]), limits=LIMITS)
    assert report.verdict == "AC", report.detail


async def test_the_caller_its_tasks_and_its_judge_keep_their_cores():
    seen = set()

    def look(*query):
        seen.add(frozenset(os.sched_getaffinity(0)))
        return 0

    @problem(lambda rng, size: size)
    async def judge(wire, case):
        await wire.answer(Message("?", int, reply=int), look)
        await wire.read(Message("!"))

    async def bystander():
        while True:
            look()
            await asyncio.sleep(0)

    task = asyncio.create_task(bystander())
    report = await run(
        judge, solver("until_held(); for (int n = 0; n < 999; n++) ask();"), limits=LIMITS
    )
    task.cancel()
    look()
    assert (report.verdict, seen) == ("AC", {frozenset(CORES)})


def test_ctrl_c_during_the_move_to_our_core_leaves_the_caller_its_cores(monkeypatch):
    move = os.sched_setaffinity

    def move_and_interrupt(thread, cores):
        move(thread, cores)
        if len(cores) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "sched_setaffinity", move_and_interrupt)
    claim = placement.Claim.join()
    try:
        with pytest.raises(KeyboardInterrupt), placement.OnOurCore():
            pass
        assert os.sched_getaffinity(0) == CORES
    finally:
        claim.leave(), move(0, CORES)


def test_two_dialogues_never_claim_one_core_and_a_claim_ends_with_its_user():
    claims, all_have_tried = [], threading.Barrier(len(CORES) + 1)

    def claim():
        claims.append(placement.Claim.join())
        all_have_tried.wait()

    threads = [threading.Thread(target=claim) for _ in range(len(CORES) + 1)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert sorted(each.core for each in claims if each) == sorted(CORES)
    [each.leave() for each in claims if each]
    again = placement.Claim.join()
    assert again.core in CORES
    again.leave()


def test_a_users_own_taskset_is_respected():
    need("taskset")
    core, program = max(CORES), Path("program").absolute()
    body = f"for (int n = 0; n < 999; n++) {{ ask(); if (cores() != 1 || sched_getcpu() != {core}) return 1; }}"
    source = write("s.c", SOLVER, f'int main() {{ {body} puts("!"); }}')
    subprocess.run(["gcc", "-w", "-o", program, source], check=True)
    cli("run", write("p.py", PROBLEM), "--", "taskset", "-c", core, program, status=0)
    words = sys.executable, "-m", "asyncquery", "run", "p.py", program
    subprocess.run(["taskset", "-c", str(core), *words], check=True)
