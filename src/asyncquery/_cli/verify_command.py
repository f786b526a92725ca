from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from .._core.errors import UsageError, Verdict, counted
from .._core.limits import Allowance
from .._packages import open_package
from .._stress.verify import Verification, Verified
from .._views.progress import progress
from .._views.text import safe
from .options import confined, limits_from, placing_from
from .process import Output, until_signal
from .status import ACCEPTED, BAD_CALL, INTERRUPTED, JUDGE_FAILED, REJECTED


def main(options: Namespace) -> int:
    output, package = Output(options.json), open_package(Path(options.problem))
    submissions = package._submissions
    if not submissions:
        raise UsageError(f"{package.name} has no submissions to verify")
    for submission in submissions:
        submission.program = confined(submission.program, options)
    results: list[Verified] = []
    held: list[Allowance] = []

    def status() -> tuple[float, str]:
        return len(results) / len(submissions), f"{len(results)} of {len(submissions)} submissions"

    async def verify() -> None:
        verification = Verification(package, placing_from(options), options.all, results.append)
        async with progress(status):
            held.append(await verification.run(limits_from(options)))

    interrupted = until_signal(verify)
    results.sort(key=lambda result: result.submission.name)
    unexpected = [result.verdict for result in results if result.complaint is not None]
    if output.as_json:
        for result in results:
            output.record(result.to_dict())
    else:
        from .._views.summaries import verification_view

        facts = f"{package.name}: {counted(len(package._tests), 'test')}"
        derived = "" if options.time_limit or package.limits.time else " (derived)"
        facts += f", time limit {held[0].time:g} s{derived}" if held else ""
        ending = (
            f"{len(results) - len(unexpected)} of {len(submissions)} submissions are as expected."
        )
        output.show([safe(facts), *verification_view(results, len(package._tests)), ending])
    if interrupted:
        return INTERRUPTED
    for verdict, code in ((Verdict.JE, JUDGE_FAILED), (None, BAD_CALL)):
        if verdict in unexpected:
            return code
    return REJECTED if unexpected else ACCEPTED
