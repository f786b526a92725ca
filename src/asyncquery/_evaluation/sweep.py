"""Spreads some of a plan's cases over a pool, and hands the outcomes back in order."""

from __future__ import annotations

import heapq
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from math import inf
from time import perf_counter

import anyio

from .._core.interaction import Observer
from .._engine.task_groups import background
from .work import Outcome, Pool, Work

_MOST = 4096  # cases in one piece of work
_BACKLOG = 8  # pieces that may wait for an earlier one, for each in flight


async def sweep(
    pool: Pool,
    work: Work,
    take: Callable[[Sequence[int], Outcome], Awaitable[None]],
    seconds: float = inf,
    fewest: int = 1,
    observe: Observer | None = None,
) -> Outcome:
    """Give `take` an unbroken run of the cases, with their numbers, and return the last outcome.

    `seconds` leaves out the first build. `fewest` is the size of the smallest piece of work.
    """
    numbers = work.numbers
    if observe is not None or len(numbers) == 1:  # dialogues that are watched must not overlap
        outcome = await pool.run(work, observe)
        await take(numbers[: outcome.tally.cases], outcome)
        return outcome
    upcoming, gaps = 0, [(0, len(numbers))]  # these are places in `numbers`
    finished: dict[int, Outcome] = {}
    # One piece at first: it builds the program, and shows what a case costs.
    in_flight, width, length, until = 0, 1, fewest, inf
    send, receive = anyio.create_memory_object_stream[tuple[range, Outcome]](inf)

    async def run(span: range) -> None:
        piece = replace(work, numbers=numbers[span.start : span.stop], patience=2 * pool.stride)
        send.send_nowait((span, await pool.run(piece)))

    def may_start() -> bool:
        if not gaps or in_flight >= width or perf_counter() > until:
            return False
        return len(finished) < _BACKLOG * width or gaps[0][0] < max(finished)

    with send, receive:
        async with background() as group:
            while True:
                while may_start():
                    start, stop = heapq.heappop(gaps)
                    # The end of a gap is shared out, so that no worker is left with all of it.
                    span = range(start, start + min(length, max(fewest, (stop - start) // width)))
                    if span.stop < stop:
                        heapq.heappush(gaps, (span.stop, stop))
                    group.start_soon(run, range(start, min(span.stop, stop)))
                    in_flight += 1
                if not in_flight:
                    break
                span, outcome = await receive.receive()
                in_flight, width = in_flight - 1, pool.width
                until = min(until, perf_counter() + seconds)
                done = outcome.tally.cases
                if outcome.is_last:
                    gaps = [gap for gap in gaps if gap[0] < span.start]
                    heapq.heapify(gaps)
                elif done < len(span):
                    heapq.heappush(gaps, (span.start + done, span.stop))
                affordable = int(done * pool.stride / (outcome.seconds + 1e-6))
                length = max(fewest, min(affordable, 4 * length, _MOST))
                finished[span.start] = outcome
                while upcoming in finished:
                    taken = finished.pop(upcoming)
                    upcoming += taken.tally.cases
                    await take(numbers[upcoming - taken.tally.cases : upcoming], taken)
                    if taken.is_last:
                        return taken
    return taken
