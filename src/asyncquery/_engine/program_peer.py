"""A solver program, as a Python judge sees it."""

from __future__ import annotations

from time import perf_counter

from .._core.errors import Fault, Verdict
from .._core.limits import MIB
from .._core.log import Log
from .._core.peer import LineBuffer
from .._core.shortcut import BIGGEST, SMALLEST, Shortcut
from .._core.timing import FOLD_AT
from .._programs.limited import Limited
from .._programs.running import CHUNK, TICK
from .idleness import diagnose

MAX_UNREAD = 64 * MIB


class ProgramPeer:
    def __init__(self, solver: Limited, incoming: LineBuffer, log: Log) -> None:
        self._solver = solver
        self._incoming = incoming
        self._log = log
        self._outgoing = bytearray()

    def send(self, text: bytes) -> None:
        self._outgoing += text

    async def hang_up(self) -> None:
        # Its stderr so far may explain a fault. What it says of our farewell would come by chance.
        self._solver.watch.catch_up()
        self._flush()
        self._solver.end_input()

    async def receive(self, shortcut: Shortcut | None) -> bytes | None:
        solver, incoming, log = self._solver, self._incoming, self._log
        lines, host = incoming.lines, solver.watch.host
        while True:
            if shortcut and lines:
                self._outgoing += shortcut.answer_lines(lines)
            if not lines or len(self._outgoing) > CHUNK:
                self._flush()
            if lines:
                if len(solver.backlog) > MAX_UNREAD:
                    why = f"the solver left over {MAX_UNREAD // MIB} MiB of replies unread"
                    raise Fault(Verdict.OLE, why)
                if log.mark > host.next_break:
                    await host.take_break()
                    log.waiting += log.lap()
                return lines.popleft()
            incoming.check()
            if solver.ended:
                if (fault := solver.fault()) is not None:
                    raise fault
                return incoming.last_line()
            if shortcut and self._can_go_in_step(shortcut):
                is_active = self._in_step(shortcut)
            else:
                is_active = await solver.watch.wait()
            waited = log.lap()
            log.waiting += waited
            solver.waited += waited
            if not is_active:
                await self._probe()
            if log.mark > solver.next_review:
                solver.review()

    def _flush(self) -> None:
        if self._outgoing:
            self._solver.give(bytes(self._outgoing))
            self._outgoing.clear()

    async def _probe(self) -> None:
        solver = self._solver
        stall = solver.stall()
        # It may have written just before it blocked, so look at the pipe after the probe.
        if solver.is_stuck(stall) and not solver.watch.catch_up():
            raise await diagnose(solver, stall, bytes(self._incoming.partial))

    def _can_go_in_step(self, shortcut: Shortcut) -> bool:
        solver = self._solver
        host = solver.watch.host
        return (
            host.dedicated
            and self._log.mark < host.next_break
            and solver.can_go_in_step
            and not self._incoming.partial
            and shortcut.room() > 0
        )

    def _in_step(self, shortcut: Shortcut) -> bool:
        """The fast route for a program that sends one plain query and waits for its reply.

        It leaves the first thing of any other kind to `receive`. False if nothing came in time.
        """
        solver, log = self._solver, self._log
        process, match, oracle = solver.process, shortcut.matcher(b"\n"), shortcut.oracle
        poll, read, write = solver.watch.poller.poll, process.read, process.write
        stdin, stdout, only_output = process.stdin, process.stdout, [(process.stdout, 1)]
        remember, record = log.recent.append, log.latencies.samples.append
        first = number = log.queries
        began, until, judging, size = log.began, solver.next_review, 0.0, 0
        try:
            for upcoming in range(first + 1, first + min(shortcut.room(), FOLD_AT) + 1):
                try:  # on a shared core, it has often answered before our write returns
                    line = read(stdout, 256)
                except BlockingIOError:
                    events = poll(TICK, 4)
                    if events != only_output:
                        return solver.watch.dispatch(events)
                    line = read(stdout, 256)
                asked = perf_counter()
                found = match(line)
                if found is None:
                    solver.accept(line)
                    break
                try:
                    reply = oracle(*map(int, found.groups()))
                    if type(reply) is not int or not SMALLEST < reply < BIGGEST:
                        shortcut.unusual = reply, None
                except BaseException as error:
                    shortcut.unusual = None, error
                answered = perf_counter()
                judging += answered - asked
                if shortcut.unusual:
                    solver.accept(line)
                    break
                number = upcoming
                size += len(line)
                remember((number, line, reply))
                record(answered - began)
                began = answered
                try:
                    write(stdin, b"%d\n" % reply)
                except (BlockingIOError, ConnectionError):
                    self._outgoing += b"%d\n" % reply
                    break
                if answered > until:
                    break
        finally:
            log.queries, log.began = number, began
            log.judge += judging
            log.mark += judging
            log.latencies.tidy()
            solver.count_output(size, number - first)
        return True
