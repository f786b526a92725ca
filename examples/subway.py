"""Replies of several lines, with words and floats in them.

`from S` lists the trains that leave station S: their number, then a destination and the minutes
on each line. Find the quickest time from `s0` to the last station.
"""

import heapq

from asyncquery import Message, lines, problem, read, require

TRAINS = Message("from", str, reply=lines((str, float)))
QUICKEST = Message("!", float)


def generate(rng, size):
    network = {f"s{stop}": [] for stop in range(size)}
    for stop in range(1, size):
        for _ in range(2):
            network[f"s{rng.randrange(stop)}"].append((f"s{stop}", round(rng.uniform(1, 9), 2)))
    return network


@problem(generate, sizes=(1, 200))
async def judge(wire, network):
    best = dict.fromkeys(network, float("inf")) | {"s0": 0.0}
    for station, trains in network.items():  # every train goes to a later station
        for to, minutes in trains:
            best[to] = min(best[to], best[station] + minutes)
    goal = list(network)[-1]
    wire.write(goal)
    async for station in wire.queries(TRAINS, limit=len(network)):
        require(station in network, "there is no such station")
        wire.reply(network[station])
    require(abs(await wire.read(QUICKEST) - best[goal]) < 1e-6, f"it takes {best[goal]:.2f}")


async def solve():
    goal = yield read(str)
    frontier, seen = [(0.0, "s0")], set()
    while (nearest := heapq.heappop(frontier))[1] != goal:
        elapsed, station = nearest
        if station not in seen:
            seen.add(station)
            for to, minutes in (yield TRAINS(station)):
                heapq.heappush(frontier, (elapsed + minutes, to))
    yield QUICKEST(nearest[0])
