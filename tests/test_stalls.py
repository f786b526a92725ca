"""When solver and judge both wait, the advice is true; and a solver with a timer is not idle."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from asyncquery import Case, Limits, run
from support import GUESS, in_turn, need, record, slow_if, wait_until, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="stalls are seen through /proc")

HELD, AHEAD, EXTRA, EITHER = "unflushed", "seems to read ahead", "of its own seems", "either it"
FRAMES = {
    "c": (
        "gcc",
        "#include <poll.h>\n#include <signal.h>\n#include <stdio.h>\n#include <time.h>\n"
        "#include <unistd.h>\n#include <sys/epoll.h>\n#include <sys/time.h>\n"
        '#include <sys/timerfd.h>\nvoid wake(int s) { write(1, "! 1\\n", 4); _exit(0); }\n'
        'int main() { int n, k; scanf("%d", &n); BODY }',
    ),
    "cpp": (
        "g++",
        "#include <iostream>\nusing namespace std;\n"
        "int main() { ios::sync_with_stdio(false); int n, k; cin >> n; BODY }",
    ),
    "py": (sys.executable, "import os, sys\nBODY"),
    "pypy": ("pypy3", "import os, sys\nBODY"),
    "java": (
        "javac",
        "import java.io.*; public class Main { public static void main(String[] words) "
        "throws Exception { var in = new java.util.Scanner(System.in); "
        "var out = new PrintWriter(System.out); BODY } }",
    ),
    "rs": (
        "rustc",
        "use std::io::*; fn main() { let mut s = String::new(); "
        "let mut out = BufWriter::new(stdout()); BODY }",
    ),
    "go": (
        "go",
        'package main\nimport ("bufio"; "fmt"; "io"; "os"; "time")\n'
        "var _, _ = io.EOF, time.Now\n"
        "func main() { n := 0; out := bufio.NewWriter(os.Stdout); defer out.Flush(); BODY }",
    ),
    "js": ("node", "const fs = require('fs'); BODY"),
    "sh": ("bash", "BODY"),
}
ASK = 'printf("? %d\\n", n / 2);'
READ = 'scanf("%d", &k);'
FLUSH = "fflush(stdout);"
LINES = "require('readline').createInterface({input: process.stdin})"
PYTHON_STALLS = [
    (HELD, "print('?', int(input()) // 2); sys.stdin.readline()"),
    (EXTRA, "input(); input(); sys.stdout.write('? 500\\n')"),
    (EXTRA, "sys.stdin.readlines(); print('? 500')"),
    (EITHER, "try:\n while True: input()\nexcept: print('? 500')"),
]
STALLS = [
    ("c", HELD, ASK + READ),
    ("c", HELD, f"for (;; n++) {{ {ASK} {READ} }}"),
    ("c", HELD, f"{ASK} {READ} {ASK} {FLUSH} {READ}"),
    ("c", EXTRA, READ + ASK),
    ("c", EXTRA, READ + ASK + FLUSH + READ),
    ("c", EXTRA, f'scanf("\\n"); {ASK} {FLUSH} {READ}'),
    ("c", EXTRA, f'{READ} printf("%d\\n", n);'),
    ("c", AHEAD, f"static char all[1 << 16]; fread(all, 1, sizeof all, stdin); {ASK}"),
    ("c", AHEAD, f"static char all[1 << 12]; fread(all, 1, sizeof all, stdin); {ASK}"),
    ("c", AHEAD, f'while (scanf("%d", &k) == 1); {ASK}'),
    ("c", EITHER, f"for (;;) {{ {ASK} {FLUSH} {READ * 6} }}"),
    ("c", EITHER, f"for (;;) {{ {ASK} {READ} {FLUSH} }}"),
    ("c", EITHER, f"{READ} for (;;);"),
    ("cpp", HELD, 'cin.tie(0); cout << "? " << n / 2 << "\\n"; cin >> k;'),
    ("cpp", EXTRA, 'cin >> k; cout << "? " << n / 2 << "\\n"; cin >> k;'),
    *[(language, *stall) for language in ("py", "pypy") for stall in PYTHON_STALLS],
    ("py", AHEAD, "sys.stdin.read(); print('? 500')"),
    ("py", AHEAD, "sys.stdin.buffer.read(); print('? 500')"),
    ("py", AHEAD, "n, *rest = open(0).read().split(); print('? 500')"),
    ("pypy", AHEAD, "sys.stdin.read(); print('? 500')"),
    ("java", HELD, 'out.println("? " + in.nextInt() / 2); out.println(in.nextInt()); out.close();'),
    ("java", AHEAD, 'System.in.readAllBytes(); System.out.println("? " + 5 * words.length);'),
    ("java", EITHER, 'in.nextInt(); in.nextInt(); System.out.print("? 500\\n");'),
    ("rs", HELD, 'for _ in 0..2 { stdin().read_line(&mut s); writeln!(out, "? {}", 500); }'),
    ("rs", AHEAD, 'stdin().read_to_string(&mut s); writeln!(out, "? {}", 500);'),
    ("go", HELD, 'fmt.Scan(&n); fmt.Fprintln(out, "?", n/2); fmt.Scan(&n)'),
    ("go", AHEAD, 'io.ReadAll(os.Stdin); fmt.Fprintln(out, "?", n+500)'),
    ("js", AHEAD, "fs.readFileSync(0); console.log('?', 500)"),
    ("js", EXTRA, f"let n = 0; {LINES}.on('line', () => n++ && console.log('?', 500))"),
    ("sh", EITHER, "trap : EXIT; read n; read k; echo ? 500\n"),
    ("py", EITHER, "import signal; signal.signal(2, signal.SIG_IGN); input(); input()"),
]
TIMERFD = (
    "int t = timerfd_create(CLOCK_MONOTONIC, 0); struct itimerspec s = {{0, 0}, {1, 0}};"
    "timerfd_settime(t, 0, &s, 0); WAIT; wake(0);"
)
TIMERS = [
    *[
        ("c", TIMERFD.replace("WAIT", wait))
        for wait in (
            "struct pollfd p[] = {{0, POLLIN}, {t, POLLIN}}; poll(p, 2, -1)",
            "fd_set f; FD_ZERO(&f); FD_SET(0, &f); FD_SET(t, &f); select(t + 1, &f, 0, 0, 0)",
            "int e = epoll_create1(0); struct epoll_event v = {EPOLLIN};"
            "epoll_ctl(e, 1, 0, &v); epoll_ctl(e, 1, t, &v); epoll_wait(e, &v, 1, -1)",
        )
    ],
    ("c", f"signal(SIGALRM, wake); alarm(1); {READ}"),
    (
        "c",
        "timer_t t; struct sigevent e = {.sigev_signo = SIGUSR1}; signal(SIGUSR1, wake);"
        "struct itimerspec s = {{0, 0}, {0, 3e8}}; timer_create(CLOCK_MONOTONIC, &e, &t);"
        f"timer_settime(t, 0, &s, 0); {READ}",
    ),
    ("js", f"{LINES}; setTimeout(() => {{ console.log('! 1'); process.exit() }}, 1200)"),
    (
        "go",
        'go func() { time.Sleep(1200 * time.Millisecond); fmt.Println("! 1"); os.Exit(0) }(); '
        "fmt.Scan(&n, &n)",
    ),
    (
        "java",
        "new Thread(() -> { in.next(); in.next(); }).start(); Thread.sleep(1200);"
        'System.out.println("! 1"); System.exit(0);',
    ),
]
PATIENT = Limits(wall=100, time=30)


@pytest.fixture(autouse=True)
def interruptible():
    """A shell ignores SIGINT in its background jobs, and the solvers would inherit that."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def source(language, body):
    tool, frame = FRAMES[language]
    need(tool)
    return write(f"sol.{language}", frame.replace("BODY", body))


def check(message, cause):
    assert cause in message
    assert (HELD in message) == (cause == HELD)
    assert cause != HELD or "left '? 500' unflushed: flush after each line" in message


@pytest.mark.parametrize(("language", "cause", "body"), slow_if(["java"], STALLS))
async def test_the_cause_of_a_stall_is_named(language, cause, body):
    report = await run(GUESS, source(language, body), Case(size=1000), limits=PATIENT)
    assert report.verdict == "ILE", report
    check(report.message, cause)


ONE_OF_EACH = {x[:2]: x for x in STALLS if x[0] in ("c", "py") and x[1] != EITHER}.values()


@pytest.mark.parametrize(
    ("language", "cause", "body", "sandbox"), in_turn(ONE_OF_EACH, [[], ["--sandbox"]])
)
def test_the_cause_is_named_with_a_judge_program(language, cause, body, sandbox):
    need(*["bwrap"] * len(sandbox))
    judge = write("judge.sh", "echo 1000; read query")
    solver = source(language, body)
    report = record("run", "--interactor", judge, "--convention", "oj", solver, *sandbox)
    assert report["verdict"] == "ILE", report
    check(report["message"], cause)


@pytest.mark.parametrize(("language", "body"), slow_if(["java"], TIMERS))
async def test_a_solver_that_waits_on_a_timer_is_not_idle(language, body):
    report = await run(GUESS, source(language, body), Case(size=1), limits=PATIENT)
    assert report.accepted, report


@contextmanager
def probing(script):
    """Start a script whose inputs are a pipe and the FIFO `fifo`. Yield a probe, and both."""
    from asyncquery._process import procfs, stall

    os.mkfifo("fifo")
    os.mkfifo("unopened")
    command = [sys.executable, "-c", f"import os, select, threading; print(flush=True); {script}"]
    with (
        open("fifo", "r+b", buffering=0) as fifo,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child,
    ):
        inputs = [child.stdin.fileno(), fifo.fileno()]
        try:
            child.stdout.readline()
            wait_until(lambda: psutil.Process(child.pid).status() == psutil.STATUS_SLEEPING)
            yield (
                lambda: stall.probe(lambda: {child.pid: procfs.threads(child.pid)}, inputs).name,
                inputs,
            )
        finally:
            child.kill()


@pytest.mark.parametrize(
    ("script", "unread", "expected"),
    [
        ("open('fifo').read()", 0, "CERTAIN"),
        ("input()", 1, "CERTAIN"),
        ("threading.Thread(target=input).start(); open('unopened')", 1, "CERTAIN"),
        ("select.select([open('fifo')], [], [])", 0, "LIKELY"),
        ("p = select.poll(); p.register(0, select.POLLIN); p.poll()", 1, "LIKELY"),
        ("p = select.epoll(); p.register(0, select.EPOLLIN); p.poll()", 1, "LIKELY"),
        ("select.select([os.pipe()[0]], [], [])", 1, "NO"),
        ("p = select.poll(); p.register(os.pipe()[0]); p.poll()", 1, "NO"),
        ("open('unopened')", 1, "NO"),
    ],
)
def test_only_a_wait_for_an_empty_input_is_a_stall(script, unread, expected):
    with probing(script) as (probe, inputs):
        os.write(inputs[unread], b"unread")
        wait_until(lambda: probe() == expected)
        assert {probe() for _ in range(3)} <= {expected, "NO"}
