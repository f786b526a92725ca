"""Chooses where cases are judged and by which route, and judges them on the current loop."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

import anyio

from .._dialogue.judging import Judge, SolverSpec, Undecided
from .._dialogue.watchdog import Watchdog
from .._problems.task import Task
from .._process.concurrency import off_loop, run_concurrently
from .._process.host import Host
from .._rules.checking import check_count, wrong_argument
from .._rules.interaction import Observer, report_of
from .._rules.report import Report
from .case_runner import CaseRunner
from .summary import Tally
from .work import TICKET, Outcome, Pool, Setup, Work, ends_work

MAX_JOBS, MAX_CONCURRENCY = 1024, 1_000_000

_TURN = 0.002  # what each other interaction on the loop may add to one's waiting

LONG = 2000  # queries

Attempt = Callable[[Task, SolverSpec], Awaitable[Report]]


@dataclass(frozen=True)
class Workers:
    """The caller's choice of where cases are judged, and what it allows us to do."""

    jobs: int = 1
    scheduler: str | None = None
    concurrency: int = 1  # interactions at once on each loop
    # Only a command sets this. We may then block its loop, and take its signals and its stdout.
    owns_process: bool = False
    needs_worker: bool = False  # even for one job
    on_print: Callable[[bytes], None] | None = None  # gets what solvers print in a worker

    def __post_init__(self) -> None:
        check_count("jobs", self.jobs, high=MAX_JOBS)
        check_count("concurrency", self.concurrency, high=MAX_CONCURRENCY)
        if not (self.scheduler is None or (isinstance(self.scheduler, str) and self.scheduler)):
            rule = "an address such as tcp://HOST:8786"
            raise wrong_argument("the scheduler", rule, self.scheduler)

    def must_isolate(self, specs: Iterable[SolverSpec]) -> bool:
        """Tell whether one of these solvers needs a worker, which can be killed if it hangs."""
        return self.needs_worker or (self.owns_process and any(x.can_hang_us for x in specs))


@asynccontextmanager
async def open_pool(setup: Setup, workers: Workers) -> AsyncIterator[Pool]:
    """Open the pool that suits these workers: a cluster, worker processes or this loop."""
    if workers.scheduler is not None:
        from .cluster import open_cluster

        async with open_cluster(setup, workers.scheduler, workers.owns_process) as cluster:
            yield cluster
    elif workers.jobs > 1 or workers.must_isolate(setup.specs):
        from .processes import open_processes, pack

        packed = await off_loop(lambda: pack(setup))
        async with open_processes(packed, setup.limits, workers.jobs, workers.on_print) as pool:
            yield pool
    else:
        watchdog = Watchdog(setup.limits) if workers.owns_process else None
        async with CaseRunner(watchdog, setup.is_long, setup.concurrency) as runner:
            yield LocalPool(setup, runner)


class LocalPool:
    """Judges work on the current loop. Each worker of any other pool has one of these."""

    stride = 0.1

    def __init__(self, setup: Setup, runner: CaseRunner) -> None:
        self.width = min(2, setup.concurrency)  # a second piece fills the places that one leaves
        self._setup = setup
        self._runner = runner
        self._places = anyio.Semaphore(setup.concurrency, fast_acquire=True)
        self._direct = direct_first(setup, runner.host)
        limits, slack = setup.limits, _TURN * (setup.concurrency - 1)
        self._limits = limits._replace(
            wall=limits.wall + slack, judge_time=limits.judge_time + slack
        )

    async def run(self, work: Work, observe: Observer | None = None, ticket: int = 0) -> Outcome:
        setup, judge, host = self._setup, self._runner.judge, self._runner.host
        cases = await setup.cases(work.numbers, host) if work.given is None else work.given
        spec, limits = setup.specs[work.spec], self._limits
        if work.is_fresh:
            spec, limits = spec.afresh(), setup.limits
        direct = None if observe or work.is_fresh else self._direct
        reports: dict[int, Report] = {}
        started, stop, began = 0, len(cases), 0.0
        is_last = len(cases) < len(work.numbers)

        async def judge_in_turn() -> None:
            nonlocal started, stop, is_last, began
            async with self._places:
                began = began or perf_counter()
                while started < stop:
                    place, started = started, started + 1
                    case, number = cases[place], ticket * TICKET + place
                    if fault := work.decided.get(place):
                        report = report_of(fault, case)
                        report.solver = spec.name
                    elif direct is None:
                        report = await judge(setup.task, spec, case, limits, observe, number)
                    else:
                        attempt = partial(judge, case=case, limits=limits, number=number)
                        report = await direct.judge(spec, attempt)
                    reports[place], now = report, perf_counter()
                    if ends_work(report, work.keep_going):
                        stop, is_last = min(stop, place + 1), True
                    if now > began + work.patience and started < stop:
                        stop, is_last = started, False
                    await host.slice.yield_if_due()

        await run_concurrently(min(setup.concurrency, len(cases)), judge_in_turn)
        tally = Tally(work.keeps_scores)
        for place in range(stop):
            tally.add(work.numbers[place], reports[place])
        wanted = [reports[place] for place in range(stop)] if work.wants_reports else []
        return Outcome(tally, wanted, is_last, perf_counter() - began if began else 0.0)


class DirectFirst:
    """Tries the direct route for the solvers that are likely to pass on it.

    Nobody then sees the dialogue, so this is only for reports that would not show it: those of
    `verify`, and those of binary dialogues, which have no queries to count.

    A test that does not pass in that way is judged again through the relay, as are all later ones.
    """

    def __init__(self, setup: Setup, direct: Judge) -> None:
        self._relayed = setup.task
        self._direct = replace(setup.task, judge=direct)
        self._counts_queries = setup.counts_queries
        self._is_joined = dict.fromkeys(setup.starts_direct, True)

    async def judge(self, spec: SolverSpec, attempt: Attempt) -> Report:
        """Judge one case, by calling `attempt` on either route or on both in turn."""
        failed = None
        if self._is_joined.get(spec.name) and spec.can_be_joined:
            with suppress(Undecided):
                report = await attempt(self._direct, spec)
                if report.accepted:
                    return report
                failed = report
            self._is_joined[spec.name] = False
        report = await attempt(self._relayed, spec)
        if not report.accepted:
            return report
        if report._is_binary or (report.queries >= LONG and not self._counts_queries):
            self._is_joined.setdefault(spec.name, True)
        return failed or report  # a solver that fails only at times gets no second chance


def direct_first(setup: Setup, host: Host) -> DirectFirst | None:
    """Return the route, if the setup's judge and this system can take it."""
    direct = setup.task.judge.joined_directly()
    return DirectFirst(setup, direct) if direct and host.system.can_join else None
