"""Finds a package's statement, for an episode's player to read."""

from __future__ import annotations

from pathlib import Path

from .._core.textfiles import read_text

_PATTERNS = (
    *("*statement/problem.en.*", "*statement/problem.*", "statement-sections/english/*.tex"),
    *("statements/english/problem.tex", "statement/index.md", "statement/*.en.*", "statement/*.*"),
)


def statement_in(root: Path) -> str:
    """Return the English statement, or else another, if the package has one as text."""
    for pattern in _PATTERNS:
        paths = sorted(x for x in root.glob(pattern) if x.suffix in (".md", ".tex", ".txt"))
        if paths:
            return "\n\n".join(map(read_text, paths if "sections" in pattern else paths[:1]))
    return ""
