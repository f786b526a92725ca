"""Chooses where cases are judged."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from .._core.errors import UsageError
from .._engine.watchdog import Watchdog
from .._programs.host import Host
from .._programs.offloading import off_loop
from .runner import Runner
from .work import Pool, Setup

MAX_JOBS = 1024


@dataclass(frozen=True)
class Workers:
    """The caller's choice of where cases are judged, from which `open_pool` makes a pool."""

    jobs: int = 1
    scheduler: str | None = None
    owns_process: bool = False  # the command line does, so it may use signals and block its loop
    needs_worker: bool = False  # even for one job
    on_print: Callable[[bytes], None] | None = None  # gets what solvers print in a worker

    def __post_init__(self) -> None:
        if not (isinstance(self.jobs, int) and 1 <= self.jobs <= MAX_JOBS):
            raise UsageError(f"jobs must be from 1 to {MAX_JOBS:,}, not {self.jobs!r:.80}")
        if not (self.scheduler is None or (isinstance(self.scheduler, str) and self.scheduler)):
            raise UsageError(
                f"the scheduler is an address such as tcp://HOST:8786, not {self.scheduler!r:.80}"
            )


@asynccontextmanager
async def open_pool(setup: Setup, workers: Workers) -> AsyncIterator[Pool]:
    """Open the pool that suits these workers: a cluster, worker processes or this loop."""
    is_at_risk = workers.owns_process and any(each.can_hang_us for each in setup.entrants)
    if workers.scheduler is not None:
        from .cluster import open_cluster

        async with open_cluster(setup, workers.scheduler, workers.owns_process) as cluster:
            yield cluster
    elif workers.jobs > 1 or workers.needs_worker or is_at_risk:
        from .pickling import pack
        from .processes import open_processes

        packed = await off_loop(None, lambda: pack(setup))
        async with open_processes(packed, setup.limits, workers.jobs, workers.on_print) as pool:
            yield pool
    elif workers.owns_process:
        with Host(dedicated=setup.concurrency == 1) as host, Watchdog(setup.limits) as watchdog:
            yield Runner(setup, host, watchdog)
    else:
        async with Host() as host:
            yield Runner(setup, host)
