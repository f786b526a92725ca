"""Makes a score that is not good enough a failure, which can be found and shrunk like any other."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from .._core.case import Case
from .._core.errors import Fault, UsageError, Verdict
from .._engine.stage import Judge, Stage
from .._tasks.task import Task


@dataclass(frozen=True)
class ScoreBar:
    """A judge that rules as another does, and then rejects a score that is worse than `bar`."""

    judge: Judge
    bar: float
    minimize: bool

    async def run(self, case: Case, stage: Stage) -> None:
        await self.judge.run(case, stage)
        if stage.interaction.fault is not None:
            return
        score = stage.interaction.score
        if score is not None and (score > self.bar if self.minimize else score < self.bar):
            side = "above the most allowed" if self.minimize else "below the least allowed"
            raise Fault(Verdict.WA, f"the score {score:.15g} is {side}, {self.bar:.15g}")

    def files(self) -> list[Path]:
        return self.judge.files()

    def secrets(self) -> list[Path]:
        return self.judge.secrets()

    def identity(self) -> object:
        return [self.judge.identity(), self.bar, self.minimize]


def with_score_bar(task: Task, min_score: float | None, minimize: bool) -> Task:
    """Return the task with a judge that rejects any case whose score is worse than `min_score`."""
    if min_score is None:
        return task
    if not (isinstance(min_score, (int, float)) and abs(min_score) < 1e300):
        raise UsageError(f"the score to reach must be a finite number, not {min_score!r:.80}")
    return replace(task, judge=ScoreBar(task.judge, float(min_score), bool(minimize)))
