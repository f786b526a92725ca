"""Carries binary messages between a CMS manager and a solver's processes, by a fast route.

It blocks on the pipes for a stretch, and only then does the bookkeeping. An end of file, a full
pipe or anything else that is not a message is left to the plain route.
"""

from __future__ import annotations

from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

from .._core.clock import chargeable
from .._core.interaction import RECENT, Interaction
from .._engine.process_party import ProcessParty
from .._programs.limited import LimitedProcess
from .._programs.running import TICK, Channel, Pipes
from .conduit import Conduit

_ATOMIC = 512  # bytes, which every system's pipes take whole or not at all
_MOST_POLLS = 4096  # in one stretch


class _Lane(NamedTuple):
    """One direction of the traffic with one process."""

    sink: Pipes
    source: Channel
    speaker: LimitedProcess
    conduit: Conduit


def lanes_of(judge: LimitedProcess, conduits: Sequence[Conduit]) -> dict[int, _Lane]:
    """Find the traffic that this route can carry, by the descriptor that it is read from."""
    lanes = {}
    for conduit in conduits:
        if conduit.is_established and isinstance(party := conduit.party, ProcessParty):
            sides = (
                (conduit.channel, party.channel, judge),
                (party.channel, conduit.channel, party.child),
            )
            for source, sink, speaker in sides:
                has_room = speaker.output_left > _MOST_POLLS * _ATOMIC and not sink.backlog
                if has_room and source.gives_output and sink.takes_input and not conduit.unfinished:
                    lanes[source.pipes.stdout] = _Lane(sink.pipes, source, speaker, conduit)
    return lanes


def relay_binary(judge: LimitedProcess, lanes: dict[int, _Lane], interaction: Interaction) -> bool:
    """Carry messages along these lanes for a stretch. Return False on a silence."""
    monitor, clock = judge.monitor, interaction.clock
    poll, until = monitor.poller.poll, min(monitor.host.next_break, monitor.next_review)
    carried: list[tuple[_Lane, bytes, float]] = []  # each with the time at which it was passed on
    declined = None
    for _ in range(_MOST_POLLS):
        events = poll(TICK, 1)
        if not events or (lane := lanes.get(events[0][0])) is None:
            break
        data = b""
        try:
            data = lane.source.pipes.read(events[0][0], _ATOMIC)
            is_passed_on = data and lane.sink.write(lane.sink.stdin, data)
        except (BlockingIOError, ConnectionError):
            is_passed_on = False
        if not is_passed_on:
            declined = lane.source, data
            break
        carried.append((lane, data, now := perf_counter()))
        if now > until:
            break
    then, judging = clock.mark, 0.0
    for lane, data, now in carried:
        lane.speaker.count_output(len(data), 1)
        lane.speaker.waited += chargeable(now - then, TICK)
        then, judging = now, judging + (now - then) * (lane.speaker is judge)
    clock.charge_waiting(judging)
    for lane, data, _ in carried[-2 * RECENT :]:
        lane.conduit.record(data, is_judges=lane.speaker is judge)
    if declined is not None and declined[1]:
        declined[0].accept(declined[1])
    return monitor.catch_up() or bool(events)
