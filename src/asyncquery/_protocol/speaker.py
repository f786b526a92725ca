"""Runs a solver a step at a time: its requests become text, and the judge's text its replies."""

from __future__ import annotations

from collections.abc import Callable

from .inbox import BadReply, Farewell, Hangup, Inbox
from .requests import Batch, Call, NeedsOracle, Request, StopOn, Together
from .scheduler import Scheduler, SubSolver, discard
from .shapes import format_line
from .stepping import not_a_request, requests_of, unwind

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import (
        Any,
        AsyncGenerator,
        Coroutine,
        Generator,
        Iterable,
        Iterator,
        Literal,
        Union,
    )

    from .scheduler import Guard, Query
    from .shapes import Shape

    Solver = Callable[[], Union[AsyncGenerator[Any, Any], Coroutine[Any, Any, Any]]]
    """An `async def` function that takes no arguments, and yields or awaits requests."""

    Ending = Literal["finished", "farewell", "closed"]
else:
    Solver = Callable  # Python 3.8 cannot subscript it

# A batch goes out this many bytes at a time, and all their replies are read before the next.
# That fits the smallest pipe, so a write never blocks: this is the whole of the backpressure.
WINDOW = 4096
_STEPS_IN_A_TURN = 64  # of sub-solvers, after which the caller may let other tasks run

READY = object()  # yielded before `Speaker.request` is served, so that a fast route may serve it
ENDED = object()  # takes the place of a request once the solver has returned


class Pipeline:
    """A batch that is under way: the requests still to send, and the replies so far."""

    def __init__(self, batch: Batch) -> None:
        self.requests: Iterator[Request] | None = iter(batch.requests)
        self.replies: list[Any] = []
        self.error: BaseException | None = None
        self.put_back: list[Request] = []  # drawn and not yet served, last first

    def pending(self) -> Iterable[Request]:
        """Return the requests that have not been served, which are drawn as they are needed."""
        return self._with_put_back() if self.put_back else self.requests or ()

    def _with_put_back(self) -> Iterator[Request]:
        while self.put_back:
            yield self.put_back.pop()
        for request in self.requests or ():  # noqa: UP028 (`yield from` would close the batch)
            yield request

    def window(self) -> list[tuple[bytes, Shape | None]]:
        """Draw the next lines to send, each with its reply's shape. An empty list is the end."""
        window: list[tuple[bytes, Shape | None]] = []
        size = 0
        try:
            for request in self.pending():
                if type(request) is not Request:
                    is_call = type(request) is Call
                    raise NeedsOracle if is_call else not_a_request("a batch holds", request)
                line = b"" if request.tokens is None else format_line(request.tokens)
                size += len(line) or 1
                if size > WINDOW and window:
                    self.put_back.append(request)
                    return window
                window.append((line, request.reply))
        except BaseException as error:
            # Held back, so that the queries before it are judged on every transport.
            self.error = error
        self.requests, self.put_back = None, []
        return window


class Speaker:
    """One run of a coroutine solver. The caller drives `turns`, and does the I/O that it needs."""

    def __init__(self, solver: Solver, guard: Guard | None = None) -> None:
        self.inbox = Inbox()
        self._returned: list[Any] = []  # a bound method in its place would make a reference cycle
        self._cut_short: Ending | None = None
        self.steps = requests_of(solver, self._returned.append)
        self.request: Any = None
        self.scheduler: Scheduler | None = None  # of its sub-solvers
        self._guard = guard
        # The lines that were last sent together; and as each one's reply is read, the number of
        # the judge's lines that are left. A recorder can tell from these whose reply a line is.
        self.window: list[tuple[bytes, Shape | None]] = []
        self.marks: list[int] = []

    @property
    def value(self) -> Any:
        """What the solver returned. It is None for a generator, or if it has not returned."""
        return self._returned[0] if self._returned else None

    @property
    def ended(self) -> Ending | None:
        """How the solver ended. It is None while the solver runs, and after an error of its own.

        "finished" means that it returned. "farewell" means that it read its `stop_on` token, and
        "closed" that the dialogue ended while it still had more to say or to read.
        """
        return self._cut_short or ("finished" if self._returned else None)

    def turns(self) -> Generator[Any, Any, None]:
        """Run the solver to its end.

        Yields READY, NEEDS_INPUT, bytes to send, or one of the event loop's objects that the solver
        awaits. An exception thrown in is raised inside the solver, as are the faults
        in its requests, so that tracebacks point at its own line.
        """
        resume: Callable[[Any], Any] = self.steps.send
        value = None
        while True:
            try:
                self.request = resume(value)
            except (StopIteration, Hangup):
                return
            try:
                resume, value = self.steps.send, (yield from self._serve())
            except GeneratorExit:
                raise
            except BaseException as error:
                self.note_hangup(error)
                resume, value = self.steps.throw, error
            if self.request is ENDED:
                return

    def note_hangup(self, error: BaseException) -> None:
        """Remember how the dialogue ended, if that is what this error says."""
        if isinstance(error, Hangup) and not self._cut_short:
            self._cut_short = "farewell" if isinstance(error, Farewell) else "closed"

    def _serve(self) -> Generator[Any, Any, Any]:
        """Carry out `self.request`, and return what the solver gets back."""
        while isinstance(self.request, (Request, Pipeline)):
            yield READY
            request = self.request  # a shortcut may have served some, and left a later one
            if type(request) is Request:
                if request.tokens is not None:
                    yield format_line(request.tokens)
                if request.reply is None:
                    return None
                return (yield from self.inbox.read(request.reply))
            if type(request) is StopOn:
                self.inbox.stop_on(request.farewell)
                return None
            if type(request) is Together:
                return (yield from self._serve_together(request))
            if type(request) is Call:
                raise NeedsOracle
            if type(request) is Batch:
                self.request = Pipeline(request)
            elif type(request) is Pipeline and not (yield from self._serve_window(request)):
                if request.error is not None:
                    raise request.error
                return request.replies
        return None if self.request is ENDED else (yield self.request)

    def _serve_window(self, pipeline: Pipeline) -> Generator[Any, Any, bool]:
        """Send a batch's next lines and read their replies. Return False if none was left."""
        window = pipeline.window()
        yield from self._send(window)
        inbox, keep, mark = self.inbox, pipeline.replies.append, self.marks.append
        for _, shape in window:
            reply = inbox.plain_number() if shape is int else None
            keep((yield from inbox.read(shape)) if reply is None and shape is not None else reply)
            mark(inbox.lines_left())
        return bool(window)

    def _send(self, window: list[tuple[bytes, Shape | None]]) -> Generator[Any, Any, None]:
        self.window, self.marks = window, []
        text = b"".join([line for line, _ in window])
        if text:
            yield text

    def _serve_together(self, together: Together) -> Generator[Any, Any, Any]:
        """Run sub-solvers in rounds: step all that can go on, send a window, read its replies.

        None goes on before the whole window is read, so timing cannot change the order.
        """
        scheduler = self.scheduler = Scheduler(SubSolver(together), WINDOW, self._guard)
        drawn: list[tuple[Query, bytes]] = []
        steps = 0
        try:
            while not scheduler.root.has_ended:
                steps += 1
                if not scheduler.runnable or steps % _STEPS_IN_A_TURN == 0:
                    yield READY
                if scheduler.runnable:
                    yield from scheduler.step()
                else:
                    drawn = yield from self._serve_round(scheduler, drawn)
        except GeneratorExit:
            raise
        except BaseException as error:
            self.note_hangup(error)
            failure = error
        else:
            return scheduler.root.value
        raise (yield from scheduler.cancel_below(scheduler.root)) or failure

    def _serve_round(
        self, scheduler: Scheduler, drawn: list[tuple[Query, bytes]]
    ) -> Generator[Any, Any, list[tuple[Query, bytes]]]:
        """Serve a window that starts with `drawn`. Return the query that did not fit, if any."""
        drawn = [each for each in drawn if each[0].is_wanted()]
        size = sum([len(line) for _, line in drawn])
        while size < WINDOW and (query := scheduler.draw()):
            request = query.request
            try:
                if type(request) is Call:
                    raise NeedsOracle
                if type(request) is StopOn:
                    self.inbox.stop_on(request.farewell)
                    scheduler.settle(query, None)
                    continue
                line = b"" if request.tokens is None else format_line(request.tokens)
            except Exception as error:
                scheduler.fail(query.asker, error)
                continue
            drawn.append((query, line))
            size += len(line) or 1
        left = [drawn.pop()] if size > WINDOW and len(drawn) > 1 else []
        yield from self._send([(line, query.request.reply) for query, line in drawn])
        for query, _ in drawn:
            shape = query.request.reply
            try:
                reply = None if shape is None else (yield from self.inbox.read(shape))
                scheduler.settle(query, reply)
            except (BadReply, TypeError) as error:
                self.inbox.rest_of_line()  # or the next sub-solver would take it for its reply
                if query.is_wanted():
                    scheduler.fail(query.asker, error)
            self.marks.append(self.inbox.lines_left())
        return left

    def is_suspended(self) -> bool:
        """Tell whether the solver has yet to end, and so needs `close`."""
        return self.steps.gi_frame is not None  # type: ignore[attr-defined]

    def close(self, reason: BaseException | None = None) -> Generator[Any, Any, None]:
        """Unwind the solver. Its clean-up may await real things, but can ask nothing more."""
        if self.is_suspended() and not self._cut_short:
            self._cut_short = "closed"
        scheduler, self.scheduler = self.scheduler, None
        failure = (yield from scheduler.cancel_below(scheduler.root, reason)) if scheduler else None
        if type(self.request) is Together:
            discard(self.request)
        yield from unwind(self.steps, reason)
        if failure is not None:
            raise failure
