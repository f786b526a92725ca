"""A solver that is joined directly to its judge gets the verdicts that the relay gives."""

import sys
from pathlib import Path

import pytest

from asyncquery import Limits, run, verify
from asyncquery._dialogue import wiring as direct_wiring
from asyncquery._dialogue.wiring import DirectWiring
from asyncquery._runs import pools as direct_first
from support import write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the route needs /proc")

JUDGE = """
import sys
print(open(sys.argv[1]).read().strip(), flush=True)
while (line := sys.stdin.readline()).startswith("?"):
    print(line.strip(), flush=True)
sys.exit(42 if line == "!\\n" and not sys.stdin.read() else 43)
"""
SOLVER = """
import os, sys, time
test = input()
for _ in range(20):
    print("? 1", flush=True), input()
if test == "2":
    TWIST
print("!", flush=True)
"""
BATCH = 'print(("? " + "1" * 99 + "\\n") * 5000, end="", flush=True); sys.stdin.read(510000)'


@pytest.fixture
def joined(monkeypatch):
    """Whether each direct dialogue came to a ruling, where ten queries count as a long one."""
    outcomes, hold = [], DirectWiring.hold

    async def noting(*arguments):
        outcomes.append(False)
        await hold(*arguments)
        outcomes[-1] = True

    monkeypatch.setattr(DirectWiring, "hold", noting)
    monkeypatch.setattr(direct_first, "LONG", 10)
    monkeypatch.setattr(direct_wiring, "_PATIENCE", 1.5)  # or a busy machine could end the route
    return outcomes


async def verdicts(twist, folder="accepted", tests=3, **options):
    write("p/problem.yaml", "validation: custom interactive\n")
    write("p/output_validators/judge.py", JUDGE)
    write(f"p/submissions/{folder}/s.py", SOLVER.replace("TWIST", twist))
    for number in range(1, tests + 1):
        write(f"p/data/secret/{number}.in", f"{number}\n"), write(f"p/data/secret/{number}.ans", "")
    (row,) = await verify(
        "p", every_test=True, limits=Limits(time=0.4, wall=1, output=1), **options
    )
    return list(row.tests.values())


@pytest.mark.parametrize(
    ("twist", "verdict"),
    [
        ("pass", "AC"),
        (BATCH, "AC"),  # plain pipes would be full both ways
        ("time.sleep(0.6)", "AC"),
        ("print('no')", "WA"),
        ("sys.exit()", "WA"),
        ("sys.exit(3)", "RTE"),
        ("print('no', flush=True); sys.exit(3)", "WA"),
        ("print('!', flush=True); sys.exit(3)", "RTE"),
        ("input()", "ILE"),
        ("while True: pass", "TLE"),
        ("while True: time.sleep(0.05)", "TLE"),
        ("for _ in range(300): print('?' + ' ' * 4000, flush=True), input()", "OLE"),
    ],
    ids=lambda text: text[:30],
)
async def test_the_route_runs_and_gives_the_relays_verdict(twist, verdict, joined):
    assert await verdicts(twist, tests=2) == ["AC", verdict]
    assert joined
    assert twist != "pass" or joined[0]


async def test_a_solver_that_fails_once_gets_no_second_chance(joined, tmp_path):
    mark = repr(str(tmp_path / "mark"))
    twist = f"os.path.exists({mark}) or (open({mark}, 'w'), print('no'))"
    assert await verdicts(twist) == ["AC", "WA", "AC"]
    assert len(joined) == 2


async def test_a_solver_that_may_fail_is_joined_only_after_a_long_dialogue(joined, monkeypatch):
    await verdicts("pass", "wrong_answer")
    assert len(joined) == 2
    monkeypatch.setattr(direct_first, "LONG", 21)
    await verdicts("pass", "wrong_answer")
    assert len(joined) == 2


async def test_a_joined_solver_starts_warm_and_its_output_is_still_counted(joined):
    note = f"print(os.getppid(), file=open({str(Path('parents').absolute())!r}, 'a'))"
    flood = "[(print('?' + ' ' * 4000, flush=True), input()) for _ in range(300 * (test == '5'))]"
    assert await verdicts(f"pass\n{note}\n{flood}", tests=5) == [*["AC"] * 4, "OLE"]
    assert joined == [True] * 4 + [False]
    assert len(set(Path("parents").read_text().split())) > 1  # a reaper, and then zygotes


# It sends the test's number to each process and hangs up, and wants back that plus the index.
MANAGER = """
import sys
number, paths, total = int(input()), sys.argv[1:], 0
for index in range(len(paths) // 2):
    down = open(paths[2 * index + 1 - BACKWARDS], "wb")
    up = open(paths[2 * index + BACKWARDS], "rb")
    down.write(bytes([0, number])); down.close()
    total += up.read() == bytes([0, number + index])
print(total / (len(paths) // 2))
"""
COPY = """
import os, sys, time
*paths, index = sys.argv[1:]
source = open(paths[BACKWARDS] if paths else 0, "rb")
sink = open(paths[1 - BACKWARDS] if paths else 1, "wb")
number = source.read()[1] + int(index)
if number - int(index) == 2:
    TWIST
sink.write(bytes([0, number])); sink.close()
"""


def cms_task(twist, wiring="std_io", backwards=0):
    settings = f"name: t\ntime_limit: 0.6\nn_input: 2\nnum_processes: 2\nuser_io: {wiring}\n"
    write("t/task.yaml", settings)
    write("t/check/manager.py", f"BACKWARDS = {backwards}\n", MANAGER)
    write("t/input/input0.txt", "1\n"), write("t/input/input1.txt", "2\n")
    return "t", write("s.py", f"BACKWARDS = {backwards}\n", COPY.replace("TWIST", twist))


@pytest.mark.parametrize(
    ("twist", "verdict", "score", "wiring"),
    [
        ("pass", "AC", 100, "std_io"),
        ("pass", "AC", 100, "fifo_io"),
        ("number = 3", "AC", 75, "std_io"),
        ("number = 0", "WA", 50, "fifo_io"),
        ("sys.exit()", "WA", 50, "std_io"),
        ("sys.exit(3)", "RTE", 50, "fifo_io"),
        ("sink.write(bytes([0, number])); sink.close(); os._exit(3)", "RTE", 50, "std_io"),
        ("while time.process_time() < 0.4: pass", "TLE", 50, "fifo_io"),  # together
    ],
)
async def test_after_a_binary_dialogue_a_managers_processes_are_joined(
    twist, verdict, score, wiring, joined
):
    report = await run(*cms_task(twist, wiring))
    assert len(joined) == 1
    assert twist != "pass" or joined[0]
    assert (report.verdict, report.score) == (verdict, pytest.approx(score))


async def test_an_observed_manager_is_never_joined(joined):
    assert ((await run(*cms_task("pass"), observe=id)).score, joined) == (100, [])


async def test_a_solver_that_opens_its_fifo_after_the_manager_has_closed_it_stays_joined(joined):
    task, solver = cms_task("pass", "fifo_io")
    write(solver, "import time; time.sleep(0.3)\n", solver.read_text())
    assert ((await run(task, solver)).score, joined) == (100, [True])


async def test_a_pair_that_uses_its_fifos_backwards_is_joined(joined):
    report = await run(*cms_task("pass", "fifo_io", backwards=1))
    assert (report.verdict, report.score, len(joined)) == ("AC", 100, 1)


async def test_a_dialogue_whose_queries_are_reported_is_never_joined(joined):
    assert await verdicts("pass", results="r.jsonl") == ["AC"] * 3
    report = await run("p", "p/submissions/accepted/s.py", limits=Limits(time=9))
    assert (report.verdict, report.queries, joined) == ("AC", 20, [])


async def test_a_joined_solver_that_cannot_start_is_left_to_the_relay(joined):
    await verdicts("pass")
    Path("p/submissions/accepted/s.py").unlink()
    write("p/submissions/accepted/s", "#!/no/such/shell\n").chmod(0o755)
    joined.clear()
    (row,) = await verify("p", limits=Limits(time=1))
    assert (row.verdict, "cannot start" in row.message, joined) == (None, True, [False])
