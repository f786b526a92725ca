"""Defines `verify`, which checks a package's submissions against what the package expects."""

from __future__ import annotations

import os

from .._rules.checking import check_switches, checked_path
from .._rules.limits import Limits
from .._runs.outputs import Inputs
from .._runs.pools import Workers
from .._runs.verify import Verification, Verified
from .arguments import AnyProblem, guard_outputs, load_task


async def verify(
    package: AnyProblem,
    *,
    every_test: bool = False,
    limits: Limits | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    results: str | os.PathLike[str] | None = None,
    sandbox: bool = False,
    warm_start: bool = True,
) -> list[Verified]:
    """Judge a package's submissions against what it expects, and return a row for each, by name.

    Args:
        package: A folder or a zip, or what `load_problem` has made of one.
        every_test: Whether to run even the tests that can no longer change a row.
        limits: Those that replace the package's own.
        jobs: The number of worker processes. With 1, everything runs on the caller's loop.
        scheduler: The address of a Dask scheduler, whose workers then do the judging.
        results: A JSON Lines file to append to, and to resume from.
        sandbox: As in `Program`, for every submission.
        warm_start: As in `Program`, for every submission.

    Raises:
        UsageError: An argument is wrong, or the package cannot be read or has no submissions.
    """
    check_switches(every_test=every_test, sandbox=sandbox, warm_start=warm_start)
    workers, path = Workers(jobs, scheduler), checked_path("results", results)
    task = (await load_task(package)).confined(sandbox, warm_start)
    await guard_outputs({"results": path}, Inputs(task, named=[package]))
    verification = Verification(task, workers, limits or Limits(), every_test, path)
    await verification.run()
    return verification.rows()
