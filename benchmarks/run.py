"""Measures each piece of work beside its baseline: `python benchmarks/run.py [NAME...]`."""

import os
import pipes
import platform
import sys
import tempfile

import campaigns
import edit_loop
import embedding
import in_process
import olympiads
import oracles
import packages
import peers
import sockets
from measuring import idleness_warning

BENCHMARKS = [
    *(in_process.queries, in_process.loops, in_process.concurrency),
    *(pipes.placement, pipes.lock_step, pipes.batches, pipes.start_up, pipes.exported),
    *(campaigns.tiny_cases, campaigns.pypy_cases, campaigns.jobs, campaigns.growth),
    *(peers.fuzzing, peers.verifying, peers.one_run, peers.missing_flush),
    *(embedding.burst, embedding.episodes, edit_loop.saved_file, edit_loop.cached_builds),
    *(oracles.slow_oracle, oracles.sub_solvers, oracles.plain_queries),
    *(sockets.remote, olympiads.many_processes),
    *(packages.long_dialogues, packages.many_submissions, campaigns.planted_bugs),
]


def main():
    known = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    if not known.keys() >= set(sys.argv[1:]):
        sys.exit(f"choose from {', '.join(known)}")
    # Users' Pythons cache their bytecode, and buffer their output.
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
        os.environ.pop(name, None)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Work | asyncquery | Baseline | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["ASYNCQUERY_CACHE"] = os.path.join(folder, "cache")
        for name in sys.argv[1:] or known:
            if known[name].__module__ == "peers" and "PEERS_BIN" not in os.environ:
                print(f"{name} is skipped: PEERS_BIN is not set", file=sys.stderr)
                continue
            before = idleness_warning()
            for row in known[name]():
                print(row, flush=True)
            if warning := before or idleness_warning():
                print(f"| {name} | {warning} | | | |", flush=True)


if __name__ == "__main__":
    main()
