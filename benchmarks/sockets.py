"""What a query in lock-step costs through `serve` and `solve`, beside the least that would do.

Both sides share one core, and each figure is their CPU time together, which other work on the
machine disturbs less than it does wall time. Start-up is left out.
"""

import resource
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil

from measuring import COMMAND, GAPS, Row, by_turns, compiled, joined, one_core, shown

QUERIES = 20_000
ROUNDS = 7

BARE_SERVER = """
import asyncio, sys, uvloop

class Judge(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport = transport
        transport.write(sys.argv[1].encode() + b"\\n")

    def data_received(self, line):
        tag, *values = line.split()
        if tag == b"?":
            self.transport.write(b"%d\\n" % (int(values[1]) - int(values[0])))
        else:
            self.transport.close()

async def main():
    server = await asyncio.get_running_loop().create_server(Judge, "127.0.0.1", 0)
    print("listening on %s:%d" % server.sockets[0].getsockname(), file=sys.stderr, flush=True)
    await server.serve_forever()

uvloop.run(main())
"""

PRINT_AND_INPUT = """
def solve():
    count = int(input())
    for turn in range(count):
        print("?", turn, count, flush=True)
        int(input())
    print("!", flush=True)

solve()
"""

BLOCKING_CLIENT = """
import socket, sys

def solve(connection):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    replies = connection.makefile("rb")
    count = int(replies.readline())
    for turn in range(count):
        connection.sendall(f"? {turn} {count}\\n".encode())
        int(replies.readline())
    connection.sendall(b"!\\n")

solve(socket.create_connection(sys.argv[1].split(":")))
"""


def case_of(count):
    Path(name := f"{count}.case").write_text(str(count))
    return name


@contextmanager
def server(argv):
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            yield process.stderr.readline().split()[-1].decode(), psutil.Process(process.pid)
        finally:
            process.terminate()


def cpu_time(work, *arguments):
    """Of the processes that the work starts and waits for."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    work(*arguments)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def each_served(address, process):
    before = sum(process.cpu_times()[:2])
    clients_part = cpu_time(ask_from_c, address)
    return (clients_part + sum(process.cpu_times()[:2]) - before) / QUERIES


def ask_from_c(address):
    with socket.create_connection(address.split(":")) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        subprocess.run(compiled("asker.c"), stdin=connection, stdout=connection, check=True)


def over_pipes(argv, count):
    joined([compiled("judge.c"), case_of(count)], argv)


def over_socket(argv, count):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen([*argv, f"127.0.0.1:{listener.getsockname()[1]}"]) as client,
        listener.accept()[0] as connection,
    ):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        judge = [compiled("judge.c"), case_of(count)]
        assert subprocess.call(judge, stdin=connection, stdout=connection) == 42
    assert client.returncode == 0


def each_query(dialogue, argv):
    return (cpu_time(dialogue, argv, QUERIES) - cpu_time(dialogue, argv, 1)) / QUERIES


def row_of(work, baseline, target, *measures):
    with one_core():
        ours, theirs = by_turns(*measures, rounds=ROUNDS)
    return Row(work, shown(ours), f"{shown(theirs)}: {baseline}", ours / theirs, target)


def serve():
    compiled("asker.c")
    with (
        one_core(),
        server([*COMMAND, "serve", GAPS, "--case", case_of(QUERIES)]) as ours,
        server([sys.executable, "-c", BARE_SERVER, str(QUERIES)]) as bare,
    ):
        measures = [partial(each_served, *each) for each in (ours, bare)]
        return row_of("`serve`, a C client", "a bare uvloop protocol", "<= 1.5", *measures)


def stdio():
    compiled("judge.c")
    solvers = [*COMMAND, "solve", GAPS], [sys.executable, "-c", PRINT_AND_INPUT]
    measures = [partial(each_query, over_pipes, argv) for argv in solvers]
    return row_of("`solve` on stdio, a C judge", "`print` and `input`", "<= 1.5", *measures)


def connect():
    compiled("judge.c")
    solvers = [*COMMAND, "solve", GAPS, "--connect"], [sys.executable, "-c", BLOCKING_CLIENT]
    measures = [partial(each_query, over_socket, argv) for argv in solvers]
    return row_of("`solve --connect`, a C judge", "a blocking socket", "<= 1.5", *measures)


def remote():
    for measure in (serve, stdio, connect):
        yield measure()
