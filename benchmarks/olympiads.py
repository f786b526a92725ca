"""A CMS task with 64 solver processes, beside the same programs joined by plain FIFOs."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from measuring import Row, by_turns, cli, seconds, shown

PROCESSES = 64
# In each round it sends a binary integer to every process in turn, and reads the reply.
MANAGER = """
#include <cstdio>
int main(int argc, char** argv) {
  FILE *to[256], *from[256];
  int count = (argc - 1) / 2, rounds, is_right = scanf("%d", &rounds);
  for (int i = 0; i < count; i++)
    to[i] = fopen(argv[2 * i + 2], "w"), from[i] = fopen(argv[2 * i + 1], "r");
  for (int n = 0, got; n < rounds * count; n++) {
    fwrite(&n, 4, 1, to[n % count]), fflush(to[n % count]);
    is_right &= fread(&got, 4, 1, from[n % count]) == 1 && got == n + 1;
  }
  printf("%d\\n", is_right);
}
"""
STUB = """
#include <cstdio>
int following(int n);
int main() {
  for (int n; fread(&n, 4, 1, stdin); fflush(stdout)) n = following(n), fwrite(&n, 4, 1, stdout);
}
"""
SOLUTION = "int following(int n) { return n + 1; }\n"


def write_task(folder, tests, rounds):
    problem = {"code": "count", "task_type": "Communication", "time_limit": 30}
    files = {
        "problem.json": json.dumps(problem | {"task_type_params": [PROCESSES, "stub", "std_io"]}),
        "graders/manager.cpp": MANAGER,
        "graders/stub.cpp": STUB,
        "solutions/model_solution/solution.cpp": SOLUTION,
    }
    files["tests/0-sample.in"] = "1\n"
    # The second number only keeps the tests from being identical.
    files |= {f"tests/{number}.in": f"{rounds} {number}\n" for number in range(tests)}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def on_plain_fifos(case):
    """Judge one test as a shell script would, with no limits and nothing measured."""
    script = """
    for i in $(seq 0 $(($1 - 1))); do ./solver $i <"$0/to$i" >"$0/from$i" & done
    shift; ./manager "$@"; wait
    """
    with tempfile.TemporaryDirectory() as folder, case.open() as text:
        fifos = [f"{folder}/{way}{i}" for i in range(PROCESSES) for way in ("from", "to")]
        for fifo in fifos:
            os.mkfifo(fifo)
        words = ["sh", "-c", script, folder, str(PROCESSES), *fifos]
        assert subprocess.check_output(words, stdin=text, timeout=300) == b"1\n"


def many_processes():
    for tests, rounds in ((20, 1), (20, 64), (2, 2000)):
        write_task(task := Path(f"count-{rounds}"), tests, rounds)
        graders, solution = task / "graders", task / "solutions/model_solution/solution.cpp"
        compiler = ["g++", "-O2", "-static", "-w", "-o"]
        subprocess.run([*compiler, "manager", graders / "manager.cpp"], check=True)
        subprocess.run([*compiler, "solver", graders / "stub.cpp", solution], check=True)

        def ours(task=task):
            assert cli("run", task)["score"] == 100

        def plain(task=task):
            for case in (task / "tests").iterdir():
                on_plain_fifos(case)

        ours()  # builds the programs
        judged, direct = by_turns(lambda: seconds(ours), lambda: seconds(plain), rounds=3)
        work = (
            f"{PROCESSES} processes, a sample and {tests} tests of {rounds * PROCESSES:,} exchanges"
        )
        yield Row(work, shown(judged), f"plain FIFOs: {shown(direct)}", judged / direct, "<= 1.5")
