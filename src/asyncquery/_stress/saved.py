"""The failing cases of one solver on one problem, kept as case files."""

from __future__ import annotations

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from .._core.case import Case
from .._core.casefiles import format_case, resolve, show_case
from .._core.errors import Fault, UsageError, Verdict
from .._core.problem import Problem, complete
from .._core.report import Report
from .._core.textfiles import decode, read_text, write_whole
from .._engine.interactor import Interactor
from .._programs.host import Host
from .work import Setup

_GENERATED = re.compile(r"size(\d+)-seed(\d+)-(.+)-\w{8}\.txt")


def file_name(text: object) -> str:
    return re.sub(r"[^\w.-]+", "_", str(text)).strip("._")[:60] or "unnamed"


def case_text(problem: Problem | Interactor, case: Case, report: Report) -> str:
    """For a person to read. Empty if the generator failed."""
    with suppress(Fault, OSError):
        if isinstance(problem, Problem):
            return show_case(problem, case)
        if case.value is not None and case.value.input:
            with open(case.value.input, "rb") as file:
                return decode(file.read(1 << 16)).rstrip()
    return decode(report._input or b"").rstrip()


async def recover_input(setup: Setup, case: Case, report: Report) -> None:
    """A generator program's text comes only with a fresh failure, so else it is made again."""
    is_lost = report._input is None and report.verdict is not Verdict.CE
    if is_lost and case.value is None and not isinstance(setup.problem, Problem):
        from .._engine.foreign import generate

        with Host() as host, suppress(Fault):
            report._input = await generate(setup.problem, case, host, setup.limits.judge_time)


class SavedCases:
    def __init__(self, folder: Path, problem: Problem | Interactor) -> None:
        self._folder = folder
        self._problem = problem

    def save(self, case: Case, report: Report, name: str = "") -> Path | None:
        """None if there is nothing to save, as when the generator failed."""
        if case.file is not None:
            return Path(getattr(case.value, "input", None) or case.file)
        content = report._input
        if isinstance(self._problem, Problem):
            with suppress(Fault):
                content = format_case(self._problem, case).encode()
        if content is None:
            return None
        origin = "" if case.seed is None else f"-seed{case.seed}-{file_name(case.family)}"
        digest = hashlib.sha256(content).hexdigest()[:8]
        path = self._folder / (name or f"size{case.size or 0}{origin}-{digest}.txt")
        write_whole(path, content)
        return path

    def load(self) -> list[Case]:
        """Smallest first. One that the problem no longer takes is passed over, and left there."""
        cases = []
        for path in sorted(self._folder.glob("size*.txt"), key=_simplest_first):
            with suppress(UsageError, Fault):
                cases.append(self._case(path))
        return cases

    def _case(self, path: Path) -> Case:
        if not isinstance(self._problem, Problem):
            case = self._problem._resolve(Case(file=path))
            case.size = _simplest_first(path)[0]
            return case
        # As a generated case it can still be shrunk, if the generator has not changed.
        if found := _GENERATED.fullmatch(path.name):
            with suppress(UsageError, Fault):
                case = complete(Case(int(found[1]), int(found[2]), found[3]), self._problem)
                if format_case(self._problem, case) == read_text(path):
                    return case
        return resolve(self._problem, Case(file=path))


def _simplest_first(path: Path) -> tuple[int, bool, str]:
    size = re.match(r"size(\d+)", path.name)
    return int(size[1]) if size else 0, "-seed" in path.name, path.name
