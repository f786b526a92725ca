"""Shows the results of `stress`, `compare` and `verify` on a terminal."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from .._rules.errors import Verdict, counted
from .._rules.report import Report
from .._runs.comparison import ranked
from .._runs.summary import Failure, Summary, Unfinished
from .reports import case_name, report_view
from .terminal import badge, number, table
from .text import clipped, colour, duration, indented, safe

_LUCK = 0.05  # a gap that chance gives this often is not called real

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


def verdict_counts(summary: Summary) -> Text:
    """Write how many cases got each verdict, as in "98 AC, 2 WA"."""
    counts = summary.verdicts.items()
    return Text(", ").join(
        Text(f"{count:,} {verdict}", colour(verdict)) for verdict, count in counts
    )


def summary_view(summary: Summary) -> Iterator[RenderableType]:
    """Show a stress test's totals, under its table of queries if that tells anything."""
    if summary.budgets and summary.queries and (summary.accepted or summary.cases > 1000):
        yield _budgets(summary.budgets)
    rate = (summary.cases - summary.resumed) / (summary.seconds or 1)
    line = Text(f"{counted(summary.cases, 'case')} in {duration(summary.seconds)}")
    line += f" ({rate:,.0f} a second)" if summary.cases - summary.resumed >= 500 else ""
    line = Text.assemble(line, ": " if summary.cases else "", verdict_counts(summary))
    if summary.score is not None and summary.accepted:
        line += f"; lowest score {number(summary.score)}"
    yield line


def _budgets(budgets: Sequence[Report]) -> Table:
    """Tabulate each family's most queries in each decade of sizes, and its tightest margin."""
    largest = max(report.size or 0 for report in budgets)
    steps = [10**power for power in range(1, 20) if 10**power < largest]
    bounds = [*steps[:: len(steps) // 4 + 1], largest]
    rows = []
    for family in dict.fromkeys(report.family for report in budgets):
        own = [report for report in budgets if report.family == family]
        most = [
            max((x.queries for x in own if low < (x.size or 0) <= high), default=None)
            for low, high in zip([-1, *bounds], bounds)
        ]
        limited = [report for report in own if report.margin is not None]
        tight = min(limited, key=lambda report: report.margin or 0, default=None)
        rows.append(
            [family or "all", *most, *([tight.margin, tight.size] if tight else [None] * 2)]
        )
    sizes = [f">size <= {bound:,}" if largest else ">queries" for bound in bounds]
    return table(["most queries", *sizes, ">least margin", ">at size"], rows)


def failure_view(failure: Failure, command: str | None = None) -> Iterator[RenderableType]:
    """Show a failure's report and case, where it was saved, and the command that repeats it."""
    yield from report_view(failure.report, brief=True)
    if failure.report.verdict is Verdict.CE:
        return
    if failure.text:
        yield Text("The case:", "dim")
        yield indented(clipped(failure.text, 12))
    if failure.flaky:
        yield Text("Flaky: this case does not fail every time.", "yellow")
    if failure.report is not failure.original:
        yield Text(safe(f"Shrunk from {case_name(failure.original)}."), "dim")
    if failure.case_file is not None:
        yield Text(safe(f"Saved as {failure.case_file}"))
    if command is not None:
        yield Text.assemble("Repeat it with: ", (safe(command), "bold"))


class Grid(NamedTuple):
    """A table for the terminal or a page. A heading that starts with `>` is of numbers."""

    headings: list[str]
    rows: list[list[object]]


def comparison_view(
    summaries: Sequence[Summary], unfinished: Sequence[Unfinished], minimize: bool
) -> Iterator[RenderableType]:
    """Show a comparison's tables, the best solver first, and the notes under them."""
    best_first = ranked(summaries, minimize)
    yield from interruption(summaries, unfinished)
    for place, grid in enumerate(grids(best_first, unfinished)):
        yield from [""] * bool(place)
        yield table(*grid)
    yield from (Text(safe(note), "dim") for note in notes(best_first))


def interruption(summaries: Sequence[Summary], unfinished: Sequence[Unfinished]) -> Iterator[str]:
    """Say that a comparison was interrupted, if that has left any solver unfinished."""
    if unfinished:
        everyone = counted(len(summaries) + len(unfinished), "solver")
        yield f"Interrupted, with {len(unfinished):,} of {everyone} unfinished and so not ranked."


def grids(best_first: Sequence[Summary], unfinished: Sequence[Unfinished]) -> Iterator[Grid]:
    """Yield the table of verdicts, and then those of scores and of subtasks, if there are any."""
    yield Grid(
        ["solver", "verdict", "cases", ">most queries", ">slowest", "first failure"],
        [*map(_verdict_row, best_first), *map(_unfinished_row, unfinished)],
    )
    if any(each.scores for each in best_first):
        headings = ["solver", ">mean", ">total", ">relative", ">wins", ">losses", ">ties", ">p"]
        digits = _digits_to_tell_apart({x.mean for x in best_first if x.mean is not None})
        yield Grid(headings, [_score_row(each, digits) for each in best_first])
    if subtasks := list(dict.fromkeys(name for each in best_first for name in each.subtasks)):
        yield Grid(
            ["solver", *(f">{name.removeprefix('secret/')}" for name in subtasks)],
            [[each.solver, *map(each.subtasks.get, subtasks)] for each in best_first],
        )


def _verdict_row(summary: Summary) -> list[object]:
    failed = summary.failure.report if summary.failure else None
    why = failed and ": ".join(filter(None, [case_name(failed), clipped(failed.message, 1, 120)]))
    most = summary.worst.queries if summary.worst else None
    facts = [verdict_counts(summary), most, duration(summary.slowest), why]
    return [summary.solver, badge(summary.verdict), *facts]


def _unfinished_row(solver: Unfinished) -> list[object]:
    name, _, counts, *rest = _verdict_row(solver.summary)
    assert isinstance(counts, Text)
    left = Text(f"{solver.unjudged:,} not judged", "yellow")
    return [name, badge(solver.verdict), Text(", ").join(filter(None, [counts, left])), *rest]


def _digits_to_tell_apart(means: set[float]) -> int:
    enough = (n for n in range(6, 16) if len({number(x, n) for x in means}) == len(means))
    return next(enough, 6)  # any that still look alike differ only by the noise of rounding


def _score_row(summary: Summary, digits: int) -> list[object]:
    mean = None if summary.mean is None else number(summary.mean, digits)
    chance = None if summary.p_value is None else _chance(summary.p_value)
    versus = [summary.wins, summary.losses, summary.ties, chance]
    return [summary.solver, mean, summary.total, f"{summary.relative or 0:.2%}", *versus]


def _chance(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.2g}"


def notes(best_first: Sequence[Summary]) -> Iterator[str]:
    """Say what the tables leave unsaid, and whether the leader is clearly ahead."""
    if resumed := sum(each.resumed for each in best_first):
        yield f"Resumed after {counted(resumed, 'case')}."
    if any(each.scores and each.mean is None for each in best_first):
        yield "A solver with a rejected case has no mean here, since 0 is not the worst score."
    if len(best_first) < 2 or (second := best_first[1]).p_value is None:
        return
    leader = best_first[0].solver
    yield f"Wins, losses and ties are against {leader}; p is from a two-sided sign test."
    wins, losses = second.wins or 0, second.losses or 0
    if not (wins or losses):
        yield f"{leader} and {second.solver} tie on every case."
    elif second.p_value >= _LUCK:
        yield f"Its lead over {second.solver} may be luck."
    elif losses > wins:
        yield f"Its lead over {second.solver} is more than luck."
    else:
        yield f"It ranks first, but {second.solver} wins more cases than luck would explain."


def verification_view(
    task: Task,
    rows: Sequence[Verified],
    unjudged: Collection[str],
    time_limit: float | None,
    is_derived: bool,
) -> Iterator[RenderableType]:
    """Show a table of the submissions, and why any is not as expected."""
    facts = f"{task.name}: {counted(len(task.tests), 'test')}"
    if time_limit is not None:
        facts += f", time limit {time_limit:g} s" + " (derived)" * is_derived
    yield safe(facts)
    yield from (Text(safe(f"Inferred: {each}"), "dim") for each in task.inferred)
    yield _table(task, rows, unjudged)
    yield Text(_LEGEND, "dim")
    unexpected = [row for row in rows if not (row.as_expected or row.submission in unjudged)]
    for row in unexpected:
        yield Text(safe(f"{row.submission}: {clipped(row.message, 1, 300)}"), "red")
        if row.detail:
            yield indented(clipped(row.detail, 10))
    judged = len(rows) - len(unjudged)
    if unjudged:
        yield f"Interrupted, with {len(unjudged)} of {len(rows)} submissions not judged (marked ?)."
    if judged:
        which = "judged submissions" if unjudged else "submissions"
        yield f"{judged - len(unexpected)} of {judged} {which} are as expected."


def _table(task: Task, rows: Sequence[Verified], unjudged: Collection[str]) -> RenderableType:
    subtasks = [group.name for group in task.subtasks()]
    expected = {each.name: _expected(each) for each in task.submissions}
    width = _GRID_WIDTH_BESIDE_SUBTASKS if subtasks else _GRID_WIDTH
    lines = [
        [
            Text("?", "yellow") if row.submission in unjudged else _outcome(row),
            row.submission,
            expected[row.submission],
            badge(row.verdict),
            *[row.score] * task.is_scored,
            *map(row.subtasks.get, subtasks),
            None if row.submission in unjudged else duration(row.slowest),
            _grid(
                [row.tests.get(test.name) for test in task.tests],
                width,
                "?" if row.submission in unjudged else "-",
            ),
        ]
        for row in rows
    ]
    scores = [">score"] * task.is_scored + [">" + x.removeprefix("secret/") for x in subtasks]
    return table(["", "submission", "expected", "got", *scores, ">CPU", "tests"], lines)


def _outcome(row: Verified) -> Text:
    return Text("ok", "green") if row.as_expected else Text("NO", "bold red")


def _expected(submission: Submission) -> str:
    first = submission.expectations[0]
    otherwise = "AC" if submission.should_pass else "any"
    return "part" if first.is_partial else "/".join(sorted(first.required)) or otherwise


def _grid(verdicts: Sequence[Verdict | None], width: int, blank: str) -> Text:
    """Draw a mark for each test. With many, a mark stands for several, and shows a fault first."""
    each = -(-len(verdicts) // width)
    grid = Text()
    for start in range(0, len(verdicts), each):
        seen = [verdict for verdict in verdicts[start : start + each] if verdict is not None]
        faults = [verdict for verdict in seen if verdict is not Verdict.AC] or seen
        if faults:
            grid.append(_MARKS.get(faults[0], faults[0].value[0]), colour(faults[0]))
        else:
            grid.append(blank, "dim")
    return grid
