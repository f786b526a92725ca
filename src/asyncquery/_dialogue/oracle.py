"""Runs a solver against a function in this process, with several calls in flight if it may."""

from __future__ import annotations

import re
import types
from binascii import crc32
from collections import deque
from collections.abc import AsyncIterator, Callable, Generator, Iterable
from contextlib import asynccontextmanager, suppress
from inspect import isawaitable
from time import perf_counter
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import TaskGroup

from .._process.concurrency import TimeSlice, background
from .._protocol.inbox import Hangup, Inbox
from .._protocol.requests import Call, Request, StopOn
from .._protocol.scheduler import Query, Scheduler, SubSolver
from .._protocol.shapes import format_line, parse_token
from .._protocol.speaker import WINDOW
from .._rules.clock import DEADLINE_TICK, Timeout
from .._rules.interaction import Observer
from .._rules.link import Idle
from .._rules.shortcut import BIGGEST
from .client import NO_REPLY, Dialogue
from .journal import MISSING, Journal

if TYPE_CHECKING:
    from .._protocol.speaker import Solver

# A token such as 0101 stays a word, since as a number it would lose a digit.
_NUMBER = re.compile(rb"-?(?:0|[1-9]\d*)(\.\d+(?:[eE][-+]?\d+)?|e[-+]\d+)?").fullmatch
_WORD = re.compile(r"[?A-Za-z]\w*", re.ASCII).fullmatch


class _Asker(SubSolver):
    """The solver or a sub-solver. Each reads only the replies to its own lines, in their order."""

    inbox: Inbox | None = None
    reader: Generator[object, None, Any] | None = None  # of the first reply in `unread`
    asked = 0  # how many requests it has made, and children it has had

    def __init__(self, running: Any, parent: _Asker | None = None, place: int = 0) -> None:
        super().__init__(running, parent, place)
        self.jobs: list[_Job] = []  # drawn, and not yet delivered
        self.unread: list[Query] = []  # delivered, and short of text
        # A checksum of its path in the tree, which is the same in every run. Journals store it.
        self.name: int = 0
        if parent is not None:
            parent.asked += 1
            self.name = crc32(b"%d " % parent.asked, parent.name)


class _Job:
    """One call of the oracle, from when it is drawn until its asker has the answer."""

    key = name = ""  # of the query and of this request, in the journal
    has_started = is_done = False
    answer: Any = None  # a call's value, or the text in reply to a line
    error: BaseException | None = None  # to raise in the asker
    scope: anyio.CancelScope | None = None
    seconds = 0.0

    def __init__(self, query: Query, sent: bytes | tuple[Any, ...]) -> None:
        self.query = query
        self.asker: _Asker = query.asker  # type: ignore[assignment]
        self.sent = sent  # a line, or a call's arguments


class _InFlight(Timeout):
    """The jobs or plain queries that are with the oracle. It expires with the oldest of them."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds, NO_REPLY)
        self.jobs: dict[Any, float] = {}  # each with `ticked` at its start
        self.ticked = 0.0

    def is_expired_after(self, seconds: float) -> bool:
        self.ticked += seconds
        oldest = next(iter(self.jobs.values()), self.ticked)
        return self.ticked - oldest - DEADLINE_TICK > self.seconds


class OracleDialogue(Dialogue):
    """A solver's dialogue with a function. With a concurrency of 1, no task is started."""

    def __init__(
        self,
        solver: Solver,
        oracle: Callable[..., object],
        idle: float,
        observe: Observer | None,
        opening: Iterable[object],
        concurrency: int,
        journal: Journal | None,
    ) -> None:
        super().__init__(solver, idle, observe)
        self._oracle = oracle
        self._concurrency = concurrency
        self._journal = journal
        self._root = root = _Asker(None)
        root.steps, root.inbox = self.speaker.steps, self.speaker.inbox
        self._scheduler = Scheduler(root, WINDOW + concurrency, self.guard, self._abandon)
        self.speaker.scheduler = self._scheduler
        self._queued: deque[_Job] = deque()  # for a free place
        self._starting: deque[_Job] = deque()  # each has a task, which has yet to run
        self._in_flight = self.interaction.clock.timeout = _InFlight(idle)
        self._finished: deque[_Job] = deque()
        self._failure: BaseException | None = None  # from a task; it ends the dialogue
        self._tasks: TaskGroup | None = None
        self._progress: anyio.Event | None = None
        if text := b"".join(map(_as_line, opening)):
            root.inbox.feed(text)
            self.interaction.said(text)
            self.interaction.close_exchange()

    @asynccontextmanager
    async def surroundings(self) -> AsyncIterator[None]:
        if self._concurrency == 1:
            yield
            return
        async with background() as self._tasks:
            yield

    async def converse(self) -> None:
        scheduler, interaction, journal = self._scheduler, self.interaction, self._journal
        clock, in_flight, time_slice = interaction.clock, self._in_flight.jobs, TimeSlice()
        is_direct = self._concurrency == 1 and not journal
        time_slice.ends = 0.0  # so that even the shortest dialogue can be cancelled
        try:
            while not self._root.has_ended:
                has_room = len(in_flight) < self._concurrency
                if self._failure is not None:
                    raise self._failure
                if scheduler.runnable:
                    await _awaitable(scheduler.step())
                elif self._finished:
                    self._deliver(self._finished.popleft().asker)
                # All that can be replayed is drawn first, so that each asker gets its own answers.
                elif ((has_room and not self._queued) or (journal and journal.unused)) and (
                    query := scheduler.draw()
                ):
                    if is_direct and not interaction.observe:
                        query = await self._answer_plain(query, time_slice.ends)
                    if query is not None:
                        self._accept(query)
                    if is_direct and self._queued:  # as the next two rounds would, but faster
                        await self._call_here(self._queued.pop())
                        self._deliver(self._finished.pop().asker)
                elif has_room and self._queued:
                    await self._start(self._queued.popleft())
                elif not scheduler.runnable:  # the end of a batch may have woken one
                    await self._wait()
                if interaction.unseen:
                    clock.charge_solver()
                    await self.show()
                if perf_counter() > time_slice.ends and not self._root.has_ended:
                    clock.charge_solver()
                    await time_slice.yield_now()
                    clock.charge_waiting()
        except Hangup:
            if not self._root.has_ended:
                raise
        finally:
            self._abandon(self._root)
            for job in in_flight:
                self._abandon(job.asker)

    async def _wait(self) -> None:
        """Wait until some call ends."""
        if not self._in_flight.jobs:
            raise Idle  # a function speaks only when it is spoken to
        self._progress = anyio.Event()
        self.interaction.clock.charge_solver()
        try:
            await self._progress.wait()
        finally:
            self.interaction.clock.charge_waiting()

    async def _answer_plain(self, query: Query | None, until: float) -> Query | None:
        """Answer the solver's plain queries with no lines made of them, until text is left over.

        Return the first query that is not plain, if one was drawn.
        """
        scheduler, root, inbox = self._scheduler, self._root, self.speaker.inbox
        interaction, clock, in_flight = self.interaction, self.interaction.clock, self._in_flight
        if root.unread or not inbox.is_empty():
            return query
        while query is not None and query.asker is root and (values := _plain(query.request)):
            clock.charge_solver()
            try:
                reply: Any = self._oracle(*values)
                if type(reply) is not int and isawaitable(reply):
                    in_flight.jobs[query] = in_flight.ticked
                    reply = await reply
                    del in_flight.jobs[query]
            finally:
                clock.charge_waiting()
            interaction.add_batch(0, (), [clock.mark - interaction.began])
            is_number = type(reply) is int and query.request.reply is int
            if is_number and abs(reply) < BIGGEST and reply != inbox.farewell_number:
                scheduler.settle(query, reply)
            else:
                inbox.feed(b"" if reply is None else _as_line(reply))
                root.unread.append(query)
                self._read(root, inbox)
                if root.unread or not inbox.is_empty():
                    return None
            query = None if scheduler.runnable or clock.mark > until else scheduler.draw()
        return query

    def _accept(self, query: Query) -> None:
        """Serve a request that needs no call, or queue its job."""
        request = query.request
        if type(request) is StopOn:
            self.speaker.inbox.stop_on(request.farewell)
            return self._scheduler.settle(query, None)
        if type(request) is Call:
            job = _Job(query, request.arguments)
        else:
            try:
                job = _Job(query, b"" if request.tokens is None else format_line(request.tokens))
            except Exception as error:
                return self._scheduler.fail(query.asker, error)
        asker = job.asker
        asker.jobs.append(job)
        asker.asked += 1
        if isinstance(job.sent, bytes) and not job.sent.strip():
            return self._finish(job)
        if self._journal:
            job.key, job.name = self._journal.key(job.sent), f"{asker.name:x}.{asker.asked}"
            if self._replay(job, self._journal.take(job.key, job.name)):
                return None
        return self._queued.append(job)

    def _replay(self, job: _Job, stored: Any) -> bool:
        if stored is not MISSING:
            job.has_started = True
            job.answer = _as_line(stored) if isinstance(job.sent, bytes) else stored
            self._finish(job)
        return job.is_done

    async def _start(self, job: _Job) -> None:
        if not job.query.is_wanted():
            return
        # An answer that its own asker has not claimed by now serves any other.
        if self._journal and self._replay(job, self._journal.take(job.key)):
            return
        if self._tasks is None:
            await self._call_here(job)
            return
        self._in_flight.jobs[job] = self._in_flight.ticked
        job.scope = anyio.CancelScope()
        self._starting.append(job)
        self._tasks.start_soon(self._call_in_task)

    async def _call_here(self, job: _Job) -> None:
        self._in_flight.jobs[job] = self._in_flight.ticked
        self.interaction.clock.charge_solver()
        try:
            await self._call(job)
        finally:
            self.interaction.clock.charge_waiting()

    async def _call_in_task(self) -> None:
        job = self._starting.popleft()  # not an argument, since trio starts tasks in any order
        assert job.scope is not None
        with job.scope:
            try:
                if not job.scope.cancel_called:
                    await self._call(job)
            except BaseException as error:
                is_cancelled = isinstance(error, anyio.get_cancelled_exc_class())
                if not (is_cancelled and job.scope.cancel_called):
                    self._failure = self._failure or error
        self._in_flight.jobs.pop(job, None)
        if self._progress is not None:
            self._progress.set()

    async def _call(self, job: _Job) -> None:
        """Call the oracle, and store its answer. Only `call` hands an error to the solver."""
        sent, began, job.has_started = job.sent, perf_counter(), True
        if isinstance(sent, bytes):
            replies = []
            for tokens in filter(None, map(bytes.split, sent.split(b"\n"))):
                reply: Any = self._oracle(*map(_as_value, tokens))
                if type(reply) is not int and isawaitable(reply):
                    reply = await reply
                if reply is not None:
                    replies.append(_as_line(reply))
            job.answer = b"".join(replies)
            if self._journal and replies:
                self._journal.add(job.key, job.name, job.answer[:-1].decode())
        else:
            try:
                reply = self._oracle(*sent)
                job.answer = await reply if isawaitable(reply) else reply
            except Exception as error:
                job.error = error
            if self._journal and job.error is None:
                self._journal.add(job.key, job.name, job.answer)
        job.seconds = perf_counter() - began
        del self._in_flight.jobs[job]
        self._finish(job)
        if job.error is not None and job.query.is_wanted():
            self._scheduler.fail(job.asker, job.error)  # at once, to cancel the rest of a batch

    def _finish(self, job: _Job) -> None:
        job.is_done = True
        self._finished.append(job)

    def _deliver(self, asker: _Asker) -> None:
        """Give an asker the answers that have come, as far as they are in order."""
        while asker.jobs and asker.jobs[0].is_done:
            job = asker.jobs.pop(0)
            self._record(job)
            if not isinstance(job.sent, bytes):
                self._scheduler.settle(job.query, job.answer)
                continue
            shared = self.speaker.inbox  # a sub-solver with no text of its own may read the opening
            inbox = asker.inbox or (Inbox() if job.sent or shared.is_empty() else shared)
            inbox.farewell = shared.farewell
            if job.answer:
                inbox.take(job.answer)
            asker.unread.append(job.query)
            self._read(asker, inbox)
            if asker.parent:
                is_needed = asker.unread or not (inbox is shared or inbox.is_empty())
                asker.inbox = inbox if is_needed else None

    def _read(self, asker: _Asker, inbox: Inbox) -> None:
        """Read an asker's replies from its text, until that runs out."""
        while asker.unread:
            shape = asker.unread[0].request.reply
            reply = inbox.plain_number() if shape is int and not asker.reader else None
            if reply is None and shape is not None:
                asker.reader = asker.reader or inbox.read(shape)
                try:
                    next(asker.reader)
                    return
                except StopIteration as stop:
                    reply, asker.reader = stop.value, None
                except (Exception, Hangup) as error:
                    self.speaker.note_hangup(error)
                    self._scheduler.fail(asker, error)
                    return
            self._scheduler.settle(asker.unread.pop(0), reply)

    def _abandon(self, asker: _Asker) -> None:
        """Cancel an asker's calls, and record them with whatever answers they have."""
        jobs, asker.jobs, asker.unread, asker.reader = asker.jobs, [], [], None
        for job in jobs:
            if job.scope is not None and not job.is_done:
                job.scope.cancel()
            self._record(job)

    def _record(self, job: _Job) -> None:
        if not job.has_started:
            return
        interaction, sent = self.interaction, job.sent
        overlaps = self._tasks is not None  # so the time since the last exchange is not its own
        if overlaps:
            interaction.began = interaction.clock.mark - job.seconds
        if not interaction.observe:
            if not (isinstance(sent, bytes) and sent.lstrip().startswith(b"!")):
                interaction.add_batch(0, (), [interaction.clock.mark - interaction.began])
            interaction.began = interaction.clock.mark
            return
        if isinstance(sent, bytes):
            interaction.record_solver_lines(sent)
            interaction.said(job.answer or b"")
        else:
            interaction.heard(_shown(*sent), 0)
            interaction.count_query()
            if job.is_done:
                interaction.said(_shown(job.answer if job.error is None else job.error))
        interaction.close_exchange()
        if overlaps:
            interaction.unseen[-1].waiting = job.seconds


@types.coroutine
def _awaitable(steps: Generator[Any, Any, None]) -> Generator[Any, Any, None]:
    yield from steps


def _plain(request: Any) -> list[object]:
    """Return a query's tokens, if text would leave them as they are, and else nothing."""
    values: list[object] = []
    if type(request) is Request and request.reply is not None:
        for token in request.tokens or ():
            for value in token if type(token) in (list, tuple) else (token,):
                if not (abs(value) < BIGGEST if type(value) is int else _is_word(value)):
                    return []
                values.append(value)
    return values


def _is_word(token: object) -> bool:
    return type(token) is str and _WORD(token) is not None


def _as_value(token: bytes) -> object:
    if token.isdigit() and len(token) < 20 and not token.startswith(b"0"):  # the usual case
        return int(token)
    if found := _NUMBER(token):
        with suppress(ValueError):  # it is too large
            return parse_token(float if found[1] else int, token)
    return token.decode("utf-8", "replace")


def _as_line(value: Any) -> bytes:
    return b"%d\n" % value if type(value) in (int, bool) else format_line([value])


def _shown(*values: object) -> bytes:
    return ", ".join(map(repr, values)).encode("utf-8", "replace")
