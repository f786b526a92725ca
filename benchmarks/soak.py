"""Long runs that must leak nothing: `python benchmarks/soak.py serve|programs`."""

import asyncio
import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

import asyncquery
from measuring import COMMAND, compiled

CONNECTIONS, WAVES, CASES = 5000, 3, 100_000
EXPECTED = {"good": "AC", "slow": "AC", "silent": "ILE", "rubbish": "PE", "vanishing": "WA"}


def state(process):
    return process.num_fds(), round(process.memory_info().rss / 2**20, 1)


async def client(kind, address, all_connected):
    solver = asyncquery.load_problem("range-sums").solver
    if kind in ("good", "slow"):

        async def patient():
            await all_connected.wait()
            running, reply = solver(), None
            await asyncio.sleep(3 * (kind == "slow"))
            with suppress(StopAsyncIteration):
                while True:
                    reply = await (await running.asend(reply))

        await asyncquery.solve(patient, address)
        return
    reader, writer = await asyncio.open_connection(*address.split(":"))
    await all_connected.wait()
    if kind == "vanishing":
        writer.transport.abort()
        return
    writer.write(b"\xff\x00 rubbish\n" * (kind == "rubbish"))
    await reader.read()
    writer.close()


async def wave(address, kinds):
    all_connected = asyncio.Barrier(len(kinds))
    async with asyncio.TaskGroup() as group:
        for kind in kinds:
            group.create_task(client(kind, address, all_connected))


def serve():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    kinds = random.Random(0).choices(list(EXPECTED), [6, 1, 1, 1, 1], k=CONNECTIONS)
    argv = [*COMMAND, "serve", "range-sums", "--size", "12", "--idle", "15"]
    with open("reports", "w") as reports:
        server = psutil.Popen(argv, stdout=reports, stderr=subprocess.PIPE, text=True)
    try:
        address = server.stderr.readline().split()[-1]
        asyncio.run(wave(address, ["good"]))  # the loop opens a spare descriptor on first use
        time.sleep(1)
        before = state(server)
        print("descriptors and MiB at the start:", before)
        for turn in range(1, WAVES + 1):
            asyncio.run(wave(address, kinds))
            time.sleep(2)
            print(f"after wave {turn}:", state(server))
            assert state(server)[0] == before[0]
        print(re.search("VmHWM.*", Path(f"/proc/{server.pid}/status").read_text())[0])
    finally:
        server.terminate()
    assert (server.wait(), server.stderr.read()) == (0, "")
    verdicts = Counter(json.loads(x)["verdict"] for x in Path("reports").read_text().splitlines())
    print(dict(verdicts))
    assert verdicts == Counter(EXPECTED[kind] for kind in ["good", *kinds * WAVES])


def programs():
    os.mkdir("scratch")
    argv = [*COMMAND, "stress", "colour-scheme", compiled("colours.c"), "--size", "1..18", "--json"]
    environment = {**os.environ, "TMPDIR": os.path.abspath("scratch")}
    run = psutil.Popen([*argv, "--cases", str(CASES)], stdout=subprocess.PIPE, env=environment)
    states = []
    while run.poll() is None:
        time.sleep(2)
        with suppress(psutil.Error):
            states += [[state(each) for each in [run, *run.children()]]]
    summary = json.loads(run.stdout.read())
    print("descriptors and MiB, early and late:", states[1], states[-3], sep="\n")
    print(summary["verdicts"], f"in {summary['seconds']:.0f} s")
    assert summary["verdicts"] == {"AC": CASES}
    assert not os.listdir("scratch")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        {"serve": serve, "programs": programs}[sys.argv[1]]()
