"""Does the work of `run`, which judges one solver on one case or on all of a task's tests."""

from __future__ import annotations

from dataclasses import replace

from .._core.errors import counted
from .._core.report import Report
from .evaluation import Evaluation


async def judge_one(evaluation: Evaluation, count: int) -> Report:
    """Judge one solver on so many cases, and return the first rejection or else the slowest.

    On a task with scores, a rejection is not the end.
    """
    evaluation.keep_going |= evaluation.setup.is_scored
    await evaluation.run(evaluation.up_to(count))
    (entry,) = evaluation.entries
    reports = entry.reports.values()
    report = evaluation.overruled(entry) or next((x for x in reports if not x.accepted), None)
    if report is None:
        report = max(reports, key=lambda each: each.cpu_time or each.timing.solver)
        if count > 1:
            report.message = f"accepted on all {counted(count, 'test')}; this was the slowest"
    if evaluation.setup.is_scored or count > 1:
        task = evaluation.setup.task
        score, subtasks = task.score(entry.reports), task.subtask_scores(entry.reports)
        report = replace(report, score=score, subtasks=subtasks)
    report.warnings += tuple(evaluation.warnings)
    return report
