"""Stores results as JSON Lines, so that a run can resume: a header, then each solver's cases."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from .._rules.errors import UsageError
from .._rules.limits import MIB
from .._rules.report import Report, report_from_dict
from .._rules.textfiles import cannot_write, check_header, decode, header, lock, parse_json
from .identity import describe
from .work import Phase, Setup

_MAX_LINE = 16 * MIB
_HELD_BACK = 256  # lines, at the most, between two writes
_DIFFERENCES = {
    "fingerprint": "code, flags, limits or tests differ, or the way it is built or scored",
    "further_code": "code differs",
    "min_score": "score to reach differs",
    "choice_of_tests": "tests differ",
    "limits": "limits differ",
    "sizes": "sizes differ",
    "families": "families differ",
}


class Results:
    """One results file. Call `begin` first, and read all that it returns before adding more."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._phase: str | None = None
        self._unwritten: list[str] = []
        self._troubled: set[str] = set()  # the solvers that it says could not be run

    def begin(
        self,
        setup: Setup,
        warn: Callable[[str], object],
        phase: Phase | None = None,
        further: Sequence[Path] = (),
    ) -> Iterator[tuple[int, int, Report]]:
        """Start the file, or check that it is this setup's and return what it holds.

        Each report comes after its solver's index and its case's number.
        """
        self._phase = phase.name if phase else None
        stored, is_resaved = self._read_header()
        setup.plan = setup.plan.resuming(stored or {})
        wanted = (
            describe(phase.whole, phase.facts, further) if phase else describe(setup, (), further)
        )
        if stored is None:
            self._append(json.dumps({**header("results"), **wanted}) + "\n")
            return iter(())
        self._check(stored, json.loads(json.dumps(wanted)), warn)
        if is_resaved:
            # In place, since the lock is on the file itself. It does not grow, so needs no room.
            self._write(text := decode(self._path.read_bytes()), "r+b")
            os.truncate(self._path, len(text.encode()))
        return self._reports(setup)

    def _read_header(self) -> tuple[dict[str, Any] | None, bool]:
        """Return the header, and whether the file was saved in a form that we cannot add to."""
        if not (self._path.is_file() and self._path.stat().st_size):
            return None, False
        with self._open() as file:
            start = file.read(_MAX_LINE)
        data: Any = None
        with suppress(UsageError):
            data = parse_json(decode(start).lstrip().partition("\n")[0], self._path)
        check_header(data, "results", self._path)
        return data, b"\0" in start[:4] or b"\r" in start.lstrip().partition(b"\n")[0].rstrip()

    def _check(
        self, stored: dict[str, Any], wanted: dict[str, Any], warn: Callable[[str], object]
    ) -> None:
        """Raise UsageError unless the stored header is that of the same run."""
        if "fingerprint" not in stored:
            del wanted["fingerprint"]
            warn(
                f"{self._path} is from release 1.0, which did not record flags, further limits, "
                "tests or functions: its results stand only if none of those has changed"
            )
        if "further_code" not in stored and wanted.pop("further_code"):
            warn(
                f"{self._path} is from a release that did not record every header and module: "
                "its results stand only if none of those has changed"
            )
        for key, value in wanted.items():
            if stored.get(key) != value:
                why = _DIFFERENCES.get(key, f"{key} differs")
                raise UsageError(
                    f"{self._path} holds another campaign, whose {why}; name a new file"
                )

    def _reports(self, setup: Setup) -> Iterator[tuple[int, int, Report]]:
        indexes = {spec.name: index for index, spec in enumerate(setup.specs)}
        upcoming = [0] * len(setup.specs)
        for place, row, report in self._rows():
            if row.get("phase") != self._phase:
                continue
            if row.get("trouble"):  # nothing was judged, so the solver is tried again
                self._troubled.add(report.solver)
                continue
            if (index := indexes.get(report.solver) if report.solver else 0) is None:
                raise UsageError(f"{place}: there is no solver {report.solver!r} in this run")
            # Only a task's own tests are ever skipped.
            stop = len(setup.task.tests) if setup.plan.is_short else upcoming[index] + 1
            number = row.get("case")
            if type(number) is not int or not upcoming[index] <= number < stop:
                raise UsageError(f"{place}: expected case {upcoming[index]}, and found {number!r}")
            upcoming[index] = number + 1
            yield index, number, report

    def _rows(self) -> Iterator[tuple[str, dict[str, Any], Report]]:
        """Read each line after the header, and leave the file ready for more."""
        count, end, line = -1, 0, b""
        with self._open() as file:
            for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), b""), 1):
                try:
                    if line.strip() and (count := count + 1):
                        yield _parse(line, f"{self._path}, line {number}")
                except UsageError:
                    if line.endswith(b"\n") or file.read(1):
                        raise
                    os.truncate(self._path, end)  # a kill cut this line short
                    return
                end += len(line)
        if not line.endswith(b"\n"):
            self._append("\n")

    def add(self, number: int, report: Report, **marks: object) -> None:
        """Add a case's report, which may be held back until `flush`."""
        marks |= {"phase": self._phase} if self._phase else {}
        self._unwritten.append(json.dumps({"case": number, **report.to_dict(), **marks}) + "\n")
        if len(self._unwritten) >= _HELD_BACK:
            self.flush()

    def add_trouble(self, number: int, report: Report) -> None:
        """Add the report of a solver that could not be run, unless an earlier run has."""
        if report.solver not in self._troubled:
            self.add(number, report, trouble=True)

    def flush(self) -> None:
        """Write out the reports that have been held back."""
        lines, self._unwritten = self._unwritten, []
        if lines:
            self._append("".join(lines))

    def _append(self, text: str) -> None:
        self._write(text, "ab")

    def _write(self, text: str, mode: str) -> None:
        try:
            with self._path.open(mode) as file:
                file.write(text.encode())
        except OSError as error:
            raise cannot_write(self._path, error) from None

    def _open(self) -> IO[bytes]:
        try:
            return self._path.open("rb")
        except OSError as error:
            raise UsageError(f"cannot read {self._path}: {error.strerror}") from None


def _parse(line: bytes, place: str) -> tuple[str, dict[str, Any], Report]:
    row = parse_json(decode(line), place)
    try:
        return place, row, report_from_dict(row)
    except (KeyError, TypeError, ValueError) as error:
        raise UsageError(f"{place}: not a report ({error})") from None


@contextmanager
def open_results(path: Path) -> Iterator[Results]:
    """Open a results file. Two runs on one would count cases twice, so the second is refused."""
    try:
        held = path.open("ab")
    except OSError as error:
        raise cannot_write(path, error) from None
    with held:
        if path.is_file() and not lock(held.fileno()):
            raise UsageError(f"another run is writing {path}")
        results = Results(path)
        try:
            yield results
        finally:
            results.flush()
