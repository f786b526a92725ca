"""The relay's fast route, for two programs that take turns with one short line each.

It passes the bytes on first and keeps the books afterwards. The first thing of any other kind goes
to the plain route.
"""

from __future__ import annotations

import re
from itertools import cycle, islice
from operator import sub
from time import perf_counter

from .._core.log import RECENT, Log
from .._core.timing import FOLD_AT
from .._programs.limited import Limited
from .._programs.running import TICK

_SHORT = 128  # bytes, which a pipe takes whole or not at all
_ONE_QUERY = re.compile(rb"[^!\s].*\n").fullmatch


class InStep:
    """One stretch of the dialogue, which starts on the solver's turn."""

    def __init__(self, solver: Limited, judge: Limited, log: Log) -> None:
        self._solver = solver
        self._judge = judge
        self._log = log
        self._said: list[bytes] = []  # queries and replies by turns
        self._times = [log.mark]  # the start, and then when each was passed on
        self._events: list[tuple[int, int]] = []
        self._declined: tuple[Limited, bytes] | None = None
        self._fell_silent = False

    def carry(self) -> int:
        """Returns how many turns were taken. Call `hand_over` next."""
        solver, judge = self._solver, self._judge
        poll, until = solver.watch.poller.poll, min(solver.next_review, judge.next_review)
        keep, note_time = self._said.append, self._times.append
        turns = [
            (side, side.process, other.process, [(side.process.stdout, 1)], is_plain)
            for side, other, is_plain in ((solver, judge, _ONE_QUERY), (judge, solver, bool))
        ]
        for side, source, sink, only_output, is_plain in islice(cycle(turns), 2 * FOLD_AT):
            events = poll(TICK, 4)
            if events != only_output:
                self._events, self._fell_silent = events, not events
                break
            data = source.read(source.stdout, _SHORT)
            try:
                is_passed_on = is_plain(data) and sink.write(sink.stdin, data)
            except (BlockingIOError, ConnectionError):
                is_passed_on = False
            if not is_passed_on:
                self._declined = side, data
                break
            keep(data)
            note_time(now := perf_counter())
            if now > until:
                break
        if self._said:
            self._charge()
            self._record()
        return len(self._said)

    def hand_over(self) -> bool:
        """Give the plain route what ended the stretch. False if nothing came in time."""
        if self._declined is not None:
            side, data = self._declined
            side.accept(data)
        self._solver.watch.dispatch(self._events)
        return not self._fell_silent

    def _charge(self) -> None:
        spans = list(map(sub, self._times[1:], self._times))
        for turn, side in enumerate((self._solver, self._judge)):
            said = self._said[turn::2]
            side.count_output(sum(map(len, said)), len(said))
            side.waited += sum(spans[turn::2])
        self._log.waiting += sum(spans[::2])
        self._log.judge += sum(spans[1::2])

    def _record(self) -> None:
        """The last exchange stays open, since its reply may not be complete."""
        log, queries, replies = self._log, self._said[::2], self._said[1::2]
        log.close_exchange()
        closed = len(queries) - 1
        for place in range(max(0, closed - RECENT), closed):
            log.recent.append((log.queries + place + 1, queries[place].rstrip(), replies[place]))
        starts = self._times[: 2 * closed + 1 : 2]
        log.latencies.samples += map(sub, starts[1:], starts)
        log.latencies.tidy()
        log.queries += closed
        log.line, log.began, log.mark = queries[closed].rstrip(), starts[-1], self._times[-1]
        log.count_query()
        for reply in replies[closed:]:
            log.said(reply)
