"""Campaigns on a real Dask scheduler and workers, on loopback."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import ANSWER, GUESS, SEARCH, record, started, wait_until, write

pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path_factory):
    """The address, and the workers. They have a folder and a cache of their own."""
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
        start("scheduler", "--port", "0", "--scheduler-file", card)
        wait_until(lambda: card.exists() and card.read_text().strip().endswith("}"))
        address = json.loads(card.read_text())["address"]
        yield address, [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]


def stored(name):
    lines = [json.loads(line) for line in Path(name).read_text().splitlines()[1:]]
    return [(x["case"], x["verdict"], x["size"], x["seed"], x["queries"]) for x in lines]


def test_results_equal_a_local_runs_though_a_worker_is_killed_and_the_files_are_gone(cluster):
    address, workers = cluster
    write("mine/p.py", Path(GUESS).read_text())
    write("mine/helper.py", "def spoil(x):\n return x + (x % 17 == 0)")
    write("mine/s.py", "from helper import spoil\n", SEARCH, "low = spoil(low)\n", ANSWER)
    words = "mine/p.py", "mine/s.py", "--cases", 120, "--keep-going", "--no-shrink"
    local = record("stress", *words, "--results", "local.jsonl", "--failures", "f")
    with started("stress", *words, "--results", "r.jsonl", "--scheduler", address, "--json") as run:
        wait_until(lambda: os.path.exists("r.jsonl") and len(stored("r.jsonl")) > 1)
        shutil.rmtree("mine")
        workers[0].kill()
        output, errors = run.communicate()
    assert run.returncode == 1, errors
    assert json.loads(output)["verdicts"] == local["verdicts"]
    assert stored("r.jsonl") == stored("local.jsonl")


def test_a_coroutine_solvers_failure_on_a_cluster_is_shrunk(cluster):
    write(
        "s.py", Path(GUESS).read_text().replace("yield ANSWER(low)", "yield ANSWER(min(low, 76))")
    )
    failure = record("stress", GUESS, "s.py", "--scheduler", cluster[0], "--size", 10**6)["failure"]
    assert failure["size"] == 77
