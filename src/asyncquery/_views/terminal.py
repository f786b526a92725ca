"""Prints views on a terminal, and holds the pieces that they share: tables, badges, numbers."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Sequence
from typing import IO

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from .._rules.errors import Verdict
from .text import safe, verdict_piece

View = Iterable[RenderableType]

_UNWRAPPED = 10_000


def console(stream: IO[str]) -> Console:
    """Make a Rich console that takes no text for markup, and wraps only on a terminal."""
    return Console(
        file=stream,
        markup=False,
        emoji=False,
        highlight=False,
        color_system=None if os.environ.get("NO_COLOR") else "auto",
        width=None if stream.isatty() else _UNWRAPPED,
    )


def show(view: View, to: Console) -> None:
    """Print a view, with no spaces at the ends of its tables' rows."""
    for part in view:
        if isinstance(part, Table):
            rows = (
                Text.assemble(*((x.text, x.style or "") for x in row))
                for row in to.render_lines(part, pad=False)
            )
            part = Text("\n").join(map(_trimmed, rows))
        # The terminal wraps text, so that a command can be copied whole.
        to.print(part, soft_wrap=True)


def _trimmed(row: Text) -> Text:
    row.rstrip()
    return row


def plain(view: View) -> str:
    """Return a view as text with no styles."""
    page = io.StringIO()
    show(view, Console(file=page, color_system=None, width=_UNWRAPPED, markup=False, emoji=False))
    return page.getvalue()


def badge(verdict: Verdict | None) -> Text:
    """Write a verdict in its colour."""
    return Text(*verdict_piece(verdict), end="")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Make a table. A heading that starts with `>` is of a column of numbers."""
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for heading in headings:
        justify = "right" if heading[:1] == ">" else "left"
        grid.add_column(Text(safe(heading.lstrip(">"))), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        grid.add_row(*map(cell, row))
    return grid


def cell(value: object) -> Text:
    """Turn any value into safe text for a table. None leaves the cell empty."""
    if isinstance(value, Text):
        return value
    if isinstance(value, (int, float)):
        return Text(number(value))
    return Text("" if value is None else safe(value))


def number(value: float, digits: int = 12) -> str:
    """Write a number's whole part in full, and as much of its fraction as fits in `digits`."""
    return f"{round(value):,}" if abs(value) >= 10 ** (digits - 1) else f"{value:,.{digits}g}"
