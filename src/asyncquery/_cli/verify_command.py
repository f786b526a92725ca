from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from .._api.verification import verify
from .._core.errors import Verdict, counted
from .._packages import open_package
from .._tasks.interactor import face_of
from .._views.text import safe
from .options import confined, jobs_from, limits_from
from .process import Output, until_signal
from .status import ACCEPTED, BAD_CALL, INTERRUPTED, JUDGE_FAILED, REJECTED


def main(options: Namespace) -> int:
    output, package = Output(options.json), open_package(Path(options.problem))
    submissions, limits = package.submissions, limits_from(options)
    for submission in submissions:
        submission.program = confined(submission.program, options)
    _, interrupted, verification = until_signal(
        lambda: verify(
            face_of(package), every_test=options.all, limits=limits, jobs=jobs_from(options)
        ),
        lambda x: (
            len(x.results) / len(submissions),
            f"{len(x.results)} of {len(submissions)} submissions",
        ),
    )
    results = sorted(verification.results, key=lambda result: result.submission.name)
    unexpected = [result.verdict for result in results if result.complaint is not None]
    if output.as_json:
        for result in results:
            output.record(result.to_dict())
    else:
        from .._views.verifications import verification_view

        facts = f"{package.name}: {counted(len(package.tests), 'test')}"
        derived = "" if options.time_limit or package.limits.time else " (derived)"
        facts += (
            f", time limit {verification.limits.time:g} s{derived}" if verification.limits else ""
        )
        ending = (
            f"{len(results) - len(unexpected)} of {len(submissions)} submissions are as expected."
        )
        output.show([safe(facts), *verification_view(results, len(package.tests)), ending])
    if interrupted:
        return INTERRUPTED
    for verdict, code in ((Verdict.JE, JUDGE_FAILED), (None, BAD_CALL)):
        if verdict in unexpected:
            return code
    return REJECTED if unexpected else ACCEPTED
