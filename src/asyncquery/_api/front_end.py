"""Tells the library whether the command line is its caller, and how to report progress to it."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from .._evaluation.pools import Workers


@dataclass
class FrontEnd:
    """What the library knows of its caller. The defaults are those of an ordinary program."""

    owns_process: bool = False  # so we may block its loop and use its signals
    on_print: Callable[[bytes], None] | None = None  # gets what solvers print in a worker
    # Gets the Campaign or Verification that is starting, to show its progress and partial results.
    on_start: Callable[[Any], object] = id

    def workers(self, jobs: int = 1, scheduler: str | None = None) -> Workers:
        """Say where cases are judged, with the liberties that this caller allows."""
        return replace(
            Workers(jobs, scheduler), owns_process=self.owns_process, on_print=self.on_print
        )


FRONT_END = ContextVar("front_end", default=FrontEnd())  # noqa: B039 (it is never changed)
