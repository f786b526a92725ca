"""Carries a dialogue in lock-step with programs, by blocking on their pipes for a stretch.

`pump` is the loop, and `_settle` does the accounting once for the whole stretch. The first thing
that is not a short message in its turn ends the stretch, and is left to the plain route.

Three routes use them. Each stands in for one `Monitor.wait`, and returns False on a silence.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from operator import add
from time import perf_counter
from typing import NamedTuple

from .._process.monitor import TICK, Channel
from .._process.placement import OnOurCore
from .._process.running import RunningProgram
from .._rules.clock import Clock, chargeable
from .._rules.interaction import RECENT, Interaction
from .._rules.shortcut import Shortcut, Stretch

_SHORT = 448  # bytes: every system's pipes take them whole or not at all, and they allocate fast
_MOST_MESSAGES = 4096  # in one stretch
_ONE_QUERY = re.compile(rb"[^!\s].*\n").fullmatch


@dataclass(slots=True, eq=False)
class Lane:
    """One direction of traffic: what a program writes to `source` is passed on to `sink`."""

    speaker: RunningProgram
    source: Channel
    sink: Channel
    convert: Callable[[bytes], bytes] | None = None  # gives what to pass on; nothing declines it
    is_judges: bool = False
    record: Callable[[bytes, bool], None] | None = None  # takes a binary message and `is_judges`
    said: list[bytes] = field(default_factory=list)  # the messages that were carried
    waits: list[float] = field(default_factory=list)  # the seconds that each took to come

    @property
    def is_clear(self) -> bool:
        """Whether a whole stretch can pass, with no backlog to overtake and no limit to reach."""
        has_room = self.speaker.output_left > _MOST_MESSAGES * _SHORT and not self.sink.backlog
        return has_room and self.source.gives_output and self.sink.takes_input


class Pumped(NamedTuple):
    """What happened in one stretch."""

    lanes: list[Lane]
    order: list[Lane]  # the lane of each message
    declined: tuple[Lane, bytes] | None  # read, and not passed on
    unhandled: list[tuple[int, int]] | None  # the events that ended it; empty for a silence
    longest: float  # the seconds that it can have lasted, unless we were stopped


def pump(turns: Sequence[Sequence[Lane]], clock: Clock, most: int = _MOST_MESSAGES) -> Pumped:
    """Carry messages until the loop is due a break. `turns` says who may speak, in rotation."""
    monitor = turns[0][0].speaker.monitor
    poll, until = monitor.poller.poll, min(monitor.host.slice.ends, monitor.next_review)
    # A lane that has the turn to itself must be all that is ready, so that no stderr is overtaken.
    width = 4 if len(turns[0]) == 1 else 1
    routes = [
        {
            x.source.pipes.stdout: (x, x.source.pipes.read, x.sink.pipes.write, x.sink.pipes.stdin)
            for x in turn
        }
        for turn in turns
    ]
    order: list[Lane] = []
    declined, unhandled, then = None, None, clock.mark
    with OnOurCore():
        for expected in islice(cycle(routes), min(most, _MOST_MESSAGES)):
            events = poll(TICK, width)
            try:
                [(source, _)] = events
                lane, read, write, sink = expected[source]
                data = read(source, _SHORT)
            except (ValueError, KeyError, BlockingIOError):  # it is not one message in its turn
                unhandled = events
                break
            convert = lane.convert
            if not (passed_on := convert(data) if convert else data):
                declined = lane, data
                break
            try:
                write(sink, passed_on)
            except (BlockingIOError, ConnectionError):
                lane.sink.give(passed_on)  # which keeps it for later, or drops it
                until = 0.0
            now = perf_counter()
            order.append(lane)
            lane.said.append(data)
            lane.waits.append(now - then)
            if now > until:
                break
            then = now
    lanes = [lane for turn in turns for lane in turn]
    return Pumped(lanes, order, declined, unhandled, monitor.host.slice.ends - clock.mark + TICK)


def _settle(pumped: Pumped, clock: Clock, oracle_time: float = 0.0) -> bool:
    """Charge a stretch's time and output, and hand what ended it to the plain route.

    The time after the last message is left in `monitor.waited`, for the caller to charge.
    """
    monitor = pumped.lanes[0].speaker.monitor
    tail, judging = perf_counter() - clock.mark - oracle_time, oracle_time
    for lane in pumped.lanes:
        # An oracle's time is part of its lane's waits, except for a query that it declined.
        waited = max(0.0, sum(lane.waits) - oracle_time)
        tail -= waited
        judging += waited if lane.is_judges else 0.0
        lane.speaker.account.charge(chargeable(waited, pumped.longest))
        lane.speaker.count_output(sum(map(len, lane.said)), len(lane.said))
    clock.charge_waiting(judging)
    monitor.waited = chargeable(max(0.0, tail), TICK)
    if pumped.declined is not None:
        lane, data = pumped.declined
        lane.source.accept(data)
    return pumped.unhandled is None or monitor.dispatch(pumped.unhandled)


def answer_in_step(solver: RunningProgram, shortcut: Shortcut, interaction: Interaction) -> bool:
    """Answer a program's plain queries from a Python oracle."""
    stretch, clock = Stretch(shortcut), interaction.clock
    try:
        pumped = pump([[Lane(solver, solver, solver, stretch.answer)]], clock, shortcut.room())
    finally:
        stretch.record()
    return _settle(pumped, clock, stretch.oracle_time)


def relay_in_step(
    solver: RunningProgram,
    judge: RunningProgram,
    interaction: Interaction,
    run: int,
    on_turn: Callable[[bool], None],
) -> bool:
    """Carry queries and replies between two programs, from the solver's turn on.

    If anything was carried, `on_turn` is told whether the solver spoke last.
    """
    clock = interaction.clock
    asking = Lane(solver, solver, judge, lambda data: data if _ONE_QUERY(data) else b"")
    replying = Lane(judge, judge, solver, is_judges=True)
    pumped = pump([[asking], [replying]], clock)
    if asking.said:
        interaction.close_exchange()
        # The last exchange stays open, since its reply may not be complete.
        if closed := len(asking.said) - 1:
            last = slice(max(0, closed - RECENT), closed)
            recent = list(zip(map(bytes.rstrip, asking.said[last]), replying.said[last]))
            latencies = list(map(add, asking.waits[:closed], replying.waits))
            interaction.add_batch(run, recent, latencies)
        interaction.record_solver_lines(asking.said[closed], run)
        for reply in replying.said[closed:]:
            interaction.said(reply, run)
        on_turn(pumped.order[-1] is asking)
    return _settle(pumped, clock)


def relay_binary(lanes: Sequence[Lane], interaction: Interaction) -> bool:
    """Carry binary messages between a CMS manager and a solver's processes, in any order."""
    pumped = pump([lanes], interaction.clock)
    last = pumped.order[-2 * RECENT :]  # a report shows no more
    for place, lane in enumerate(last):
        if lane.record is not None:
            lane.record(lane.said[-last[place:].count(lane)], lane.is_judges)
    return _settle(pumped, interaction.clock)
