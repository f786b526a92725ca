"""`asyncquery verify`: check that a package's submissions do as the package expects."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from .._api.verification import verify
from .._core.errors import Verdict
from .._evaluation.verify import Verification
from .._packages import open_package
from .._tasks.interactor import face_of
from .options import jobs_from, limits_from
from .process import Output, until_signal, warn
from .status import ACCEPTED, BAD_CALL, INTERRUPTED, JUDGE_FAILED, REJECTED


def main(options: Namespace) -> int:
    """Judge the submissions, print a row for each, and return the exit status."""
    output, package = Output(options.json), open_package(Path(options.problem))
    _, interrupted, verification = until_signal(
        lambda: verify(
            face_of(package),
            every_test=options.all,
            limits=limits_from(options),
            jobs=jobs_from(options),
            scheduler=options.scheduler,
            results=options.results,
            sandbox=options.sandbox,
            warm_start=not options.no_warm_start,
        ),
        _progress,
    )
    if verification is None:
        return INTERRUPTED
    rows = verification.rows()
    if output.as_json:
        for row in rows:
            output.record(row.to_dict())
    else:
        from .._views.verifications import verification_view

        time = verification.limits and verification.limits.time
        is_derived = not (options.time_limit or package.limits.time)
        output.show(verification_view(package, rows, time, is_derived))
    for warning in dict.fromkeys(each for row in rows for each in row.warnings):
        warn(warning)
    if interrupted:
        return INTERRUPTED
    unexpected = [row.verdict for row in rows if not row.as_expected]
    for verdict, code in ((Verdict.JE, JUDGE_FAILED), (None, BAD_CALL)):
        if verdict in unexpected:
            return code
    return REJECTED if unexpected else ACCEPTED


def _progress(verification: Verification | None) -> tuple[float | None, str]:
    if verification is None or verification.limits is None:
        return None, "building and timing the submissions"
    done, count = len(verification.rows()), len(verification.task.submissions)
    return done / count, f"{done} of {count} submissions"
