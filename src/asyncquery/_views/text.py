"""Makes users' text safe and short enough to show, and gives text styles.

Rich is slow to import, so that is done only where the styles are shown.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._rules.errors import Verdict

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

if TYPE_CHECKING:
    from rich.text import Text


def safe(text: object) -> str:
    """Spell out the control characters of a text, so that none acts on the terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def clipped(text: str, lines: int, width: int = 200, keep_end: bool = False) -> str:
    """Cut a text to so many lines of that width, keeping its start and, if asked, its end too."""
    rows = [row if len(row) <= width else row[:width] + " ..." for row in text.rstrip().split("\n")]
    if len(rows) > lines:
        note = f"... {len(rows) - lines:,} more lines"
        start = lines // 3 if keep_end else lines
        rows = [*rows[:start], note, *rows[len(rows) - lines + start :]]
    return "\n".join(rows)


def duration(seconds: float) -> str:
    """Write a time to about three figures, in s, ms or us."""
    if seconds >= 1:
        return f"{seconds:.2f} s" if seconds < 100 else f"{seconds:,.0f} s"
    if seconds >= 1e-3:
        return f"{seconds * 1e3:.3g} ms".replace("1e+03", "1000")
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-4 else f"{seconds * 1e6:.0f} us"


class Styled:
    """Some pieces of text in a row, each with the name of a Rich style or with none."""

    def __init__(self, *pieces: str | tuple[str, str]) -> None:
        self.pieces = [(piece, "") if isinstance(piece, str) else piece for piece in pieces]

    def __str__(self) -> str:
        return "".join(text for text, _ in self.pieces).expandtabs()

    def __rich__(self) -> Text:
        from rich.text import Text

        return Text.assemble(*self.pieces)


def stacked(lines: Iterable[Styled]) -> Styled:
    """Put each of these on a line of its own."""
    return Styled(*[piece for line in lines for piece in [("\n", ""), *line.pieces]][1:])


def indented(text: str, style: str = "") -> Styled:
    """Indent each line of a user's text, and spell out its control characters."""
    return Styled(("\n".join(f"    {line}" for line in safe(text).split("\n")), style))


def colour(verdict: Verdict | None) -> str:
    """Name the Rich colour of a verdict. None stands for a solver that could not be run."""
    if verdict is Verdict.AC:
        return "green"
    return "magenta" if verdict in (Verdict.JE, None) else "red"


def verdict_piece(verdict: Verdict | None) -> tuple[str, str]:
    """Return a verdict's text and style, as a piece for `Styled`."""
    return verdict.value if verdict else "--", f"bold {colour(verdict)}"
