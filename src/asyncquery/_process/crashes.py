"""Reads what a crashed program wrote to stderr, to say what went wrong and on which line."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import chain

_MAX_LINE = 2000  # characters that are looked at. Frames of C++ templates are cut in the middle.
_MAX_KIND = 200
_MAX_TEXT = 1 << 17  # characters, half from each end

_SANITIZER = re.compile(r"(?:ERROR|WARNING): (?:Address|Leak|Thread|Memory)Sanitizer:? (.+)")
_UNDEFINED = re.compile(r"^.*:\d+(?::\d+)?: runtime error: (.+)", re.MULTILINE)
_SIGNALS = {
    "SEGV": "invalid memory access",
    "BUS": "invalid memory access",
    "FPE": "arithmetic error",
    "ABRT": "abort",
    "ILL": "illegal instruction",
}
_PYTHON_FRAME = re.compile(r'^ +(?:\| +)?File "(.+)", line (\d+)', re.MULTILINE)
_LIBRARY_FOLDER = re.compile(r"/usr/include/|/rustc/|/include/c\+\+/|/lib/(python|pypy)[\d.]*/")

_Reader = Callable[[re.Match[str]], str]


def _sanitizer_kind(found: re.Match[str]) -> str:
    kind = re.split(r" on | \(| 0x|:", found[1])[0].removeprefix("attempting ")
    return _SIGNALS.get(kind, kind)


def _joined(found: re.Match[str]) -> str:
    return ": ".join(filter(None, found.groups()))


def _failed_assertion(found: re.Match[str]) -> str:
    return f"failed assertion `{found[1]}`"


def _uncaught(found: re.Match[str]) -> str:
    return f"uncaught {_joined(found)}"


# How each runtime opens its report, and how to read the crash's kind from that. The stack follows,
# innermost frame first. A sanitizer comes after the causes of an abort, which it also reports.
_OPENINGS: list[tuple[str, _Reader]] = [
    (r"^Error: (.+(?:\n\S.*){0,4}?)\.\n\nObjects involved", _joined),  # _GLIBCXX_DEBUG
    (r"^.*:\d+: .*Assertion [`'](.*)' failed\.$", _failed_assertion),  # glibc, libstdc++
    (r"^Assertion failed: (.*?), (?:function|file) .*", _failed_assertion),  # Windows, macOS
    (r"terminate called after throwing an instance of '(.+)'(?:\n +what\(\): +(.*))?", _uncaught),
    (_SANITIZER.pattern, _sanitizer_kind),
    (r"^thread '.*'.* panicked at '(.*)', .*:\d+:\d+$", _joined),  # Rust before 1.73
    (r"^thread '.*'.* panicked at .*:\d+:\d+:\n(.*)", _joined),
    (r"^thread '.*'.* has (overflowed its stack)", lambda found: "stack overflow"),
    (r"^(?:panic|fatal error): (?:runtime error: )?(.+)(?=(?:\n.*){1,30}?\ngoroutine \d)", _joined),
    (r'Exception in thread ".*?" (?:java\.lang\.)?(.+)', _joined),
    (r"^Unhandled [Ee]xception[:.]\s(?:System\.)?(.+)", _joined),  # Mono, .NET
    (r"^(\w*(?:Error|Exception)\b.*)(?=(?:\n.*){0,10}?\n    at )", _joined),  # Node
]


def crash_headline(stderr: str, own_files: Sequence[str]) -> str:
    """Name a crash and its place, as in "heap-buffer-overflow at sol.c:4".

    The place is the innermost one in `own_files`, which are paths or names, and is left out if
    the text shows none. Return "" if the text holds no report of a crash.
    """
    text, names = _bounded(stderr), _names_in_traces(own_files)
    kind, place = _python_crash(text, names) or _other_crash(text, names)
    kind = " ".join(kind.split())
    kind = kind if len(kind) <= _MAX_KIND else kind[:_MAX_KIND] + "..."
    return f"{kind} at {place}" if kind and place else kind


def sanitizer_finding(stderr: str) -> str:
    """Name a sanitizer's first finding, which need not have ended the program, or return ""."""
    if "Sanitizer" not in stderr and "runtime error: " not in stderr:
        return ""
    for line in stderr.splitlines():
        if "runtime error: " in line and (found := _UNDEFINED.match(line[-_MAX_LINE:])):
            place = re.search(r"([^/\\:]+:\d+)(?::\d+)?: runtime error", found[0])
            return found[1][:_MAX_KIND] + (f" at {place[1]}" if place else "")
        # An abort is the program's own doing. The sanitizer only adds its stack.
        if (found := _SANITIZER.search(line)) and not found[1].startswith("ABRT"):
            return _sanitizer_kind(found)[:_MAX_KIND]
    return ""


def renamed(name: str, built_as: str) -> str:
    """Make the entry of `own_files` for a file that may have been built under another name."""
    return name if name == built_as else f"{name}\0{built_as}"


def _names_in_traces(own_files: Sequence[str]) -> dict[str, str]:
    """Map the name that a trace has for each file to the name that the user knows."""
    names = {}
    for entry in own_files:
        name, _, built_as = _last_name(entry).partition("\0")
        names[built_as or name] = name
    return names


def _last_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]


def _bounded(text: str) -> str:
    """Cut the text and its lines short, so that no output can make the patterns slow."""
    if len(text) > _MAX_TEXT:
        text = text[: _MAX_TEXT // 2] + "\n" + text[-_MAX_TEXT // 2 :]
    half = _MAX_LINE // 2
    return "\n".join(x if len(x) <= _MAX_LINE else x[:half] + x[-half:] for x in text.splitlines())


def _python_crash(text: str, names: dict[str, str]) -> tuple[str, str] | None:
    """Read the last traceback, whose innermost frame comes last, just before the exception."""
    trace = text.rpartition("Traceback (most recent call last):")[2]
    frames = list(_PYTHON_FRAME.finditer(trace))
    error = frames and re.search(r"\n([\w.]+(?::.*)?)$", trace[frames[-1].end() :], re.MULTILINE)
    if not error:
        return None
    own = [x for x in frames if _last_name(x[1]) in names and not _LIBRARY_FOLDER.search(x[1])]
    return error[1], f"{names[_last_name(own[-1][1])]}:{own[-1][2]}" if own else ""


def _other_crash(text: str, names: dict[str, str]) -> tuple[str, str]:
    for pattern, read in _OPENINGS:
        if found := re.search(pattern, text, re.MULTILINE):
            return read(found), _first_place(text[found.start() :], names)
    # A program may outlive several findings of undefined behaviour. The last is nearest its end.
    for found in reversed(list(_UNDEFINED.finditer(text))):
        return found[1], _first_place(text[found.start() :], names)
    return "", ""


def _first_place(trace: str, names: dict[str, str]) -> str:
    """Find the first `file:line` in one of the user's files."""
    files = "|".join(map(re.escape, names))
    place = re.compile(rf"(?:^|[\s/\\(])({files})(?::|:line |, line )([1-9]\d*)")
    lines = (line for line in trace.splitlines() if names and not _LIBRARY_FOLDER.search(line))
    found = next(chain.from_iterable(map(place.finditer, lines)), None)
    return f"{names[found[1]]}:{found[2]}" if found else ""
