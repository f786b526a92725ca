"""The convention of online-judge-tools: the case file is optional, and exit status 0 accepts."""

from __future__ import annotations

from pathlib import Path

from .base import Convention, Ruling, Scoring, check_usage


class Oj(Convention):
    """Calls a judge with the case file, if there is one."""

    needs_case = False

    def read(self, status: int, stderr: str, folder: Path, scoring: Scoring | None) -> Ruling:
        check_usage(status, stderr)
        return super().read(status, stderr, folder, scoring)


CONVENTION = Oj()
