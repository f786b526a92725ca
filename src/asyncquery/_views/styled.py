"""Holds text with styles, and imports Rich, which is slow, only where the styles are shown."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._core.errors import Verdict
from .text import safe

if TYPE_CHECKING:
    from rich.text import Text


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
