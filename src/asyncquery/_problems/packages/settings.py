"""Reads a package's YAML, with errors that name the file and the key. Other keys are ignored."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import yaml

from ..._rules.errors import UsageError, suggest
from ..._rules.textfiles import read_text

_MAX_CHARACTERS = 1 << 20


class _VerbatimLoader(yaml.SafeLoader):
    """Keeps `no`, `010` and `1.50` as the words that they are, since they may be arguments."""


def _as_written(loader: _VerbatimLoader, node: yaml.ScalarNode) -> str:
    return loader.construct_scalar(node)


for _tag in ("bool", "int", "float", "timestamp"):
    _VerbatimLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _as_written)


class Settings:
    """The keys of one mapping. A value of the wrong kind raises UsageError when it is read."""

    def __init__(self, data: Mapping[Any, Any], source: object, prefix: str = "") -> None:
        self.data = {str(key): value for key, value in data.items() if value is not None}
        self.source = source
        self._prefix = prefix

    def __contains__(self, key: str) -> bool:
        return key in self.data

    def refuse(self, key: str, why: str) -> NoReturn:
        """Raise a UsageError that names the file and the key, and goes on with `why`."""
        raise UsageError(f"{self.source}: {self._prefix}{key} {why}")

    def _wrong(self, key: str, wanted: str) -> NoReturn:
        value = self.data[key]
        # Aliases can make a list enormous, so it is never printed.
        shown = repr(value)[:60] if isinstance(value, (str, int, float)) else type(value).__name__
        self.refuse(key, f"should be {wanted}, not {shown}")

    def section(self, key: str) -> Settings:
        """Read a nested mapping. A missing one has no keys."""
        value = self.data.get(key, {})
        if not isinstance(value, dict):
            self._wrong(key, "a mapping")
        return Settings(value, self.source, f"{self._prefix}{key}.")

    def text(self, key: str, default: str = "") -> str:
        """Read a single value as text."""
        value = self.data.get(key, default)
        if isinstance(value, (list, dict, set)):
            self._wrong(key, "text")
        return str(value)

    def choice(self, key: str, choices: Sequence[str], default: str) -> str:
        """Read a word that must be one of `choices`."""
        if (value := self.text(key, default)) not in choices:
            self.refuse(key, f"cannot be {value[:60]!r}{suggest(value, choices)}")
        return value

    def words(self, key: str) -> list[str]:
        """Read a list, or text that is split at its spaces."""
        value = self.data.get(key, [])
        if not isinstance(value, list):
            return self.text(key).split()
        if any(isinstance(item, (list, dict, set)) for item in value):
            self._wrong(key, "a list of words")
        return [str(item) for item in value]

    def number(self, key: str) -> float | None:
        """Read a finite number, or return None if the key is missing."""
        if key not in self.data:
            return None
        number = _as_number(self.data[key])
        if not math.isfinite(number):
            self._wrong(key, "a number")
        return number

    def positive(self, key: str) -> float | None:
        """Read a number above 0 and below 1e8, or return None if the key is missing."""
        number = self.number(key)
        if number is not None and not 0 < number < 1e8:
            self._wrong(key, "a positive number")
        return number

    def span(self, key: str) -> tuple[float, float] | None:
        """Read the two ends of a range, for which a single number may stand."""
        if key not in self.data:
            return None
        ends = [_as_number(word) for word in self.words(key)]
        if len(ends) not in (1, 2) or not ends[0] <= ends[-1]:
            self._wrong(key, "a number, or the two ends of a range")
        return ends[0], ends[-1]


def _as_number(value: Any) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return int(number) if number.is_integer() else number


def read_settings(path: Path, root: Path) -> Settings:
    """Read a YAML file of the package. A missing one has no keys."""
    source = path.relative_to(root).as_posix()
    return parse_settings(read_text(path) if path.is_file() else "", source)


def parse_settings(text: str, source: object, verbatim: bool = False) -> Settings:
    """Parse YAML. With `verbatim`, numbers and truth values stay as they are written."""
    if len(text) > _MAX_CHARACTERS:
        raise UsageError(f"{source} is larger than the limit of 1 MiB")
    try:
        loader = _VerbatimLoader if verbatim else yaml.SafeLoader
        data = yaml.load(text.expandtabs(2), loader) if text else None
    except yaml.MarkedYAMLError as error:
        place = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{source}{place}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, KeyError, AttributeError, RecursionError) as error:
        raise UsageError(f"{source}: not valid YAML: {error}".partition("\n")[0]) from None
    if not isinstance(data, dict | None):
        raise UsageError(f"{source} should hold lines of `key: value`")
    return Settings(data or {}, source)
