"""A package's submissions against what it expects, for a person."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from .._core.errors import Verdict
from .terminal import badge, colour, indented, table
from .text import clipped, duration, safe

if TYPE_CHECKING:
    from .._evaluation.verify import Verified

_MARKS = {Verdict.AC: ".", Verdict.PE: "W", Verdict.QLE: "W", Verdict.ILE: "T", Verdict.MLE: "R"}
_GRID_WIDTH = 50


def verification_view(results: Sequence[Verified], tests: int) -> Iterator[RenderableType]:
    is_scored = any(result.score is not None for result in results)
    rows = []
    for result in results:
        first = result.submission.expectations[0]
        expected = "part" if first.is_partial else "/".join(sorted(first.required)) or "any"
        mark = Text("ok", "green") if result.complaint is None else Text("NO", "bold red")
        facts = [*[result.score] * is_scored, duration(result.slowest), _grid(result, tests)]
        rows.append([mark, result.submission.name, expected, badge(result.verdict), *facts])
    yield table(
        ["", "submission", "expected", "got", *[">score"] * is_scored, ">CPU", "tests"], rows
    )
    yield Text(". accepted, W wrong, T time, R run-time error, J judge error, - not needed", "dim")
    for result in results:
        if result.complaint is not None:
            yield Text(
                safe(f"{result.submission.name}: {clipped(result.complaint, 1, 300)}"), "red"
            )
            failed = [x for x in result.reports.values() if x.verdict in (Verdict.CE, Verdict.JE)]
            if failed and failed[0].detail:
                yield indented(clipped(failed[0].detail, 10))


def _grid(result: Verified, tests: int) -> Text:
    """With many tests, a mark stands for several, and shows the first fault among them."""
    each = -(-tests // _GRID_WIDTH)
    grid = Text()
    for start in range(0, tests, each):
        seen = [
            result.reports[n].verdict for n in range(start, start + each) if n in result.reports
        ]
        faults = [verdict for verdict in seen if verdict is not Verdict.AC] or seen
        if faults:
            grid.append(_MARKS.get(faults[0], faults[0].value[0]), colour(faults[0]))
        else:
            grid.append("-", "dim")
    return grid
