"""Gives any task a folder of case files as its tests."""

from __future__ import annotations

import glob
import os
import re
from dataclasses import replace
from pathlib import Path

from .._core.errors import UsageError
from .._judges.tests import Test
from .cases import answer_beside
from .scoring import Group
from .task import Task

MAX_TESTS = 100_000
_NOT_CASES = (".ans", ".a", ".out", ".interaction", ".yaml", ".desc", ".md")


def with_tests(task: Task, pattern: str) -> Task:
    """Return the task with these files as its only cases. A folder stands for the cases in it."""
    is_folder = os.path.isdir(pattern)
    search = os.path.join(glob.escape(pattern), "**") if is_folder else pattern
    paths = []
    for name in [pattern] if os.path.isfile(pattern) else glob.iglob(search, recursive=True):
        if os.path.isfile(name) and Path(name).suffix not in _NOT_CASES:
            paths.append(Path(name))
        if len(paths) > MAX_TESTS:
            raise UsageError(f"{pattern} has more than the limit of {MAX_TESTS:,} files")
    if is_folder:
        paths = [path for path in paths if path.suffix == ".in"] or paths
    if not paths:
        raise UsageError(f"there is no case file in {pattern}")
    like = replace(task.tests[-1], generator=None, scoring=None) if task.tests else Test()
    tests = [
        replace(like, name=str(path), input=path.absolute(), answer=answer_beside(path))
        for path in sorted(paths, key=_in_natural_order)
    ]
    groups = Group("", list(range(len(tests))))
    # A package's time limit is still the one that its own tests imply.
    changes = {"tests": tests, "groups": groups, "is_scored": False, "has_fixed_cases": True}
    return replace(task, timed_as=task.timed_as or task, **changes)  # type: ignore[arg-type]


def _in_natural_order(path: Path) -> list[str]:
    """Make a key that puts 2 before 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]
