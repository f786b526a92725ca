"""`verify` joins a solver directly to its judge after a long dialogue, with the same verdicts."""

import sys

import pytest

from asyncquery import Limits, verify
from asyncquery._judges import direct_first
from asyncquery._judges.direct_wiring import DirectWiring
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
    """What each direct dialogue gave, where ten queries count as a long one."""
    outcomes, hold = [], DirectWiring.hold

    async def noting(*arguments):
        outcomes.append(await hold(*arguments))
        return outcomes[-1]

    monkeypatch.setattr(DirectWiring, "hold", noting)
    monkeypatch.setattr(direct_first, "LONG", 10)
    return outcomes


async def verdicts(twist, **options):
    write("p/problem.yaml", "validation: custom interactive\n")
    write("p/output_validators/judge.py", JUDGE)
    write("p/submissions/accepted/s.py", SOLVER.replace("TWIST", twist))
    for number in (1, 2, 3):
        write(f"p/data/secret/{number}.in", f"{number}\n"), write(f"p/data/secret/{number}.ans", "")
    (row,) = await verify("p", every_test=True, limits=Limits(time=1, output=1), **options)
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
        ("for _ in range(300): print('?' + ' ' * 4000, flush=True), input()", "OLE"),
    ],
    ids=lambda text: text[:30],
)
async def test_the_route_runs_and_gives_the_relays_verdict(twist, verdict, joined):
    assert await verdicts(twist, results="r.jsonl") == ["AC", verdict, "AC"]
    assert joined == []
    assert await verdicts(twist) == ["AC", verdict, "AC"]
    assert joined
    assert twist != "pass" or joined[0] is None


async def test_a_solver_that_fails_once_gets_no_second_chance(joined, tmp_path):
    mark = repr(str(tmp_path / "mark"))
    twist = f"os.path.exists({mark}) or (open({mark}, 'w'), print('no'))"
    assert await verdicts(twist) == ["AC", "WA", "AC"]
    assert len(joined) == 1
