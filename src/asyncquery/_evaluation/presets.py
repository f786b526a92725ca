"""The evaluations behind `run` and `compare`."""

from __future__ import annotations

from collections.abc import Callable

from .._core.errors import counted
from .._core.report import Report
from .evaluation import Entry, Evaluation, Rule, call
from .summary import Summary


def _cases_to_judge(evaluation: Evaluation, count: int) -> Rule:
    """Return the rule for stopping. On a task with scores, a rejection is not the end."""
    evaluation.keep_going |= evaluation.setup.is_scored
    return evaluation.up_to(count)


async def judge_one(evaluation: Evaluation, count: int) -> Report:
    """Judge one solver on so many cases, and return the first rejection or else the slowest."""
    await evaluation.run(_cases_to_judge(evaluation, count))
    (entry,) = evaluation.entries
    reports = entry.reports.values()
    report = next((each for each in reports if not each.accepted), None)
    if report is None:
        report = max(reports, key=lambda each: each.cpu_time or each.timing.solver)
        if count > 1:
            report.message = f"accepted on all {counted(count, 'test')}; this was the slowest"
    if evaluation.setup.is_scored or count > 1:
        report.score = evaluation.setup.task.score(entry.reports)
        report.subtasks = evaluation.setup.task.subtask_scores(entry.reports)
    return report


async def judge_many(
    evaluation: Evaluation, count: int, on_summary: Callable[[Summary], object] | None
) -> list[Summary]:
    """Judge each solver on the same cases, and return their summaries in the order given."""
    summaries: dict[int, Summary] = {}

    async def conclude(entry: Entry) -> None:
        failure = None
        if entry.tally.failures:
            failure = await evaluation.failure(*evaluation.first_rejection(entry))
        summary = summaries[entry.index] = evaluation.summary(entry, failure)
        if evaluation.setup.is_scored:
            summary.score = evaluation.setup.task.score(entry.reports)
        await call(on_summary, summary)

    await evaluation.run(_cases_to_judge(evaluation, count), conclude)
    return [summaries[entry.index] for entry in evaluation.entries]
