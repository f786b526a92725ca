"""Runs sub-solvers side by side in one task, and collects what they ask.

They form a tree, and each is resumed from here, never by its parent. So nesting uses no stack, and
a step costs the same at any depth. The order of the queries depends only on that of the replies.
"""

from __future__ import annotations

from collections import deque

from .requests import Batch, Call, Request, Together
from .stepping import not_a_request, requests_of, unwind

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Generator, Iterator

    from .stepping import Steps

    Guard = Callable[[Steps], Steps]  # wraps each sub-solver's steps, to check what it does


class SubSolver:
    """A node of the tree. It waits for one reply, a batch's replies, or its children's results."""

    def __init__(self, running: Any, parent: SubSolver | None = None, place: int = 0) -> None:
        self.running = running  # the coroutine, async generator or request
        self.parent = parent
        self.place = place  # among its parent's children
        self.steps: Steps | None = None  # until it starts
        self.has_ended = False
        self.value: Any = None
        self.request: Any = None  # what it waits on
        self.undrawn: Iterator[Any] | None = None  # the rest of a batch
        self.children: list[SubSolver] = []
        self.replies: list[Any] | None = None  # a place for each, while they are wanted
        self.missing = 0
        self.error: BaseException | None = None  # to raise in it when it is resumed

    def keep(self, value: Any) -> None:
        self.value = value


class Query:
    """A request that has been drawn from a sub-solver, and the place for its reply."""

    __slots__ = ("asker", "place", "replies", "request")

    def __init__(self, asker: SubSolver, request: Any, replies: list[Any]) -> None:
        self.asker = asker
        self.request = request
        self.replies = replies
        self.place = len(replies)
        replies.append(None)

    def is_wanted(self) -> bool:
        """Tell whether its asker still waits for it, and has not failed or been cancelled."""
        return self.asker.replies is self.replies


class Scheduler:
    """Steps a tree of sub-solvers. The caller draws their queries, and settles them in any order.

    Args:
        root: The top of the tree. The others are made of the same class.
        ahead: How many requests of one batch may be drawn and not yet settled.
        guard: Wraps the steps of all but the root.
        on_abandon: Is called with a sub-solver whose drawn queries are no longer wanted.
    """

    def __init__(
        self,
        root: SubSolver,
        ahead: int,
        guard: Guard | None = None,
        on_abandon: Callable[[Any], None] = lambda sub: None,
    ) -> None:
        self.root = root
        self.runnable = deque([root])
        self._asking: deque[tuple[SubSolver, Any]] = deque()  # each with its `replies` back then
        self._ahead = ahead
        self._guard = guard
        self._on_abandon = on_abandon

    def step(self) -> Generator[Any, Any, None]:
        """Run the first runnable sub-solver up to its next request, or to its end.

        Yields the event loop's objects that it awaits. What the root raises is raised here.
        """
        sub = self.runnable.popleft()
        if sub.has_ended:
            return
        steps = sub.steps or self._start(sub)
        resume: Callable[[Any], Any] = steps.send if sub.error is None else steps.throw
        value: Any = sub.replies if sub.error is None else sub.error
        if sub.error is None and value and not isinstance(sub.request, (Batch, Together)):
            value = value[0]
        sub.replies = sub.error = None
        sub.children = []
        while True:
            try:
                awaited = resume(value)
            except StopIteration:
                return self._finish(sub)
            except BaseException as error:
                failure = error
                break
            if isinstance(awaited, Request):
                return self._wait_on(sub, awaited)
            try:
                resume, value = steps.send, (yield awaited)
            except GeneratorExit:
                raise
            except BaseException as error:
                resume, value = steps.throw, error
        sub.has_ended = True
        if sub.parent is None:
            raise failure
        later = yield from self.cancel_below(sub.parent)
        if later is not None and later is not failure:
            later.__context__ = failure  # as when a `finally` block raises
        return self.fail(sub.parent, failure if later is None else later)

    def _start(self, sub: SubSolver) -> Steps:
        running, sub.running = sub.running, None
        steps = requests_of(lambda: running, sub.keep)
        sub.steps = self._guard(steps) if self._guard and sub.parent else steps
        return sub.steps

    def _finish(self, sub: SubSolver) -> None:
        sub.has_ended = True
        if sub.parent is not None and sub.parent.replies is not None:
            sub.parent.replies[sub.place] = sub.value
            self._count_down(sub.parent)

    def _wait_on(self, sub: SubSolver, request: Any) -> None:
        sub.request, sub.replies, sub.missing = request, [], 1
        if type(request) is Together:
            sub.children = [type(sub)(x, sub, place) for place, x in enumerate(request.solvers)]
            sub.replies = [None] * len(sub.children)
            sub.missing += len(sub.children)
            self.runnable += sub.children
            self._count_down(sub)
            return
        if type(request) is Batch:
            sub.undrawn = _requests_in(request)  # its end counts as one more missing reply
        self._asking.append((sub, sub.replies))

    def _count_down(self, sub: SubSolver) -> None:
        sub.missing -= 1
        if not sub.missing:
            self.runnable.append(sub)
        elif sub.missing == self._ahead and sub.undrawn is not None:
            self._asking.append((sub, sub.replies))

    def draw(self) -> Query | None:
        """Return the next query, or None if there is none for now. Batches take turns."""
        while self._asking:
            sub, replies = self._asking.popleft()
            if sub.replies is None or sub.replies is not replies:
                continue
            if sub.undrawn is None:
                return Query(sub, sub.request, sub.replies)
            try:
                request = next(sub.undrawn)
            except BaseException as error:
                # An error is held back, so that the queries before it are answered.
                sub.undrawn, sub.error = None, None if type(error) is StopIteration else error
                self._count_down(sub)
                continue
            sub.missing += 1
            if sub.missing <= self._ahead:
                self._asking.append((sub, sub.replies))
            return Query(sub, request, sub.replies)
        return None

    def settle(self, query: Query, reply: Any) -> None:
        """Give a query its reply, unless that is no longer wanted."""
        if query.asker.replies is query.replies:
            query.replies[query.place] = reply
            self._count_down(query.asker)

    def fail(self, sub: SubSolver, error: BaseException) -> None:
        """Stop a sub-solver's wait, and have the error raised in it."""
        self._abandon(sub)
        sub.error = error
        self.runnable.append(sub)

    def _abandon(self, sub: SubSolver) -> None:
        sub.replies = sub.undrawn = None
        self._on_abandon(sub)

    def cancel_below(
        self, top: SubSolver, reason: BaseException | None = None
    ) -> Generator[Any, Any, BaseException | None]:
        """Unwind all of a node's descendants, children first. Return the last error of theirs."""
        below = list(top.children)
        for sub in below:
            below += sub.children
            self._abandon(sub)
        failure = None
        for sub in reversed(below):
            try:
                if sub.steps is None:
                    discard(sub.running)
                elif not sub.has_ended:
                    yield from unwind(sub.steps, reason)
            except GeneratorExit:
                raise
            except BaseException as error:
                failure = failure if error is reason else error
            sub.has_ended, sub.running, sub.children = True, None, []
        return failure


def _requests_in(batch: Batch) -> Iterator[Any]:
    for request in batch.requests:
        if type(request) is not Request and type(request) is not Call:
            raise not_a_request("a batch holds", request)
        yield request


def discard(running: Any) -> None:
    """Close coroutines that will never start, or Python would warn that they were not awaited."""
    unstarted = [running]
    for each in unstarted:
        if type(each) is Together:
            unstarted += each.solvers
        elif hasattr(each, "cr_frame"):
            each.close()
