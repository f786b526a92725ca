"""The engine inside another async program: `python embedding.py [asyncio|trio]`.

A server judges three clients whose oracle waits on a slow store.
"""

import sys

import anyio

import asyncquery
from asyncquery import Message, batch, problem, read, require

LOOK = Message("?", int, reply=int)
TOTAL = Message("!", int)


@problem(lambda rng, size: [rng.randint(0, 99) for _ in range(size)], sizes=(1, 20))
async def judge(wire, values):
    async def fetch(index):
        await anyio.sleep(0.001)
        return values[index % len(values)]

    wire.write(len(values))
    await wire.answer(LOOK, fetch, limit=len(values))
    require(await wire.read(TOTAL) == sum(values), "the total is wrong")


async def solve():
    size = yield read(int)
    yield TOTAL(sum((yield batch(LOOK(index) for index in range(size)))))


async def main():
    send, reports = anyio.create_memory_object_stream(10)
    with send, reports:
        async with (
            asyncquery.serve(judge, on_report=send.send) as address,
            anyio.create_task_group() as clients,
        ):
            for _ in range(3):
                clients.start_soon(asyncquery.solve, solve, address)
            for _ in range(3):
                report = await reports.receive()
                print(f"a client got {report.verdict} after {report.queries} queries")
    summary = await asyncquery.stress(judge, solve, cases=300, concurrency=100)
    print(f"{summary.verdicts[asyncquery.Verdict.AC]} of {summary.cases} cases were accepted")


if __name__ == "__main__":
    anyio.run(main, backend=sys.argv[1] if sys.argv[1:] else "asyncio")
