"""Shows how a package's submissions did, beside what the package expects of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from .._rules.errors import Verdict, counted
from .terminal import badge, table
from .text import clipped, colour, duration, indented, safe

if TYPE_CHECKING:
    from .._problems.expectations import Submission
    from .._problems.task import Task
    from .._runs.verify import Verified

_LEGEND = (
    ". accepted, W wrong, T time, R run-time error, O output, C compile, J judge, - not needed"
)
_MARKS = {Verdict.AC: ".", Verdict.PE: "W", Verdict.QLE: "W", Verdict.ILE: "T", Verdict.MLE: "R"}
_GRID_WIDTH = 50
_GRID_WIDTH_BESIDE_SUBTASKS = 16


def verification_view(
    task: Task, rows: Sequence[Verified], time_limit: float | None, is_derived: bool
) -> Iterator[RenderableType]:
    """Show a table of the submissions that were judged, and why any is not as expected."""
    facts = f"{task.name}: {counted(len(task.tests), 'test')}"
    if time_limit is not None:
        facts += f", time limit {time_limit:g} s" + " (derived)" * is_derived
    yield safe(facts)
    yield _table(task, rows)
    yield Text(_LEGEND, "dim")
    unexpected = [row for row in rows if not row.as_expected]
    for row in unexpected:
        yield Text(safe(f"{row.submission}: {clipped(row.message, 1, 300)}"), "red")
        if row.detail:
            yield indented(clipped(row.detail, 10))
    yield f"{len(rows) - len(unexpected)} of {len(task.submissions)} submissions are as expected."


def _table(task: Task, rows: Sequence[Verified]) -> RenderableType:
    subtasks = [group.name for group in task.subtasks()]
    expected = {each.name: _expected(each) for each in task.submissions}
    width = _GRID_WIDTH_BESIDE_SUBTASKS if subtasks else _GRID_WIDTH
    lines = [
        [
            Text("ok", "green") if row.as_expected else Text("NO", "bold red"),
            row.submission,
            expected[row.submission],
            badge(row.verdict),
            *[row.score] * task.is_scored,
            *map(row.subtasks.get, subtasks),
            duration(row.slowest),
            _grid([row.tests.get(test.name) for test in task.tests], width),
        ]
        for row in rows
    ]
    scores = [">score"] * task.is_scored + [">" + x.removeprefix("secret/") for x in subtasks]
    return table(["", "submission", "expected", "got", *scores, ">CPU", "tests"], lines)


def _expected(submission: Submission) -> str:
    first = submission.expectations[0]
    return "part" if first.is_partial else "/".join(sorted(first.required)) or "any"


def _grid(verdicts: Sequence[Verdict | None], width: int) -> Text:
    """Draw a mark for each test. With many, a mark stands for several, and shows a fault first."""
    each = -(-len(verdicts) // width)
    grid = Text()
    for start in range(0, len(verdicts), each):
        seen = [verdict for verdict in verdicts[start : start + each] if verdict is not None]
        faults = [verdict for verdict in seen if verdict is not Verdict.AC] or seen
        if faults:
            grid.append(_MARKS.get(faults[0], faults[0].value[0]), colour(faults[0]))
        else:
            grid.append("-", "dim")
    return grid
