"""The table of languages: ours, overlaid by the user's and then by the project's."""

from __future__ import annotations

import os
import re
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from .._core.errors import UsageError, suggest
from .._core.textfiles import read_text

SETTINGS = "asyncquery.toml"
_KEYS: dict[str, type] = {
    **dict.fromkeys(("build", "run", "flags", "shebang", "install"), str),
    "extensions": list,
    "overhead": int,
    "environment": dict,
}


@dataclass
class Language:
    name: str
    run: str
    build: str = ""
    flags: str = ""
    extensions: list[str] = field(default_factory=list)
    shebang: str = ""
    overhead: int = 0  # MiB that the runtime may use beyond the limit
    environment: dict[str, str] = field(default_factory=dict)
    install: str = ""


def load_languages() -> dict[str, Language]:
    table: dict[str, dict[str, Any]] = {}
    users = [Path(platformdirs.user_config_dir("asyncquery"), SETTINGS), Path(SETTINGS)]
    for path in [Path(__file__).with_name("languages.toml"), *filter(os.path.isfile, users)]:
        try:
            entries = tomllib.loads(read_text(path))
        except tomllib.TOMLDecodeError as error:
            raise UsageError(f"{path}: {error}") from None
        for name, entry in entries.items():
            _check_entry(entry, f"{path}: [{name}]")
            # Later entries go last, where they win an extension.
            table[name] = {**table.pop(name, {}), **entry}
            if "run" not in table[name]:
                raise UsageError(f"{path}: [{name}] is a new language, so it needs the key run")
    return {name: Language(name, **entry) for name, entry in table.items()}


def _check_entry(entry: object, place: str) -> None:
    if not isinstance(entry, dict):
        raise UsageError(f"{place} should be a table, such as [cpp]")
    for key, value in entry.items():
        if key not in _KEYS:
            raise UsageError(f"{place} has an unknown key {key}{suggest(key, _KEYS)}")
        if not isinstance(value, _KEYS[key]):
            raise UsageError(f"{place} {key} should be a {_KEYS[key].__name__}")
        try:
            if key in ("build", "run", "flags"):
                shlex.split(str(value))
            elif key == "shebang":
                re.compile(str(value))
        except (ValueError, re.error) as error:
            raise UsageError(f"{place} {key}: {error}") from None


def language_of(path: Path, languages: Mapping[str, Language]) -> Language | None:
    found = [each for each in languages.values() if path.suffix in each.extensions]
    if found and found[-1].name == "python":
        with path.open("rb") as file:
            first = file.readline(200).decode("utf-8", "replace").strip()
        if first.startswith("#!"):
            found += [x for x in languages.values() if x.shebang and re.search(x.shebang, first)]
    return found[-1] if found else None


def expand(words: Sequence[str], values: Mapping[str, str | Sequence[str]]) -> list[str]:
    """Fill in `{name}`s word by word, so that no path or flag ever meets a shell."""

    def fill(found: re.Match[str]) -> str:
        return str(values.get(found[1], found[0]))

    expanded: list[str] = []
    for word in words:
        value = values.get(word[1:-1]) if word[:1] + word[-1:] == "{}" else None
        if value is None or isinstance(value, str):
            expanded.append(re.sub(r"\{(\w+)\}", fill, word))
        else:
            expanded += value
    return expanded
