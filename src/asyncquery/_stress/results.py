"""A campaign's results as JSON Lines: a header, then each case in order, so a run can resume."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from .._core.errors import UsageError
from .._core.limits import MIB
from .._core.report import Report, report_from_dict
from .._core.textfiles import cannot_write, check_header, decode, header, parse_json, write_whole

_MAX_LINE = 16 * MIB


class Results:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._exists = path.is_file() and path.stat().st_size > 0
        self.campaign: dict[str, Any] | None = None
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
            self.campaign = data

    def begin(self, campaign: dict[str, Any]) -> Iterator[Report]:
        """Start the file, or check that it is this campaign's and read back what it holds."""
        if self.campaign is None:
            self._write([{**header("results"), **campaign}])
            return
        for key, value in json.loads(json.dumps(campaign)).items():
            if self.campaign.get(key) != value:
                raise UsageError(
                    f"{self._path} holds another campaign, whose {key} differs; name a new file"
                )
        if self._is_resaved:  # as UTF-16 or with bare CRs, to which our lines cannot be added
            write_whole(self._path, decode(self._path.read_bytes()))
        yield from self._read()

    def _read(self) -> Iterator[Report]:
        count, end, line = -1, 0, b""
        with self._open() as file:
            for number, line in enumerate(_lines(file), 1):
                place = f"{self._path}, line {number}"
                try:
                    if line.strip() and (count := count + 1):
                        yield _parse(line, count - 1, place)
                except UsageError:
                    if line.endswith(b"\n") or file.read(1):
                        raise
                    os.truncate(self._path, end)  # a kill cut this line short
                    return
                end += len(line)
        if not line.endswith(b"\n"):
            self._append(b"\n")

    def append(self, first: int, reports: Iterable[Report]) -> None:
        self._write({"case": n, **report.to_dict()} for n, report in enumerate(reports, first))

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


def _parse(line: bytes, expected: int, place: str) -> Report:
    data = parse_json(decode(line), place)
    try:
        report = report_from_dict(data)
    except (KeyError, TypeError, ValueError) as error:
        raise UsageError(f"{place}: not a report ({error})") from None
    if data.get("case") != expected:
        raise UsageError(f"{place}: expected case {expected}, and found {data.get('case')!r}")
    return report


@contextmanager
def open_results(path: Path) -> Iterator[Results]:
    """Two runs on one file would count cases twice, so the second is refused."""
    import filelock

    from .._programs.cache import cache_folder, fingerprint

    lock = filelock.FileLock(cache_folder() / f"{fingerprint([path.resolve()], [])}.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(f"another run is writing {path}") from None
    except OSError as error:
        raise cannot_write(cache_folder(), error) from None
    try:
        yield Results(path)
    finally:
        lock.release()
