"""Does the work of `run`, which judges one solver on one case or on all of a task's tests."""

from __future__ import annotations

from dataclasses import replace
from time import perf_counter

from .._core.errors import counted
from .._core.report import Report
from .evaluation import Evaluation
from .pools import open_pool

_HEAD_START = 0.3  # seconds; about what it takes to start workers


async def judge_one(evaluation: Evaluation, count: int) -> Report:
    """Judge one solver on so many cases, and return the first rejection or else the slowest.

    On a task with scores, a rejection is not the end.
    """
    evaluation.keep_going |= evaluation.setup.is_scored
    (entry,), workers, setup = evaluation.entries, evaluation.workers, evaluation.setup
    rule = evaluation.up_to(count)
    if workers.owns_process and workers.jobs > 1 and not setup.entrants[0].can_hang_us:
        # The command judges the first tests itself, so a few quick ones start no workers.
        async with evaluation.open(replace(workers, jobs=1)) as pool:
            until = perf_counter() + _HEAD_START
            while rule(entry) and perf_counter() < until:
                await evaluation.advance(pool, entry, evaluation.up_to(entry.upcoming + 1))
        if rule(entry):
            async with open_pool(setup, workers) as pool:
                await evaluation.advance(pool, entry, rule)
    else:
        await evaluation.run(rule)
    task, reports = evaluation.setup.task, entry.reports.values()
    score = task.score(entry.reports)
    report = evaluation.overruled(entry) or next((x for x in reports if not x.accepted), None)
    if report is None:
        report = max(reports, key=lambda each: each.cpu_time or each.timing.solver)
        if count > 1:
            passed = f"accepted on all {counted(count, 'test')}"
            scores = [each.score for each in reports if each.score is not None]
            if task.timed_as and scores:  # tests that were given have no groups to score them
                score = sum(scores)
                passed += f", with a mean score of {score / len(scores):.10g}"
            report.message = f"{passed}; this was the slowest"
    if evaluation.setup.is_scored or count > 1:
        report = replace(report, score=score, subtasks=task.subtask_scores(entry.reports))
    report.warnings += tuple(evaluation.warnings)
    return report
