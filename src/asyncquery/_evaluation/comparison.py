"""Does the work of `compare`, which judges several solvers on the same cases."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .._core.case import Case
from .._core.errors import Verdict
from .._core.limits import Limits
from .._core.report import Report
from .._engine.stage import Entrant
from .._programs.offloading import off_loop
from .._tasks.task import Task
from .evaluation import Evaluation, Progress, call
from .pools import Workers, open_pool
from .scope import Scope
from .standings import add_standings
from .summary import Failure, Summary
from .task_limits import limits_for
from .work import Setup

_CASES = 50  # by default, where they are generated


async def prepare_comparison(
    task: Task,
    entrants: Sequence[Entrant],
    scope: Scope,
    limits: Limits | None,
    workers: Workers,
    results: Path | None = None,
    on_report: Callable[[Report], object] | None = None,
    on_summary: Callable[[Summary], object] | None = None,
) -> Comparison:
    """Plan a comparison and settle its limits, for which a package may have to be timed."""
    if scope.cases is None and scope.size is None and not scope.families:
        task = task.graded()
    if scope.plan(task).is_endless:
        scope = replace(scope, cases=scope.cases or _CASES)
    # One file that never yields must not hang a grader. Only the caller's own judge rules that out.
    is_risky = any(each.is_a_file for each in entrants)
    workers = replace(workers, needs_worker=is_risky and task.cases.can_be_reloaded)
    allowed = await limits_for(task, limits, workers)
    setup = Setup(task, entrants, allowed, scope.plan(task), workers.concurrency)
    evaluation = Evaluation(
        setup,
        workers,
        scope.keep_going,
        results,
        on_report,
        unrunnable_is_ce=True,
        keeps_scores=True,
    )
    return Comparison(evaluation, scope.count(), on_summary)


@dataclass
class Comparison:
    """Judges each solver up to its first failure, or on every case if the problem gives scores.

    For most problems, we learn that they give scores only when the first score comes. The solvers
    that were stopped before then go on in a second pass.
    """

    evaluation: Evaluation
    count: int  # of cases, at the most
    on_summary: Callable[[Summary], object] | None = None

    def __post_init__(self) -> None:
        self.setup, self.solvers = self.evaluation.setup, self.evaluation.solvers
        self._is_scored = self.setup.is_scored or self.setup.task.minimize
        self._is_pass_fail = False  # a case was accepted with no score
        self._summaries: dict[int, Summary] = {}
        self._announced: set[int] = set()

    async def run(self) -> list[Summary]:
        """Judge every solver, and return their summaries in the order given."""
        evaluation, rule = self.evaluation, self.evaluation.up_to(self.count)
        evaluation.keep_going |= self._is_scored
        async with evaluation.open(), open_pool(self.setup, evaluation.workers) as pool:
            await evaluation.judge_cases(pool, rule, self._conclude)
            if self._is_scored and not evaluation.keep_going:
                evaluation.keep_going = True
                stopped = [progress for progress in self.solvers if progress.tally.failures]
                for progress in stopped:
                    del self._summaries[progress.index]
                await evaluation.judge_cases(pool, rule, self._conclude, stopped)
        summaries = await off_loop(None, self.summaries)
        await self._announce()
        return summaries

    def summaries(self) -> list[Summary]:
        """Return the summaries of the solvers that are done, in the order given.

        It may be called after Ctrl-C.
        """
        done = [progress for progress in self.solvers if progress.index in self._summaries]
        if self._is_scored and not self.evaluation.keep_going:  # the second pass never came
            done = [progress for progress in done if not progress.tally.failures]
        summaries = [self._summaries[progress.index] for progress in done]
        if self.setup.is_scored or any(progress.tally.score is not None for progress in done):
            for progress, summary in zip(done, summaries):
                summary.scores = list(progress.tally.scores)
            totals = [each.score for each in summaries] if self.setup.is_scored else None
            add_standings(summaries, self.setup.task.minimize, totals)
        return summaries

    def status(self) -> tuple[float | None, str]:
        """Return the share that is done, and a few words."""
        done, count = len(self._summaries), len(self.solvers)
        return done / count, f"{done} of {count} solvers"

    async def _conclude(self, progress: Progress) -> None:
        """Make the summary of a solver that is done, and announce it if it is final."""
        failure = await self.evaluation.first_failure(progress)
        if (ruling := self.evaluation.overruled(progress)) is not None:
            failure = Failure(ruling, Case(), "", ruling)
        summary = self._summaries[progress.index] = self.evaluation.summary(progress, failure)
        if self.setup.is_scored:
            summary.score = self.setup.task.score(progress.reports)
            summary.subtasks = self.setup.task.subtask_scores(progress.reports)
        self._is_scored |= progress.tally.score is not None
        self._is_pass_fail |= progress.tally.score is None and Verdict.AC in summary.verdicts
        if self._is_pass_fail and not self._is_scored:  # so no summary depends on another
            await self._announce()

    async def _announce(self) -> None:
        for index in sorted(self._summaries.keys() - self._announced):
            self._announced.add(index)
            await call(self.on_summary, self._summaries[index])
