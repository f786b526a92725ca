"""Builds with the macro of an olympiad's judge, in place of the usual ONLINE_JUDGE."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from .._rules.textfiles import read_bytes
from .languages import Language
from .program import USUAL_MACRO, Program
from .sources import C_FAMILY

_DEFINES_USUAL = re.compile(rf"-(?:[Dd]|define:){USUAL_MACRO}(?:=\w+)?")
# As CMS or task-maker passes it. Where only one of them does, we do too.
_EVAL_FLAGS = {
    **dict.fromkeys(C_FAMILY, ("-DEVAL",)),
    ".cs": ("-define:EVAL",),
    ".pas": ("-dEVAL",),
    ".rs": ("--cfg", "EVAL"),
}
_TESTS_USUAL = re.compile(USUAL_MACRO.encode(), re.IGNORECASE)
_TESTS_EVAL = re.compile(rb'\bEVAL\b|"eval"|(?i:def(?:ined)?\W+eval\b)')


def with_macro(language: Language, macro: str, solution: Path) -> Language:
    """Return the language as it builds this solution under a macro: the usual, "EVAL" or ""."""
    if macro == USUAL_MACRO:
        return language
    build, run, flags = (
        [word for word in words if not _DEFINES_USUAL.fullmatch(word)]
        for words in (language.build, language.run, language.flags)
    )
    if macro:
        flags += _EVAL_FLAGS.get(solution.suffix.lower(), ())
        run[1:1] = ["-Deval=true"] * (Path(run[0]).stem == "java")
    return replace(language, build=build, run=run, flags=flags)


def heeds_macro(program: Program, files: Iterable[Path]) -> bool:
    """Tell whether a program of these files could behave otherwise under the usual macro."""
    texts = [(program._recipe.text or "").encode("utf-8", "replace")]
    texts += [read_bytes(path) for path in files if path.is_file()]
    gains_eval = program._recipe.macro and "-DEVAL" not in program.flags
    return any(_TESTS_USUAL.search(x) or (gains_eval and _TESTS_EVAL.search(x)) for x in texts)
