import subprocess
import sys

import pytest

from asyncquery import Program, assert_accepted, compare
from support import EXAMPLES, cli, record, write

PROBLEMS = sorted(path for path in EXAMPLES.glob("*.py") if path.stem != "embedding")


@pytest.mark.parametrize("path", PROBLEMS, ids=lambda path: path.stem)
async def test_an_example_gets_the_same_result_in_process_on_stdio_and_exported(path):
    await assert_accepted(path, cases=300)
    cli("export", path, "-o", "exported.py", status=0)
    summaries = await compare(path, [path, Program(path), "exported.py"], cases=4)
    assert {(each.accepted, each.queries) for each in summaries} == {(True, summaries[0].queries)}


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_the_embedding_runs(backend):
    output = subprocess.check_output(
        [sys.executable, EXAMPLES / "embedding.py", backend], text=True
    )
    assert output.count("got AC after 20 queries") == 3
    assert "300 of 300" in output


def test_the_adaptive_judge_gives_luck_no_chance():
    write("lucky.py", "input(); print('! 1')")
    assert record("run", EXAMPLES / "adaptive.py", "lucky.py", "--size", 2)["verdict"] == "WA"
