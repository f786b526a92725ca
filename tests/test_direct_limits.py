"""Each limit holds on the direct route, whose judge would accept any of these solvers."""

import sys

import pytest

from asyncquery import Limits, verify
from asyncquery._dialogue import relay, wiring
from asyncquery._process import running
from asyncquery._runs import pools
from support import write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the route needs /proc")

HOARD = "x=$(head -c 12000000 /dev/zero | tr '\\0' a)"
SPIN = "while :; do :; done"
DAWDLE = "while :; do for ((i = 0; i < 3000; i++)); do :; done; sleep 0.02; done"


@pytest.mark.parametrize(
    ("solver", "judge", "limits", "verdict"),
    [
        (":", ":", {}, "AC"),
        (SPIN, ":", {"time": 0.1}, "TLE"),
        (DAWDLE, ":", {"time": 1000, "wall": 0.2}, "TLE"),
        (HOARD, ":", {"memory": 10}, "MLE"),
        ("yes | head -c 300000", ":", {"output": 0.1}, "OLE"),
        ("head -c 300000 /dev/zero >file", ":", {"output": 0.1}, "OLE"),
        ("yes | tr -d '\\n' | head -c 900000", ":", {}, "OLE"),
        ("yes | head -c 900000 >&2", ":", {}, "OLE"),
        (":", SPIN, {"judge_time": 0.1}, "JE"),
        (":", "sleep 9", {"judge_time": 0.1}, "JE"),
        (":", HOARD, {"judge_memory": 10}, "JE"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_limit_holds(solver, judge, limits, verdict, monkeypatch):
    for module, name in ((relay, "MAX_LINE"), (wiring, "MAX_LINE"), (running, "MAX_STDERR")):
        monkeypatch.setattr(module, name, 500_000)
    routes, judge_case = [], pools.CaseRunner.judge

    def noting(runner, task, *arguments, **options):
        routes.append(task.judge.is_direct)
        return judge_case(runner, task, *arguments, **options)

    monkeypatch.setattr(pools.CaseRunner, "judge", noting)
    write("p/problem.yaml", "validation: custom interactive\n")
    write("p/data/secret/1.in", "1\n"), write("p/data/secret/1.ans")
    write("p/output_validators/judge.sh", f"echo 1; cat >/dev/null; {judge}; exit 42")
    write("p/submissions/accepted/s.sh", f"read n; {solver}; echo $n")
    (row,) = await verify("p", limits=Limits(**{"time": 9, **limits}))
    assert (row.verdict, routes[0]) == (verdict, True)
