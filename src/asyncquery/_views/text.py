"""Makes users' text safe and short enough to show."""

from __future__ import annotations

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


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
