"""Plays the guessing game against a judge behind TLS: `python tls_solver.py HOST PORT [CA.pem]`."""

import ssl
import sys

import anyio

from asyncquery import ask, read, solve, tell


async def search():
    low, high = 1, await read(int)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if await ask("?", middle) else (middle + 1, high)
    await tell("!", low)
    return low


async def main(host, port, authority=None):
    context = ssl.create_default_context(cafile=authority)
    # Few judges end with TLS's closing handshake, so we don't insist on it.
    async with await anyio.connect_tcp(
        host, int(port), ssl_context=context, tls_standard_compatible=False
    ) as stream:
        result = await solve(search, stream, idle=30)
    print(result.ended, result.value)
    return 0 if result.ended == "finished" else 1


if __name__ == "__main__":
    sys.exit(anyio.run(main, *sys.argv[1:]))
