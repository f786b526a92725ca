"""Keeps the failing cases of one solver on one task as case files."""

from __future__ import annotations

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from .._core.case import Case
from .._core.casefiles import format_case
from .._core.errors import Fault, UsageError
from .._core.textfiles import read_text, write_whole
from .._tasks.task import Task

_GENERATED = re.compile(r"size(\d+)-seed(\d+)-(.+)-\w{8}\.txt")


def file_name(text: object) -> str:
    """Reduce any text to a short name that is safe for a file."""
    return re.sub(r"[^\w.-]+", "_", str(text)).strip("._")[:60] or "unnamed"


class SavedCases:
    """A folder of failing cases, whose file names give their size, seed and family."""

    def __init__(self, folder: Path, task: Task) -> None:
        self._folder = folder
        self._task = task

    def save(self, case: Case, content: bytes | Path, name: str = "") -> Path:
        """Write a case, unless it is a file already, and return its path."""
        if isinstance(content, Path):
            return content
        origin = "" if case.seed is None else f"-seed{case.seed}-{file_name(case.family)}"
        digest = hashlib.sha256(content).hexdigest()[:8]
        path = self._folder / (name or f"size{case.size or 0}{origin}-{digest}.txt")
        write_whole(path, content)
        return path

    def load(self) -> list[Case]:
        """Read the cases, smallest first. One that the task no longer takes is passed over."""
        cases = []
        for path in sorted(self._folder.glob("size*.txt"), key=_simplest_first):
            with suppress(UsageError, Fault):
                cases.append(self._case(path))
        return cases

    def _case(self, path: Path) -> Case:
        # As a generated case it can still be shrunk, if the generator has not changed.
        if (problem := self._task.problem) and (found := _GENERATED.fullmatch(path.name)):
            with suppress(UsageError, Fault):
                case = self._task.resolve(Case(int(found[1]), int(found[2]), found[3]))
                if format_case(problem, case) == read_text(path):
                    return case
        case = self._task.resolve(Case(file=path))
        case.size = _simplest_first(path)[0] if case.size is None else case.size
        return case


def _simplest_first(path: Path) -> tuple[int, bool, str]:
    size = re.match(r"size(\d+)", path.name)
    return int(size[1]) if size else 0, "-seed" in path.name, path.name
