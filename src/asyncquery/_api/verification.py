"""Defines `verify`, which checks a package's submissions against what the package expects."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from .._core.errors import UsageError
from .._core.limits import Limits, settle
from .._evaluation.verified import Verified
from .._evaluation.verify import Verification
from .arguments import AnyProblem, load_task
from .front_end import FRONT_END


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
    if not isinstance(results, str | os.PathLike | None):
        raise UsageError(f"results is the path of a file, not {results!r:.80}")
    task, front_end = await load_task(package), FRONT_END.get()
    if not task.submissions:
        raise UsageError(f"{task.name} has no submissions to verify")
    settle(limits, task.limits)  # refuses what is not a Limits
    submissions = [
        replace(each, program=replace(each.program, sandbox=sandbox, warm_start=warm_start))
        for each in task.submissions
    ]
    verification = Verification(
        replace(task, submissions=submissions),
        front_end.workers(jobs, scheduler),
        limits or Limits(),
        every_test,
        None if results is None else Path(results),
    )
    front_end.on_start(verification)
    await verification.run()
    return verification.rows()
