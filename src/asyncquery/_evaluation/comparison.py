"""Does the work of `compare`, which judges several solvers on the same cases."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .._core.case import Case
from .._core.errors import Verdict
from .._programs.offloading import off_loop
from .evaluation import Entry, Evaluation, call
from .standings import add_standings
from .summary import Failure, Summary


@dataclass
class Comparison:
    """Judges each solver up to its first failure, or on every case if the problem gives scores.

    For most problems, we learn that they give scores only when the first score comes. The solvers
    that were stopped before then go on in a second pass.
    """

    evaluation: Evaluation
    count: int  # of cases, at the most
    minimize: bool = False
    on_summary: Callable[[Summary], object] | None = None

    def __post_init__(self) -> None:
        self.setup, self.entries = self.evaluation.setup, self.evaluation.entries
        self._is_scored = self.setup.is_scored or self.minimize
        self._is_pass_fail = False  # a case was accepted with no score
        self._summaries: dict[int, Summary] = {}
        self._announced: set[int] = set()

    async def run(self) -> list[Summary]:
        """Judge every solver, and return their summaries in the order given."""
        evaluation, rule = self.evaluation, self.evaluation.up_to(self.count)
        evaluation.keep_going |= self._is_scored
        async with evaluation.open() as pool:
            await evaluation.advance_all(pool, rule, self._conclude)
            if self._is_scored and not evaluation.keep_going:
                evaluation.keep_going = True
                stopped = [entry for entry in self.entries if entry.tally.failures]
                for entry in stopped:
                    del self._summaries[entry.index]
                await evaluation.advance_all(pool, rule, self._conclude, stopped)
        summaries = await off_loop(None, self.summaries)
        await self._announce()
        return summaries

    def summaries(self) -> list[Summary]:
        """Return the summaries of the solvers that are done, in the order given.

        It may be called after Ctrl-C.
        """
        done = [entry for entry in self.entries if entry.index in self._summaries]
        if self._is_scored and not self.evaluation.keep_going:  # the second pass never came
            done = [entry for entry in done if not entry.tally.failures]
        summaries = [self._summaries[entry.index] for entry in done]
        if self.setup.is_scored or any(entry.tally.score is not None for entry in done):
            for entry, summary in zip(done, summaries):
                summary.scores = list(entry.tally.scores)
            totals = [each.score for each in summaries] if self.setup.is_scored else None
            add_standings(summaries, self.minimize, totals)
        return summaries

    def status(self) -> tuple[float | None, str]:
        """Return the share that is done, and a few words."""
        done, count = len(self._summaries), len(self.entries)
        return done / count, f"{done} of {count} solvers"

    async def _conclude(self, entry: Entry) -> None:
        """Make the summary of a solver that is done, and announce it if it is final."""
        failure = await self.evaluation.first_failure(entry)
        if (ruling := self.evaluation.overruled(entry)) is not None:
            failure = Failure(ruling, Case(), "", ruling)
        summary = self._summaries[entry.index] = self.evaluation.summary(entry, failure)
        if self.setup.is_scored:
            summary.score = self.setup.task.score(entry.reports)
            summary.subtasks = self.setup.task.subtask_scores(entry.reports)
        self._is_scored |= entry.tally.score is not None
        self._is_pass_fail |= entry.tally.score is None and Verdict.AC in summary.verdicts
        if self._is_pass_fail and not self._is_scored:  # so no summary depends on another
            await self._announce()

    async def _announce(self) -> None:
        for index in sorted(self._summaries.keys() - self._announced):
            if index not in self._announced:  # another lane may have come here during a call
                self._announced.add(index)
                await call(self.on_summary, self._summaries[index])
