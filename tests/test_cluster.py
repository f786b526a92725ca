"""Campaigns on a real Dask scheduler and workers, on loopback."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest

from asyncquery import Program, UsageError, compare, load_problem, stress
from asyncquery._runs import cluster as cluster_module
from support import ANSWER, GUESS, PATIENCE, SEARCH, need, record, started, wait_until, write

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path_factory):
    """A scheduler with no workers yet. They will have a folder and a cache of their own."""
    pytest.importorskip("distributed")
    home = tmp_path_factory.mktemp("cluster")
    environment = {**os.environ, "ASYNCQUERY_CACHE": str(home / "cache"), "TMPDIR": str(home)}
    with ExitStack() as stack:

        def start(role, *words):
            argv = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1"]
            argv += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", *words]
            process = subprocess.Popen(argv, cwd=home, env=environment, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        card = home / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", card)
        wait_until(lambda: card.exists() and card.read_text().strip().endswith("}"))
        address = json.loads(card.read_text())["address"]
        yield SimpleNamespace(
            address=address,
            scheduler=scheduler,
            add_worker=lambda: start("worker", address, "--nthreads", "1", "--no-nanny"),
        )


def stored(name):
    lines = [json.loads(line) for line in Path(name).read_text().splitlines()[1:]]
    return [(x["case"], x["verdict"], x["size"], x["seed"], x["queries"]) for x in lines]


def test_results_equal_a_local_runs_though_a_worker_is_killed_and_the_files_are_gone(cluster):
    address, workers = cluster.address, [cluster.add_worker(), cluster.add_worker()]
    write("mine/p.py", Path(GUESS).read_text())
    write("mine/helper.py", "def spoil(x):\n return x + (x % 5 == 0)")
    write("mine/s.py", "from helper import spoil\n", SEARCH, "low = spoil(low)\n", ANSWER)
    words = "mine/p.py", "mine/s.py", "--cases", 16, "--keep-going", "--no-shrink"
    local = record("stress", *words, "--results", "local.jsonl", "--failures", "f")
    with started("stress", *words, "--results", "r.jsonl", "--scheduler", address, "--json") as run:
        wait_until(lambda: os.path.exists("r.jsonl") and len(stored("r.jsonl")) > 1)
        shutil.rmtree("mine")
        workers[0].kill()
        output, errors = run.communicate()
    assert run.returncode == 1, errors
    assert json.loads(output)["verdicts"] == local["verdicts"]
    assert stored("r.jsonl") == stored("local.jsonl")


def test_a_failure_is_shrunk_and_then_a_lost_scheduler_is_named_with_no_traceback(cluster):
    cluster.add_worker()
    write("s.py", Path(GUESS).read_text().replace("yield ANSWER(low)", "yield ANSWER(min(low, 6))"))
    failure = record("stress", GUESS, "s.py", "--scheduler", cluster.address, "--size", 10**6)[
        "failure"
    ]
    assert failure["size"] == 7

    words = "--duration", 1000, "--results", "r.jsonl", "--scheduler", cluster.address
    with started("stress", GUESS, *words, text=True) as run:
        wait_until(lambda: os.path.exists("r.jsonl") and Path("r.jsonl").stat().st_size > 1000)
        cluster.scheduler.kill()
        errors = run.communicate(timeout=PATIENCE)[1]
    assert (run.returncode, "Traceback" in errors) == (2, False), errors
    assert errors.endswith(f"the connection to the scheduler at {cluster.address} was lost\n")


async def test_a_cluster_with_no_workers_is_announced_and_then_given_up(
    cluster, caplog, monkeypatch
):
    monkeypatch.setattr(cluster_module, "_FIRST_WORKER_SECONDS", 1)
    with pytest.raises(UsageError, match="has no workers, and none came"):
        await stress(GUESS, scheduler=cluster.address)
    assert "has no workers; waiting" in caplog.text

    monkeypatch.setattr(cluster_module, "_FIRST_WORKER_SECONDS", PATIENCE)
    monkeypatch.setattr(cluster_module, "_REPLACEMENT_SECONDS", 1)
    worker = cluster.add_worker()
    with pytest.raises(UsageError, match="has lost every worker, and none came"):
        await stress(
            GUESS, duration=1000, scheduler=cluster.address, on_report=lambda _: worker.kill()
        )
    assert "has lost every worker; waiting" in caplog.text


POLYGON = """
<problem><judging><testset name="tests"><time-limit>5000</time-limit>
<memory-limit>268435456</memory-limit><input-path-pattern>tests/%02d</input-path-pattern>
<tests><test/></tests></testset></judging><assets>
<interactor><source path="files/interactor.py"/></interactor>
<solutions><solution tag="main"><source path="solutions/main.cpp"/></solution></solutions>
</assets></problem>
"""
SAY = '#include <stdio.h>\nint main(void) { printf("%d\\n", NUMBER); }\n'


async def test_all_that_a_build_needs_travels_to_a_worker_with_no_shared_disk(cluster, caplog):
    need("gcc", "g++")
    write("mine/p/problem.xml", POLYGON)
    write("mine/p/tests/01", "")
    write("mine/p/files/interactor.py", "exit(input() != '7')")
    write("mine/p/files/number.h", "#define NUMBER 7")
    write("mine/p/solutions/main.cpp", "#include <number.h>\n", SAY)
    write("mine/inc/other.h", "#define NUMBER 7")
    write("mine/flags.c", "#include <other.h>\n", SAY)
    write("mine/grader/task.h", "int number(void);\n#define NUMBER number()")
    write("mine/grader/grader.c", '#include "task.h"\n', SAY)
    write("mine/function.c", '#include "task.h"\nint number(void) { return 7; }')
    write("mine/settings.c", SAY.replace("NUMBER", "SEVEN"))
    settings = write("asyncquery.toml", '[c]\nflags = "-DSEVEN=7"')
    solvers = {
        "polygon": load_problem("mine/p").solver,
        "flags": Program("mine/flags.c", flags=["-I", "mine/inc"]),
        "grader": Program("mine/function.c", grader=["mine/grader/grader.c", "mine/grader/task.h"]),
        "text": Program.from_source(SAY.replace("NUMBER", "7"), "c"),
        "settings": "mine/settings.c",
    }

    async def take_the_files_away():
        while "has no workers" not in caplog.text:
            await anyio.sleep(0.05)
        shutil.rmtree("mine")
        settings.unlink()
        cluster.add_worker()

    async with anyio.create_task_group() as group:
        group.start_soon(take_the_files_away)
        summaries = await compare("mine/p", solvers, scheduler=cluster.address)
    assert {x.solver: x.verdicts for x in summaries} == {name: {"AC": 1} for name in solvers}
