"""Records a dialogue from its raw traffic, where no judge of ours says what each line is."""

from __future__ import annotations

import re

from .log import RECENT, Log

_QUERY = re.compile(rb"^[ \t]*[^!\s]", re.MULTILINE)


class Tap:
    """Every solver line counts as a query, unless it starts with `!`."""

    def __init__(self, log: Log) -> None:
        self._log = log

    def solver_said(self, text: bytes) -> None:
        """Call this with whole lines, before charging the time that they took."""
        log = self._log
        lines = text.rstrip().rsplit(b"\n", -1 if log.observe else RECENT)
        if len(lines) > RECENT and not log.observe:
            log.close_exchange()
            unlisted = len(_QUERY.findall(lines.pop(0)))
            log.queries += unlisted
            log.latencies.add(0.0, unlisted)
        for line in lines:
            if first := line.lstrip()[:1]:
                log.close_exchange()
                log.line = line
                if first != b"!":
                    log.count_query()
