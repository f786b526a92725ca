"""Results as JSON Lines: a header, then each solver's cases in order, so a run can resume."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import filelock

from .._core.errors import UsageError
from .._core.limits import MIB
from .._core.report import Report, report_from_dict
from .._core.textfiles import cannot_write, check_header, decode, header, parse_json, write_whole
from .._programs.cache import fingerprint
from .work import Setup

_MAX_LINE = 16 * MIB


class Results:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._exists = path.is_file() and path.stat().st_size > 0
        self._header: dict[str, Any] | None = None
        if self._exists:
            with self._open() as file:
                first = next(filter(bytes.strip, _lines(file)), b"")
                is_wide = b"\0" in first
                self._is_resaved = is_wide or b"\r" in first.rstrip()
                text = decode(first + b"\0" * (len(first) % 2 * is_wide)).partition("\n")[0]
            data = None
            with suppress(UsageError):
                data = parse_json(text.strip(), path)
            check_header(data, "results", path)
            self._header = data

    def begin(
        self, setup: Setup, warn: Callable[[str], object]
    ) -> Iterator[tuple[int, int, Report]]:
        """Start the file, or check that it is this setup's and read back what it holds.

        Each report comes after its solver's index and its case's number.
        """
        stored = self._header
        setup.plan = setup.plan.resuming(stored or {})
        wanted = json.loads(json.dumps(_describe(setup)))
        if stored is None:
            self._write([{**header("results"), **wanted}])
            return
        if "fingerprint" not in stored:
            del wanted["fingerprint"]
            warn(
                f"{self._path} is from release 1.0, which did not record flags, further limits, "
                "tests or functions: its results stand only if none of those has changed"
            )
        for key, value in wanted.items():
            if stored.get(key) != value:
                what = "code, flags, limits or tests differ" if key == "fingerprint" else ""
                why = what or f"{key} differs"
                raise UsageError(
                    f"{self._path} holds another campaign, whose {why}; name a new file"
                )
        if self._is_resaved:  # as UTF-16 or with bare CRs, to which our lines cannot be added
            write_whole(self._path, decode(self._path.read_bytes()))
        places = {entrant.name: index for index, entrant in enumerate(setup.entrants)}
        upcoming = [0] * len(places)
        for place, number, report in self._read():
            index = places.get(report.solver, None if report.solver else 0)
            if index is None:
                raise UsageError(f"{place}: there is no solver {report.solver!r} in this run")
            # Only a package's tests are ever skipped.
            is_later = type(number) is int and setup.plan.is_short and number > upcoming[index]
            if number != upcoming[index] and not (is_later and number < len(setup.task.tests)):
                raise UsageError(f"{place}: expected case {upcoming[index]}, and found {number!r}")
            upcoming[index] = int(number) + 1
            yield index, int(number), report

    def _read(self) -> Iterator[tuple[str, Any, Report]]:
        count, end, line = -1, 0, b""
        with self._open() as file:
            for number, line in enumerate(_lines(file), 1):
                place = f"{self._path}, line {number}"
                try:
                    if line.strip() and (count := count + 1):
                        yield _parse(line, place)
                except UsageError:
                    if line.endswith(b"\n") or file.read(1):
                        raise
                    os.truncate(self._path, end)  # a kill cut this line short
                    return
                end += len(line)
        if not line.endswith(b"\n"):
            self._append(b"\n")

    def append(self, numbers: Iterable[int], reports: Iterable[Report]) -> None:
        self._write({"case": n, **report.to_dict()} for n, report in zip(numbers, reports))

    def _write(self, records: Iterable[dict[str, Any]]) -> None:
        self._append("".join([json.dumps(record) + "\n" for record in records]).encode())

    def _append(self, data: bytes) -> None:
        try:
            with self._path.open("ab") as file:
                file.write(data)
        except OSError as error:
            raise cannot_write(self._path, error) from None

    def _open(self) -> IO[bytes]:
        try:
            return self._path.open("rb")
        except OSError as error:
            raise UsageError(f"cannot read {self._path}: {error.strerror}") from None


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.readline(_MAX_LINE), b"")


def _parse(line: bytes, place: str) -> tuple[str, Any, Report]:
    data = parse_json(decode(line), place)
    try:
        return place, data["case"], report_from_dict(data)
    except (KeyError, TypeError, ValueError) as error:
        raise UsageError(f"{place}: not a report ({error})") from None


def _describe(setup: Setup) -> dict[str, Any]:
    """Make the header, whose fingerprint covers all that can change a verdict."""
    task, entrants, limits = setup.task, setup.entrants, setup.limits
    sources = [*task.judge.files(), *(path for each in entrants for path in each.files())]
    tests = [(x.name, x.arguments, x.start.arguments, x.scoring) for x in task.tests]
    tests += [x.generator.arguments for x in task.tests if x.generator]  # type: ignore[misc]
    facts = [task.judge.identity(), *(each.identity() for each in entrants), tests]
    return {
        "problem": task.name,
        "solver": ", ".join(each.name for each in entrants),
        "code": fingerprint([], sources),
        "limits": {"time": limits.time, "memory": limits.memory},
        **setup.plan.header(),
        "fingerprint": fingerprint([*facts, *map(float, limits)], task.files()),
    }


@contextmanager
def open_results(path: Path) -> Iterator[Results]:
    """Open a results file. Two runs on one would count cases twice, so the second is refused."""
    real = path.resolve()
    with ExitStack() as stack:
        try:
            if real.is_file() or not real.exists():
                lock = filelock.FileLock(real.with_name(f".{real.name}.lock"))
                stack.enter_context(lock.acquire(blocking=False))
        except filelock.Timeout:
            raise UsageError(f"another run is writing {path}") from None
        except OSError as error:
            raise cannot_write(path, error) from None
        yield Results(path)
