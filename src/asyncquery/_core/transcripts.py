"""Transcripts: the ICPC `.interaction` form, or JSON Lines with timings."""

from __future__ import annotations

import json
from pathlib import Path
from types import TracebackType

from .errors import UsageError
from .report import Exchange, Report, exchange_from_dict
from .textfiles import cannot_write, check_header, header, parse_json, read_text

NEXT_PASS = Exchange(None, None, ())  # stands between the passes of a multi-pass problem


def as_interaction(exchange: Exchange) -> str:
    if exchange.sent is None and not exchange.reply:
        return "---\n"
    sent = "" if exchange.sent is None else f">{exchange.sent}\n"
    return sent + "".join(f"<{line}\n" for line in exchange.reply)


class TranscriptWriter:
    """An observer that writes each exchange as it happens. The file's suffix picks the form."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._as_json = path.suffix.lower() in (".jsonl", ".json", ".ndjson")
        try:
            self._file = path.open("w", encoding="utf-8", newline="\n")
        except OSError as error:
            raise cannot_write(path, error) from None
        if self._as_json:
            self._write(json.dumps(header("transcript")) + "\n")

    def __call__(self, exchange: Exchange) -> None:
        as_json = self._as_json
        self._write(json.dumps(vars(exchange)) + "\n" if as_json else as_interaction(exchange))

    def finish(self, report: Report) -> None:
        if self._as_json:
            self._write(json.dumps({"report": report.to_dict()}) + "\n")

    def _write(self, text: str) -> None:
        try:
            self._file.write(text)
        except OSError as error:
            raise cannot_write(self._path, error) from None

    def __enter__(self) -> TranscriptWriter:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        try:
            self._file.close()
        except OSError as failure:
            raise cannot_write(self._path, failure) from None


def read_transcript(path: Path) -> list[Exchange]:
    return parse_transcript(read_text(path), path)


def parse_transcript(text: str, source: object) -> list[Exchange]:
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        raise UsageError(f"{source} is empty")
    if lines[0][1].lstrip().startswith("{"):
        return _from_json(lines, source)
    groups: list[tuple[str | None, list[str]]] = []
    for number, line in lines:
        mark, rest = line.lstrip()[0], line.lstrip()[1:]
        if mark == ">":
            groups.append((rest, []))
        elif mark == "<":
            if not groups:
                groups.append((None, []))
            groups[-1][1].append(rest)
        elif line.strip() == "---":
            groups += [("", []), (None, [])]
        else:
            raise UsageError(
                f"{source}, line {number}: expected '<' (the judge) or '>' (the solver) "
                f"at the start of {line[:40]!r}"
            )
    return [
        Exchange(None, sent or None, tuple(reply))
        for sent, reply in groups
        if sent is not None or reply
    ]


def _from_json(lines: list[tuple[int, str]], source: object) -> list[Exchange]:
    check_header(parse_json(lines[0][1], f"{source}, line {lines[0][0]}"), "transcript", source)
    exchanges = []
    for number, line in lines[1:]:
        data = parse_json(line, f"{source}, line {number}")
        try:
            if "report" not in data:
                exchanges.append(exchange_from_dict(data))
        except (KeyError, TypeError, ValueError) as error:
            raise UsageError(f"{source}, line {number}: not an exchange ({error})") from None
    return exchanges
