"""Reads tasks in the italy_yaml format of CMS, with the additions of task-maker."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from .._core.errors import UsageError, suggest
from .._core.limits import Limits
from .._core.textfiles import read_text
from .._judges.batch_judge import BatchJudge
from .._judges.program_judge import ProgramJudge
from .._judges.tests import Test
from .._tasks.checks import Checks
from .._tasks.expectations import Expectation, Submission
from .._tasks.task import Task
from . import cms_tasks
from .italy_scores import read_scores
from .outcomes import FULL, PARTIAL, Unusable, failing
from .programs import visible
from .settings import Settings, read_settings

_GENERATE = "run `task-maker-rust` in its folder first"
_OLD_KEYS = {"time_limit": "timeout", "memory_limit": "memlimit"}
_REFERENCE = ("solution", "soluzione")
_CHECKS = {
    "accepted": FULL,
    "partial-score": PARTIAL,
    "wrong-answer": failing("WA"),
    "time-limit-exceeded": failing("TLE"),
    "wall-time-limit-exceeded": failing("TLE"),
    "memory-limit-exceeded": failing("RTE"),
    "runtime-error": failing("RTE"),
    "zero": failing("WA TLE RTE"),
}


def read_italy(root: Path, name: str) -> Task:
    """Read the task in this folder. Raises UsageError for one that we cannot judge."""
    settings = _settings(root)
    if settings.text("output_only").lower() not in ("", "false"):
        settings.refuse("output_only", "is set, and OutputOnly tasks are not supported")
    if _program(root, "check/controller"):
        raise UsageError("a task with a controller in check/ is not supported")
    manager = _program(root, "check/manager", "cor/manager")
    grader = cms_tasks.grader_in([root / "sol"], *(["stub"] if manager else []), "grader")
    tests = _tests(root)
    judge: ProgramJudge | BatchJudge
    if manager:
        judge = cms_tasks.communication(root, manager, settings, fifo_io=bool(grader))
    else:
        judge = cms_tasks.batch(
            root, _program(root, "check/checker", "cor/correttore"), settings, tests
        )
    groups, subtasks = read_scores(root, settings, len(tests))
    limits = Limits(cms_tasks.time_limit_in(settings), settings.positive("memory_limit"))
    submissions = list(_solutions(root, subtasks, cms_tasks.full_marks(groups)))
    task = cms_tasks.cms_task(name, judge, limits, tests, groups, grader, submissions)
    skipped = [
        f"gen/{path.name} is skipped: task-maker-rust runs it as it makes the tests"
        for path in visible(root / "gen")
        if path.stem in ("validator", "valida")
    ]
    return replace(task, checks=Checks(findings=skipped))


def _settings(root: Path) -> Settings:
    """Read the task's settings, with old keys renamed and the defaults of their file filled in."""
    # task-maker writes task.yaml from task.yaml.orig, so the former may be out of date.
    path, defaults = root / "task.yaml.orig", {"user_io": "std_io"}
    if not path.is_file():
        path, defaults = root / "task.yaml", {"infile": "input.txt", "outfile": "output.txt"}
    if not path.is_file():
        raise UsageError(f"{root.name} has no task.yaml yet: {_GENERATE}")
    given = read_settings(path, root)
    renamed = {new: given.data.get(old) for new, old in _OLD_KEYS.items()}
    # A key with no value means stdio, and Settings takes it for a missing one.
    blank = dict.fromkeys(re.findall(r"^(infile|outfile) *:", read_text(path), re.MULTILINE), "")
    return Settings(defaults | renamed | blank | given.data, given.source)


def _program(root: Path, *names: str) -> Path | None:
    """Find one of the judge's programs. Its source is preferred to another machine's build."""
    for path in (root / name for name in names):
        sources = [
            x for x in visible(path.parent) if x.stem == path.name and cms_tasks.is_source(x)
        ]
        if len(sources) > 1:
            raise UsageError(f"there is both {sources[0].name} and {sources[1].name}: keep one")
        if sources or path.is_file():
            return sources[0] if sources else path
    return None


def _tests(root: Path) -> list[Test]:
    tests: list[Test] = []
    while (case := root / "input" / f"input{len(tests)}.txt").is_file():
        answer = root / "output" / f"output{len(tests)}.txt"
        tests.append(cms_tasks.stored_test(f"{len(tests):03}", case, answer))
    if not tests:
        advice = _GENERATE if (root / "gen").is_dir() else "input/input0.txt is missing"
        raise UsageError(f"{root.name} has no tests: {advice}")
    if sum(bool(re.fullmatch(r"input\d+\.txt", x.name)) for x in visible(case.parent)) > len(tests):
        raise UsageError(f"input/{case.name} is missing, and later tests are there")
    return tests


def _solutions(
    root: Path, subtasks: list[cms_tasks.CmsSubtask], best: float
) -> Iterator[Submission]:
    for path in sorted(visible(root / "sol"), key=lambda each: each.stem not in _REFERENCE):
        if cms_tasks.is_source(path) and path.stem not in ("grader", "stub", "template"):
            expected = list(_checks(read_text(path), subtasks))
            if not expected and path.stem in _REFERENCE:
                expected = [Expectation(permitted=frozenset({"AC"}), score=(best, best))]
            yield cms_tasks.submission(path.name, path, expected)


def _checks(source: str, subtasks: list[cms_tasks.CmsSubtask]) -> Iterator[Expectation]:
    """Read comments such as `@check-accepted: small st-*`."""
    for check, patterns in re.findall(r"@check-([\w-]+):(.*)", source):
        if check not in _CHECKS:
            yield Unusable(why=f"there is no @check-{check[:60]}{suggest(check, _CHECKS)}")
            continue
        for pattern in patterns.strip().removesuffix("*/").split():
            matching = [each for each in subtasks if fnmatchcase(each.name, pattern)]
            yield from map(_CHECKS[check].on, matching)
            if not matching:
                yield Unusable(why=f"@check-{check}: no subtask is called {pattern[:60]}")
