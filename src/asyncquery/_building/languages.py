"""Reads the table of languages: ours, overlaid by the user's settings and then the project's."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import platformdirs

from .._rules.errors import UsageError, suggest
from .._rules.textfiles import read_text
from .sources import anchored, split_words

SETTINGS = "asyncquery.toml"
_OUR_TABLES = ["languages.toml", *["languages-windows.toml"] * (os.name == "nt")]
_COMMANDS = ("build", "run", "flags")
_TEXT, _NUMBER, _TABLE = (str, "a string"), (int | float, "a number"), (dict, "a table")
_SHARED_KEYS = {**dict.fromkeys(_COMMANDS, _TEXT), "overhead": _NUMBER, "environment": _TABLE}
_DEBUG_KEYS = {**_SHARED_KEYS, "stretch": _NUMBER}
_KEYS = {
    **_SHARED_KEYS,
    "shebang": _TEXT,
    "install": _TEXT,
    "extensions": (list, "a list"),
    "debug": (dict | str, "a string of flags, or a table"),
}


@dataclass(frozen=True)
class Language:
    """How programs in one language are built and run. Its commands are lists of words."""

    name: str
    run: Sequence[str]
    build: Sequence[str] = ()
    flags: Sequence[str] = ()
    extensions: Sequence[str] = ()
    shebang: str = ""
    overhead: int = 0  # MiB that the runtime may use beyond the limit
    environment: dict[str, str] = field(default_factory=dict)
    install: str = ""
    debug: dict[str, Any] = field(default_factory=dict)  # the fields that differ in a debug build
    stretch: float = 1  # how many times larger its limits should be

    @property
    def is_python(self) -> bool:
        return "py" in self.name or self.name == "coroutine"

    @property
    def suffixes(self) -> list[str]:
        """The endings of its source files, which for every kind of Python include .py."""
        return [*[".py"] * self.is_python, *self.extensions]

    def for_debugging(self) -> Language:
        """Return the language as a debug build uses it. Its usual flags come last, and so win."""
        flags = [*self.debug.get("flags", ()), *self.flags]
        environment = {**self.debug.get("environment", {}), **self.environment}
        return replace(self, **{**self.debug, "flags": flags, "environment": environment})


def settings_files() -> list[Path]:
    """List the settings in force: the user's, then the nearest in or above the current folder."""
    here = Path.cwd()
    above = [folder / SETTINGS for folder in here.parents if _is_trusted(folder / SETTINGS)]
    nearest = [*filter(os.path.isfile, [here / SETTINGS, *above])][:1]
    users = platformdirs.user_config_path("asyncquery") / SETTINGS
    return [*filter(os.path.isfile, [users]), *nearest]


def _is_trusted(path: Path) -> bool:
    """Settings name commands, so those that another user left in /tmp must not apply below it."""
    return os.path.isfile(path) and (os.name == "nt" or path.stat().st_uid in (0, os.getuid()))


def load_languages() -> dict[str, Language]:
    """Read every language, by its name. Raises UsageError for a mistake in the settings."""
    table: dict[str, dict[str, Any]] = {}
    for path in [*map(Path(__file__).with_name, _OUR_TABLES), *settings_files()]:
        for name, entry in _parsed(path, read_text(path)).items():
            # Later entries go last, where they win an extension.
            earlier = table.pop(name, {})
            debug = dict(earlier.get("debug", {}))
            for key in entry.keys() & {"build", "run"}:
                debug.pop(key, None)  # it was a variant of the command that is now replaced
            debug |= _with_paths(entry["debug"], path)
            table[name] = {**earlier, **_with_paths(entry, path), "debug": debug}
            if not table[name].get("run"):
                raise UsageError(f"{path}: [{name}] is a new language, so it needs the key run")
    return {name: Language(name, **entry) for name, entry in table.items()}


def language_named(name: object) -> Language:
    """Look a language up. Raises UsageError if there is none of that name."""
    languages = load_languages()
    if not isinstance(name, str) or name not in languages:
        shown = str(name)[:80]
        raise UsageError(f"there is no language {shown}{suggest(shown, languages)}")
    return languages[name]


def _with_paths(entry: dict[str, Any], path: Path) -> dict[str, Any]:
    """Make the paths in a user's flags relative to the settings file that has them."""
    if "flags" not in entry or path.name != SETTINGS:
        return entry
    return {**entry, "flags": anchored(entry["flags"], path.parent)}


@lru_cache(maxsize=8)
def _parsed(path: Path, text: str) -> dict[str, dict[str, Any]]:
    try:
        entries = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None
    for name, given in entries.items():
        entry = entries[name] = _checked(given, _KEYS, f"{path}: [{name}]")
        debug = entry.get("debug", {})
        debug = {"flags": debug} if isinstance(debug, str) else debug
        entry["debug"] = _checked(debug, _DEBUG_KEYS, f"{path}: [{name}.debug]")
    return entries


def _checked(entry: object, keys: Mapping[str, tuple[Any, str]], place: str) -> dict[str, Any]:
    """Check one table of the settings, and return it with its commands split into words."""
    if not isinstance(entry, dict):
        raise UsageError(f"{place} should be a table, such as [cpp]")
    for key, value in entry.items():
        if key not in keys:
            raise UsageError(f"{place} has an unknown key {key}{suggest(key, keys)}")
        if not isinstance(value, keys[key][0]):
            raise UsageError(f"{place} {key} should be {keys[key][1]}")
        if key == "stretch" and not 1 <= value <= 1000:
            raise UsageError(f"{place} stretch should be from 1 to 1,000")
        try:
            if key in _COMMANDS:
                entry[key] = split_words(value)
            elif key == "shebang":
                re.compile(value)
        except (UsageError, re.error) as error:
            raise UsageError(f"{place} {key}: {error}") from None
    return entry


def language_of(path: Path, languages: Mapping[str, Language]) -> Language | None:
    """Choose a file's language by its extension, and among Pythons by its #! line."""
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
