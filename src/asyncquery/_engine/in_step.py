"""Serves a program in lock-step, which sends one short line and waits, by two fast routes.

Each blocks on the pipes for a stretch of the dialogue, and then hands the interaction a batch.
The first thing of any other kind is left to the plain route.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import cycle, islice
from operator import sub
from time import perf_counter
from typing import TYPE_CHECKING

from .._core.clock import chargeable
from .._core.interaction import RECENT, Interaction, Served
from .._core.shortcut import Shortcut
from .._core.timing import FOLD_AT
from .._programs.running import TICK

if TYPE_CHECKING:
    from .._programs.limited import LimitedProcess

_SHORT = 128  # bytes, which a pipe takes whole or not at all
_ONE_QUERY = re.compile(rb"[^!\s].*\n").fullmatch


def answer_in_step(solver: LimitedProcess, shortcut: Shortcut, interaction: Interaction) -> bool:
    """Answer a program's plain queries from a Python oracle. Return False if it fell silent."""
    monitor, process, clock = solver.monitor, solver.process, interaction.clock
    match, reply_to = shortcut.matcher(b"\n"), shortcut.reply_to
    poll, read, write = monitor.poller.poll, process.read, process.write
    stdin, stdout, only_output = process.stdin, process.stdout, [(process.stdout, 1)]
    served: list[Served] = []
    latencies: list[float] = []
    remember, record = served.append, latencies.append
    began, until, judging, size = interaction.began, monitor.host.next_break, 0.0, 0
    allowed = until - clock.mark + TICK
    try:
        for _ in range(min(shortcut.room(), FOLD_AT)):
            events = poll(TICK, 4)
            if events != only_output:
                break
            line = read(stdout, 256)
            asked = perf_counter()
            found = match(line)
            if found is None:
                solver.accept(line)
                break
            reply = reply_to(found)
            answered = perf_counter()
            judging += answered - asked
            if shortcut.deferred:
                solver.accept(line)
                break
            size += len(line)
            remember((line, reply))
            record(answered - began)
            began = answered
            try:
                write(stdin, b"%d\n" % reply)
            except (BlockingIOError, ConnectionError):
                solver.give(b"%d\n" % reply)
                break
            if answered > until:
                break
    finally:
        solver.waited += chargeable(clock.charge_waiting(judging), allowed)
        solver.count_output(size, len(served))
        shortcut.record(served, latencies)
    return events == only_output or monitor.dispatch(events)


def relay_in_step(
    solver: LimitedProcess,
    judge: LimitedProcess,
    interaction: Interaction,
    run: int,
    on_turn: Callable[[bool], None],
) -> bool:
    """Carry lines between two programs, from the solver's turn on. Return False on a silence.

    If anything was carried, `on_turn` is told whether the solver spoke last.
    """
    monitor, clock = solver.monitor, interaction.clock
    poll, until = monitor.poller.poll, monitor.host.next_break
    said: list[bytes] = []  # queries and replies by turns
    times = [clock.mark]  # the start, and then when each was passed on
    keep, note_time = said.append, times.append
    turns = [
        (side, side.process, other.process, [(side.process.stdout, 1)], is_plain)
        for side, other, is_plain in ((solver, judge, _ONE_QUERY), (judge, solver, bool))
    ]
    declined = None
    for side, source, sink, only_output, is_plain in islice(cycle(turns), 2 * FOLD_AT):
        events = poll(TICK, 4)
        if events != only_output:
            break
        data = source.read(source.stdout, _SHORT)
        try:
            is_passed_on = is_plain(data) and sink.write(sink.stdin, data)
        except (BlockingIOError, ConnectionError):
            is_passed_on = False
        if not is_passed_on:
            declined = side, data
            break
        keep(data)
        note_time(now := perf_counter())
        if now > until:
            break
    spans = list(map(sub, times[1:], times))
    for turn, side in enumerate((solver, judge)):
        side.count_output(sum(map(len, said[turn::2])), len(said[turn::2]))
        side.waited += chargeable(sum(spans[turn::2]), until - times[0] + TICK)
    if said:
        # The last exchange stays open, since its reply may not be complete.
        closed = (len(said) - 1) // 2
        interaction.close_exchange()
        places = range(max(0, closed - RECENT), closed)
        last = [(said[2 * place].rstrip(), said[2 * place + 1]) for place in places]
        starts = times[: 2 * closed + 1 : 2]
        if closed:
            interaction.add_batch(run, last, list(map(sub, starts[1:], starts)))
        interaction.overheard(said[2 * closed], run)
        for reply in said[2 * closed + 1 :]:
            interaction.said(reply, run)
        on_turn(len(said) % 2 == 1)
    clock.charge_waiting(sum(spans[1::2]))
    if declined is not None:
        declined[0].accept(declined[1])
    return events == only_output or monitor.dispatch(events)
