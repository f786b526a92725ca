"""Builds what the formats of CMS contests share: types of task, subtasks and expected outcomes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..._building.graders import takes_fifos
from ..._building.program import Program, argv_of, with_recipe
from ..._building.sources import C_FAMILY
from ..._dialogue.batch_judge import BatchJudge
from ..._dialogue.file_judge import Test
from ..._dialogue.program_judge import ProgramJudge
from ..._rules.conventions.base import Scoring
from ..._rules.errors import UsageError
from ..._rules.limits import Limits
from ..._rules.numerals import numeral
from ..._rules.report import Report
from ..cases import FileCases
from ..expectations import Expectation, Submission
from ..interactor import MAX_PROCESSES
from ..scoring import Group, Reports, Scoreboard
from ..task import Task
from .programs import as_program, on_pypy_if_it_can, visible
from .settings import Settings

_HEADERS = (".h", ".hh", ".hpp")
_MAX_PRECISION = 9  # any further digit is the noise of floats
# Files that lie among solutions, and are none.
_NOT_SOURCES = (*_HEADERS, "", ".md", ".txt", ".in", ".out", ".json", ".o", ".exe", ".class")


class CmsTask(Task):
    """A task that builds solutions with EVAL defined, and not ONLINE_JUDGE, as CMS does."""

    def adapt(self, program: Program) -> Program:
        if argv_of(program):
            return program
        suffix = program.source.suffix.lower() if isinstance(program.source, Path) else ""
        if suffix == ".pas" and not program.grader:
            beside = [path for x in self.grader if x.suffix == ".pas" for path in visible(x.parent)]
            program = replace(program, grader=[*self.grader, *filter(is_pascal_header, beside)])
        program = with_recipe(super().adapt(program), macro="EVAL")
        # The macro would do, but stored fingerprints have this among the flags.
        return replace(program, flags=("-DEVAL", *program.flags)) if suffix in C_FAMILY else program


def is_pascal_header(path: Path) -> bool:
    """Tell whether a file beside a grader is a unit that CMS builds with it."""
    return path.name.endswith("lib.pas")


@dataclass(frozen=True)
class CmsSubtask:
    """Some points, and the numbers of the tests that earn them. A test may be in several."""

    name: str
    points: float
    tests: Sequence[int]
    threshold: float | None = None
    alias: str = ""  # what task-maker calls it, if that is not its name


def cms_task(
    name: str,
    judge: ProgramJudge | BatchJudge,
    limits: Limits,
    tests: list[Test],
    groups: Group,
    grader: Sequence[Path],
    submissions: list[Submission],
    inferred: Sequence[str],
) -> Task:
    """Put a task together, with the limits that CMS gives to its judge and to output."""
    processes = judge.processes if isinstance(judge, ProgramJudge) else 1
    # Our one limit bounds a judge's wall time too, for which CMS allows twice its CPU time.
    judge_time = min(2 * max(10, processes * ((limits.time or 0) + 1)) + 1, 1e8)
    return CmsTask(
        name,
        judge,
        FileCases(name, judge),
        replace(limits, output=1024, judge_time=judge_time, judge_memory=4096),
        tests=tests,
        groups=groups,
        is_scored=True,
        best_score=full_marks(groups),
        submissions=submissions,
        has_fixed_cases=True,
        grader=tuple(grader),
        inferred=tuple(inferred),
    )


def communication(
    root: Path, manager: Program, settings: Settings, fifo_io: bool | None
) -> ProgramJudge:
    """Make the judge of a Communication task. `fifo_io` holds unless `user_io` is set."""
    processes = settings.positive("num_processes") or 1
    if not isinstance(processes, int) or processes > MAX_PROCESSES:
        settings.refuse("num_processes", f"should be a whole number up to {MAX_PROCESSES}")
    if "user_io" in settings:
        fifo_io = settings.choice("user_io", ("std_io", "fifo_io"), "") == "fifo_io"
    return ProgramJudge(manager, "cms", processes=processes, fifo_io=fifo_io, hidden=(root,))


def left_out(
    judge: ProgramJudge | BatchJudge, settings: Settings, stubs: Sequence[Path]
) -> Iterator[str]:
    """Yield a sentence for each setting of a Communication task that had to be inferred."""
    if isinstance(judge, BatchJudge):
        return
    if "num_processes" not in settings:
        yield "the solver is one process, as the task gives no number; --processes overrides that"
    if judge.fifo_io is None:
        yield takes_fifos(stubs).sentence
    elif "user_io" not in settings:
        how = (
            "is given FIFOs, since the task has a" if stubs else "uses stdio, since the task has no"
        )
        yield f"the solver {how} stub and states no user_io; --user-io overrides that"


def batch(root: Path, checker: Program | None, settings: Settings, tests: list[Test]) -> BatchJudge:
    """Make the judge of a Batch task, which uses stdio unless `infile` and `outfile` are set."""
    infile, outfile = settings.text("infile"), settings.text("outfile")
    for key, name in (("infile", infile), ("outfile", outfile)):
        if name in (".", "..") or not set(name).isdisjoint("/\\:\0") or len(name) > 60:
            settings.refuse(key, f"should be a plain file name, not {name[:60]!r}")
    for test in tests:
        if test.answer is None:
            raise UsageError(f"test {test.name} has no file of the correct output")
    return BatchJudge("cms", infile, outfile, checker=checker, hidden=(root,))


def judges_program(path: Path, root: Path, macro: str = "") -> Program:
    """Return the task's manager or checker, which must be there."""
    if not path.is_file():
        raise UsageError(f"this task has no {path.relative_to(root).as_posix()}")
    return with_recipe(as_program(path), macro=macro)


def stored_test(name: str, case: Path, answer: Path) -> Test:
    """Make a test, whose score is its outcome: 1 for a right answer, and 0 for a wrong one."""
    return Test(name, case, answer if answer.is_file() else None, scoring=Scoring(full=1))


def by_subtask(
    subtasks: Sequence[CmsSubtask], count: int, precision: int, aggregation: str = "min"
) -> Group:
    """Score as GroupMin, GroupMul or GroupThreshold do. There are `count` tests in all.

    Each subtask is rounded to `precision`, and the total is the sum of the rounded scores.
    """
    groups: list[Group | int] = [
        Group(
            each.name,
            [*sorted(set(each.tests))],
            aggregation,
            scale=each.points,
            threshold=each.threshold,
            precision=precision,
        )
        for each in subtasks
        if each.tests
    ]
    # A test in no subtask earns nothing, yet a fault on it is still the solver's verdict.
    if rest := set(range(count)).difference(*(each.tests for each in subtasks)):
        groups.append(Group("other", [*sorted(rest)], "min", scale=0))
    return Group("", groups, precision=precision)


def by_test(total: float, count: int, precision: int) -> Group:
    """Score as Sum does, with the total shared equally among the tests."""
    return Group("", [*range(count)], scale=total / count, precision=precision)


def full_marks(groups: Group) -> float:
    """Return the score for an outcome of 1 on every test. CMS lets outcomes go higher."""
    parts = [round(x.scale, x.precision) if isinstance(x, Group) else 1 for x in groups.members]
    return round(groups.scale * sum(parts), groups.precision)


def precision_in(settings: Settings, default: int) -> int:
    """Read the number of decimal places to which scores are rounded."""
    precision = settings.number("score_precision")
    if precision is not None and not (isinstance(precision, int) and precision >= 0):
        settings.refuse("score_precision", "should be a whole number, 0 or more")
    return default if precision is None else min(precision, _MAX_PRECISION)


def time_limit_in(settings: Settings) -> float:
    """Read the time limit in seconds, which a task must give."""
    return settings.positive("time_limit") or settings.refuse("time_limit", "is missing")


def points_in(settings: Settings, key: str) -> float:
    """Read a number of points, which must be there and must not be negative."""
    points = settings.number(key)
    if points is None or not 0 <= points < 1e8:
        settings.refuse(key, "should be a number of points, 0 or more")
    return points


def numbers_of(names: Sequence[str], numbers: Mapping[str, int], source: object) -> list[int]:
    """Look up the tests that a subtask lists."""
    for name in names:
        if name not in numbers:
            raise UsageError(f"{source} lists the test {name[:60]!r}, which is missing")
    return [numbers[name] for name in names]


def grader_in(folders: Sequence[Path], *stems: str) -> list[Path]:
    """List the sources that have the first of these names to be found, and the headers."""
    files = [path for folder in folders for path in visible(folder) if path.is_file()]
    # testlib.h is the manager's.
    headers = [x for x in files if x.suffix in _HEADERS and x.name != "testlib.h"]
    for stem in stems:
        if sources := [path for path in files if path.stem == stem and is_source(path)]:
            return [*sources, *headers]
    return []


def is_source(path: Path) -> bool:
    """Tell whether a file among the solutions may be one, judging by its name."""
    return path.is_file() and path.suffix not in _NOT_SOURCES and not path.name.endswith("~")


def submission(name: str, path: Path, expectations: Sequence[Expectation]) -> Submission:
    """Make a submission. What it should fail at goes first, since that names its verdict."""
    ordered = sorted(expectations, key=lambda each: not each.required) or [Expectation()]
    # CMS ranks a crash or a broken limit above the manager's ruling, whichever came first.
    must_fail = any(each.required and "WA" not in each.required for each in ordered)
    return Submission(name, on_pypy_if_it_can(as_program(path)), ordered, runs_to_its_end=must_fail)


@dataclass(frozen=True)
class ExpectedOutcome(Expectation):
    """An expectation that can tell full marks from partial ones, and can be about one subtask."""

    is_full: bool | None = None  # whether every test gets full marks; None if either will do
    needs_partial: bool = False  # some test is accepted with less
    subtask: CmsSubtask | None = None

    def on(self, subtask: CmsSubtask) -> ExpectedOutcome:
        """Narrow it to one subtask, where a rejected test would be worse than a partial one."""
        permitted = frozenset({"AC"}) if self.needs_partial else self.permitted
        return replace(self, permitted=permitted, subtask=subtask)

    def within(self, board: Scoreboard) -> Reports:
        if self.subtask is None:
            return board.reports
        return {n: board.reports[n] for n in self.subtask.tests if n in board.reports}

    def unmet_verdicts(self, board: Scoreboard) -> str | None:
        why, named = super().unmet_verdicts(board) or self._unmet_marks(board), self.subtask
        return f"subtask {named.alias or named.name}: {why}" if why and named else why

    def _unmet_marks(self, board: Scoreboard) -> str | None:
        reports = self.within(board).values()
        partial = next(filter(_is_partial, reports), None)
        if self.is_full and partial:
            return f"only {numeral(partial.score or 0, 1)} of the marks on {partial.test}"
        if self.needs_partial and not partial:
            return "no test got only part of its marks"
        if self.is_full is False and not partial and all(each.accepted for each in reports):
            return "every test got full marks"
        return None


@dataclass(frozen=True)
class SolvesOneOf(Expectation):
    """An expectation of full marks on every test of at least one of these subtasks."""

    subtasks: tuple[CmsSubtask, ...] = ()

    def unmet_verdicts(self, board: Scoreboard) -> str | None:
        full = {n for n, each in board.reports.items() if each.accepted and not _is_partial(each)}
        is_met = any(full.issuperset(subtask.tests) for subtask in self.subtasks)
        return super().unmet_verdicts(board) or (None if is_met else "no subtask got full marks")


@dataclass(frozen=True)
class Unusable(Expectation):
    """An expectation that makes no sense. It fails its submission, and leaves the task usable."""

    why: str = ""

    def unmet_score(self, board: Scoreboard, is_best: bool) -> str | None:
        return self.why


def _is_partial(report: Report) -> bool:
    return report.accepted and report.score is not None and report.score < 1


def failing(verdicts: str) -> ExpectedOutcome:
    """Expect some test to get one of these verdicts, whatever the others get."""
    return ExpectedOutcome(required=frozenset(verdicts.split()))


FULL = ExpectedOutcome(permitted=frozenset({"AC"}), is_full=True)
PARTIAL = ExpectedOutcome(needs_partial=True)
NOT_FULL = ExpectedOutcome(is_full=False)
