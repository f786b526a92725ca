"""The first fault decides: with a judge in Python, and with a judge program."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import anyio
import psutil
import pytest

from asyncquery import Case, Interactor, Limits, Program, ask, read, run, stress, tell
from asyncquery._dialogue import relay
from support import (
    ANSWER,
    GUESS,
    LOOPS,
    SEARCH,
    SHELL_SEARCH,
    SYSTEMS,
    cli,
    descriptors,
    in_turn,
    is_alive,
    need,
    record,
    started,
    wait_until,
    write,
)

# The guessing example as an ICPC validator. Tests put its faults at the marks.
VALIDATOR = """
import os, signal, sys, time
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
def end(status, why=""):
    open(sys.argv[3] + "judgemessage.txt", "w").write(why)
    sys.exit(status)
size, secret = eval(open(sys.argv[1]).read())
#START
print(size, flush=True)
for asked in range(21):
    words = sys.stdin.readline().split() or end(43, "no more input")
    if len(words) != 2 or not words[1].isdigit():
        end(43, "a bad line")
    if words[0] == "!":
        #END
        end(42 if int(words[1]) == secret else 43, "the answer")
    print(int(secret <= int(words[1])), flush=True)
end(43, "too many queries")
"""
START = "import os, sys, time\ninput()\n"
BAD_LINE = START + "print('? x', flush=True)\n"
QUICK = Limits(time=0.5, wall=1)


def validator(start="", end=""):
    path = write("v.py", VALIDATOR.replace("#START", start).replace("#END", end))
    return Interactor(Program(path, flags=["-S"]), "icpc")  # it starts in half the time


@pytest.fixture(params=["python", "program"])
def judge(request):
    return GUESS if request.param == "python" else validator()


JUDGES = ("python", "program")
# For slow tests of a rule in which the kind of judge and the system play separate parts.
each_judge_and_system_once = pytest.mark.parametrize(
    ("judge", "system"), list(zip(JUDGES, reversed(SYSTEMS))), indirect=True
)


async def judged(judge, script, limits=None, **options):
    solver = Program(write("s.py", script), flags=["-S"]) if isinstance(script, str) else script
    case = write("case.txt", "(1000, 777)")
    return await run(judge, solver, case, limits=limits or Limits(time=30), **options)


@pytest.mark.parametrize(
    "then",
    [
        "sys.exit(1)",
        "input()",
        "os.abort()",
        "while True: pass",
        "while True: print('? 1', flush=True)",
    ],
)
async def test_a_bad_line_beats_whatever_the_solver_does_next(judge, system, then):
    report = await judged(judge, BAD_LINE + then, Limits(time=1000))
    assert report.verdict == ("PE" if judge == GUESS else "WA")
    assert "? x" in report.message or report.message == "a bad line"


@pytest.mark.parametrize(
    ("script", "verdict", "message"),
    [
        (SEARCH + ANSWER, "AC", ""),
        (SEARCH + "print('!', low, end='')", "AC", ""),
        (SEARCH + r"print(f'!\t{low} \r')", "AC", ""),
        (SEARCH + "print('! 1', end='', flush=True); os._exit(1)", "RTE", "exited with status 1"),
        (SEARCH + ANSWER + "sys.exit(7)", "RTE", "exited with status 7"),
        ("", "WA", ""),
        (START + "os.close(1); time.sleep(0.2); os._exit(1)", "RTE", "exited with status 1"),
        (START + "os.kill(os.getpid(), 11)", "RTE", "killed by SIGSEGV"),
        (START + "raise MemoryError", "MLE", "ran out of memory"),
    ],
)
async def test_how_a_solver_ends(judge, system, script, verdict, message):
    report = await judged(judge, script)
    assert report.verdict == verdict, report
    assert message in report.message


@pytest.mark.parametrize(
    ("then", "limits", "message"),
    [
        ("while :; do :; done", Limits(time=0.1, wall=60), "0.1 s of CPU time"),
        ("sleep 100", Limits(time=60, wall=0.3), "0.3 s of wall time"),
    ],
    ids=["spins", "sleeps"],
)
async def test_a_solver_that_lingers_after_its_answer_is_tle(judge, system, then, limits, message):
    report = await judged(judge, write("s.sh", SHELL_SEARCH, f"echo ! $low; {then}"), limits)
    assert (report.verdict, message in report.message) == ("TLE", True), report


@each_judge_and_system_once
async def test_memory_is_measured_and_limited(judge, system):
    hog = "data = bytearray(b'x') * (60 << 20)\n" + SEARCH + "time.sleep(0.3)\n" + ANSWER
    assert 60 < (await judged(judge, hog)).memory < 110
    assert (await judged(judge, hog, Limits(memory=40, time=30))).verdict == "MLE"


async def test_a_limit_that_expires_mid_dialogue_is_tle_and_not_a_broken_pipe(judge):
    script = START + "while True:\n sum(range(10**7)); print('? 1', flush=True); input()"
    assert (await judged(judge, script, Limits(time=0.3, wall=60))).verdict == "TLE"


@pytest.mark.parametrize(
    "stall",
    ["print('? 1'); sys.stdin.readline()", "input()", "print('? 1', end='', flush=True); input()"],
)
async def test_a_stall_is_ile_with_the_place_and_a_hint(judge, stall):
    script = START + "print('? 5', flush=True); input()\n" + stall
    report = await judged(judge, script, Limits(wall=100))
    assert report.verdict == "ILE"
    assert report.message.startswith(("after 1 query", "after 2 queries"))
    assert "flush" in report.message
    assert "EOFError" not in report.detail


@pytest.mark.parametrize(
    "pause",
    [
        "time.sleep(0.3)",
        "sum(range(5 * 10**6))",
        "import select; select.select([0], [], [], 0.3)",
        "import subprocess; subprocess.run(['sleep', '0.3'])",
    ],
)
async def test_a_solver_that_will_go_on_by_itself_is_not_idle(judge, pause):
    assert (await judged(judge, f"{SEARCH}{pause}\n{ANSWER}")).accepted


async def test_a_reading_thread_is_not_idle_while_another_will_write(judge):
    late = "import threading\nthreading.Timer(1.2, print, ['!', low], {'flush': True}).start()\n"
    assert (await judged(judge, SEARCH + late + "sys.stdin.read()")).accepted


async def test_an_idle_solvers_report_has_wall_time_beside_cpu_time(judge):
    report = await judged(judge, START + "time.sleep(100)", QUICK)
    assert (report.verdict, "1 s of wall time" in report.message) == ("TLE", True), report
    assert report.cpu_time < 0.5 < 1 <= report.timing.wall


async def test_output_after_the_end_gets_the_same_verdict_however_late(judge):
    reports = [
        await judged(judge, f"{SEARCH}{ANSWER}time.sleep({t}); print('x')") for t in (0, 0.2)
    ]
    assert {each.verdict for each in reports} == {"PE" if judge == GUESS else "AC"}


async def test_a_solver_that_never_reads_gets_the_judges_verdict(system):
    script = "import sys\nsys.stdout.write('? 1 1\\n' * 200_000)"
    report = await run("colour-scheme", write("s.py", script), Case(size=5))
    assert (report.verdict, report.queries) == ("QLE", 120_001)
    verbose = "for _ in range(20_000): sys.stdin.readline(); print('x' * 99)\nend(43, 'enough')"
    assert (await judged(validator(verbose), script)).message == "enough"


async def test_letters_for_a_number_get_the_farewell_and_then_pe():
    script = "input(); print('? a b', flush=True)"
    report = await run("range-sums", write("s.py", script))
    assert (report.verdict, report.recent[-1].reply) == ("PE", ("-1",))


async def test_recording_does_not_change_the_verdict(judge):
    def slowly(exchange):
        time.sleep(0.1)

    assert (await judged(judge, SEARCH + ANSWER, QUICK, observe=slowly)).accepted


async def binary_search():
    low, high = 1, (yield read(int))
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if (yield ask("?", middle)) else (middle + 1, high)
    yield tell("!", low)


@pytest.mark.parametrize(
    ("solver", "system"),
    [(SEARCH + ANSWER, "linux"), (SEARCH + ANSWER, "portable"), (binary_search, "linux")],
    ids=["program", "portable program", "coroutine"],
    indirect=["system"],
)
@pytest.mark.parametrize(
    ("start", "end", "verdict", "message"),
    [
        ("time.sleep(1.2)", "", "AC", "the answer"),
        ("", "time.sleep(100)", "JE", "the judge ran for more than"),
        ("os.abort()", "", "JE", "the judge was killed by SIGABRT"),
        ("", "sys.exit(0)", "JE", "the convention allows 42 and 43"),
    ],
)
async def test_a_judge_programs_time_and_faults_are_its_own(
    system, solver, start, end, verdict, message
):
    limits = Limits(time=0.5, wall=1, judge_time=1 if "100" in end else 60)
    report = await judged(validator(start, end), solver, limits)
    assert report.verdict == verdict, report
    assert message in report.message


async def test_a_judge_that_writes_to_a_solver_that_has_gone_is_not_blamed(system):
    assert (await judged(validator("time.sleep(0.3)"), "")).message == "no more input"


async def test_the_judges_end_of_file_reaches_the_solver_at_once(system):
    judge = validator("print(secret, flush=True); os.close(1); end(42 if input() == '777' else 43)")
    assert (await judged(judge, "import sys; print(sys.stdin.read().strip())")).accepted


async def test_a_judges_long_trace_is_kept_whole():
    report = await judged(validator("raise ValueError('first' + 'x' * 50_000)"), SEARCH + ANSWER)
    assert report.verdict == "JE"
    assert report.detail.startswith("Traceback")
    assert report.detail.count("x") >= 50_000


@pytest.mark.parametrize(
    ("script", "verdict", "message"),
    [
        ("while True: print('x' * 65536, end='')", "OLE", "a line is longer than"),
        ("while True: print()", "OLE", "blank lines"),
        ("import os\nwhile True: os.write(2, b'e' * 65536)", "TLE OLE", ""),
        (r"import os; os.write(1, b'? \xff\xfe\n')", "PE", r"\xff\xfe"),
        ("print('? ' + '9' * 10**6)", "PE", "1,000,000 digits"),
    ],
)
async def test_floods_and_rubbish_get_a_short_report(system, script, verdict, message):
    report = await judged(GUESS, script, Limits(time=0.1 if "TLE" in verdict else 30))
    assert report.verdict in verdict.split()
    assert message in report.message
    assert len(str(report.to_dict())) < 10_000


async def test_the_output_limit_is_exact(judge):
    script = START + "os.write(1, b'! 777'.ljust(%d - 1) + b'\\n')"
    assert (await judged(judge, script % 1025, Limits(output=1 / 1024))).verdict == "OLE"
    assert (await judged(judge, script % 1024, Limits(output=1 / 1024))).accepted


@pytest.mark.parametrize(("limit", "verdict"), [(0.2, "TLE"), (0.45, "AC")])
async def test_the_time_limit_is_close_on_both_sides(system, limit, verdict):
    script = SEARCH + "while time.process_time() < 0.3: pass\n" + ANSWER
    assert (await judged(GUESS, script, Limits(time=limit, wall=60))).verdict == verdict


async def test_a_crash_stands_against_a_judge_that_never_looks_idle(monkeypatch):
    monkeypatch.setattr(relay, "_GRACE", 1.5)
    ticking = "import threading; threading.Thread(target=time.sleep, args=[999]).start()"
    report = await judged(validator(ticking), START + "sys.exit(5)", Limits(judge_time=1, wall=60))
    assert (report.verdict, "status 5" in report.message) == ("RTE", True)


def test_escape_sequences_do_not_reach_the_terminal():
    write(
        "s.py", r"import sys; print('\x1b]0;owned\x07 [bold]', file=sys.stderr); print('\x1b[2J')"
    )
    write("c.py", "async def solve():\n print('\\x1b[2J')\n raise ValueError('\\x1b[31m')\n yield")
    for solver in ("s.py", "c.py"):
        done = cli("run", GUESS, solver, "--show", status=1)
        assert "\x1b" not in done.stdout + done.stderr
        assert r"\x1b[2J" in done.stdout + done.stderr


async def test_verdicts_hold_on_a_crowded_machine(judge):
    crowd = [
        subprocess.Popen(["sh", "-c", "while :; do :; done"])
        for _ in range(4 * min(4, os.cpu_count()))
    ]
    if judge != GUESS:
        script = 'echo 1000; while read tag x && [ "$tag$x" != "?x" ]; do\n'
        script += '[ $tag = "!" ] && exit $((42 + (x != 777))); echo $((777 <= x)); done; exit 43'
        judge = Interactor(write("v.sh", script), "icpc", generator=[write("gen.sh", "")])
    try:
        racing = Program(["sh", "-c", "read n; echo '? x'; exit 1"])
        summary = await stress(judge, racing, cases=4, keep_going=True, shrink=False)
        assert summary.verdicts == {"PE" if judge == GUESS else "WA": 4}
        starved = write("s.py", SEARCH, "sum(range(5 * 10**6))\n", ANSWER)
        assert (await stress(judge, starved, cases=1, limits=Limits(time=1, wall=1))).accepted
    finally:
        for process in crowd:
            process.kill()
            process.wait()


FAMILY = """
import os, subprocess, sys, time
kin = [subprocess.Popen(["sleep", "1000"], start_new_session=alone).pid for alone in (False, True)]
open("litter", "w").close()
with open(__file__ + ".part", "w") as file:
    print(os.getpid(), *kin, file=file)
os.replace(__file__ + ".part", __file__ + ".pids")
"""


def family():
    wait_until(Path("s.py.pids").exists)
    return [int(word) for word in Path("s.py.pids").read_text().split()]


@pytest.mark.parametrize("ending", [SEARCH + ANSWER, "print('? x', flush=True); time.sleep(1000)"])
async def test_nothing_is_left_after_a_verdict(judge, system, scratch, ending):
    await judged(judge, write("s.sh", ""))
    before = descriptors()
    await judged(judge, FAMILY + ending)
    wait_until(lambda: not any(map(is_alive, family())) and descriptors() <= before)
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("loop", "judge", "system"),
    in_turn([*LOOPS, "trio"], JUDGES, ["linux", "linux", "portable", "portable"]),
    indirect=["judge", "system"],
)
def test_nothing_is_left_after_cancellation(judge, system, scratch, loop):
    async def main():
        async with anyio.create_task_group() as group:
            group.start_soon(judged, judge, FAMILY + "time.sleep(1000)")
            while not Path("s.py.pids").exists():
                await anyio.sleep(0.01)
            group.cancel_scope.cancel()

    children = set(psutil.Process().children())
    anyio.run(main, **LOOPS[loop])
    wait_until(lambda: not any(map(is_alive, family())))
    assert set(psutil.Process().children()) <= children
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("number", "command"), [(signal.SIGINT, ["run"]), (signal.SIGTERM, ["stress", "--jobs", 2])]
)
def test_nothing_is_left_after_a_signal(scratch, number, command):
    write("s.py", FAMILY, "time.sleep(1000)")
    with started(*command, GUESS, "s.py", "--time-limit", 100) as process:
        pids = family() + [each.pid for each in psutil.Process(process.pid).children(True)]
        process.send_signal(number)
        assert b"Traceback" not in process.communicate()[1]
        assert process.returncode == 130
    wait_until(lambda: not any(map(is_alive, pids)))
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("while True: pass", "TLE"),
        ("import time; time.sleep(1000)", "TLE"),
        ("sum(range(10**15))", "TLE"),
        ("while True:\n  try:\n   while True: pass\n  except BaseException: pass", "TLE"),
        ("import os; os._exit(5)", "RTE"),
    ],
)
def test_a_runaway_coroutine_is_stopped_on_the_command_line(body, verdict):
    write("s.py", f"from asyncquery import read\nasync def solve():\n yield read(int)\n {body}")
    assert record("run", GUESS, "s.py", "--time-limit", 0.2)["verdict"] == verdict


@pytest.mark.parametrize("hang", ["while True: pass", "sum(range(10**15))"])
def test_a_runaway_judge_is_je_on_the_command_line(hang):
    write("p.py", Path(GUESS).read_text().replace("wire.write(size)", hang))
    done = cli("run", "p.py", "--time-limit", 0.2, "--judge-time-limit", 0.3, status=3)
    assert "the judge took over 0.3 s" in done.stdout


def test_a_shortage_of_descriptors_is_never_a_rejection():
    write("s.sh", SHELL_SEARCH, "echo ! $low")
    statuses = set()
    for most in (12, 24, 60):
        line = f'ulimit -n {most}; exec "$0" -m asyncquery stress "$1" s.sh'
        line += " --cases 16 --jobs 1 --concurrency 16"
        done = subprocess.run(
            ["sh", "-c", line, sys.executable, GUESS], capture_output=True, text=True
        )
        assert done.returncode == 0 or "descriptors" in done.stderr, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        statuses.add(done.returncode)
    assert statuses == {0, 2}


def test_a_talkative_solvers_last_words_before_its_fault_are_kept():
    script = """
        import sys, time
        input()
        for turn in range(2000):
            print("note" * 20, turn, file=sys.stderr)
            print("? 1 1", flush=True)
            input()
        print("giving up", file=sys.stderr)
        print("? x", flush=True)
        time.sleep(100)
        """
    report = record("run", "colour-scheme", write("s.py", script), "--time-limit", 60)
    assert (report["verdict"], report["detail"][-14:]) == ("PE", "1999\ngiving up")


def test_time_spent_suspended_is_not_the_judges():
    pause = "time.sleep(0.2); open('began', 'w').close(); time.sleep(0.5); wire.write(size)"
    write("p.py", "import time\n", Path(GUESS).read_text().replace("wire.write(size)", pause))
    words = "p.py", write("s.py", SEARCH, ANSWER), "--judge-time-limit", 2, "--wall-limit", 60
    with started("run", *words) as process:
        wait_until(lambda: os.path.exists("began"))
        process.send_signal(signal.SIGSTOP)
        time.sleep(2.3)
        process.send_signal(signal.SIGCONT)
        assert process.communicate()[0].startswith(b"AC")


async def test_an_end_of_file_that_has_yet_to_be_passed_on_is_no_stall():
    need("gcc")
    judge = r"""
        #include <unistd.h>
        int main(void) {
            char line[9];
            usleep(15000 + getpid() % 10 * 1000), close(1);
            return read(0, line, 9) == 2 ? 42 : 43;
        }
    """
    solver = '#include <unistd.h>\nint main(void) { char c; read(0, &c, 1), write(1, "7\\n", 2); }'
    words = Interactor(write("j.c", judge), "icpc"), write("s.c", solver), write("case", "")
    assert {(await run(*words)).verdict for _ in range(20)} == {"AC"}
