"""Checks a package."""

from __future__ import annotations

from .._core.errors import UsageError
from .._core.limits import Limits
from .._evaluation.verify import Verification, Verified
from .arguments import AnyProblem, as_task
from .front_end import FRONT_END


async def verify(
    package: AnyProblem, *, every_test: bool = False, limits: Limits | None = None, jobs: int = 1
) -> list[Verified]:
    """Judge a package's submissions against what it expects of them."""
    task, front_end = as_task(package), FRONT_END.get()
    if not task.submissions:
        raise UsageError(f"{task.name} has no submissions to verify")
    verification = Verification(task, front_end.workers(jobs), every_test)
    front_end.on_start(verification)
    await verification.run(limits or Limits())
    return sorted(verification.results, key=lambda result: result.submission.name)
