"""Sets how long we wait on a stream. It is apart from `streams`, so that `solve` starts fast."""

from __future__ import annotations

from .errors import UsageError

LINGER = 1.0  # seconds that the other side has, after the end, to close or to write too much


def check_idle(idle: object) -> None:
    """Raise UsageError unless this is a number of seconds for which one could wait."""
    if isinstance(idle, bool) or not (isinstance(idle, (int, float)) and idle > 0):
        raise UsageError(f"the idle time must be a positive number of seconds, not {idle!r:.80}")
