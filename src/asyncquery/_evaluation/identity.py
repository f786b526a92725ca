"""Makes the header of a results file, which tells whether a later run may resume from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from .._engine.stage import Start
from .._programs.build import build_identity
from .._programs.cache import fingerprint
from .._programs.program import Program
from .score_bar import ScoreBar
from .work import Setup


def describe(setup: Setup, more_facts: Sequence[object] = ()) -> dict[str, Any]:
    """Make the header. Its fingerprint covers all else that can change a verdict."""
    task, entrants, limits = setup.task, setup.entrants, setup.limits
    sources = [*task.judge.files(), *(path for each in entrants for path in each.files())]
    facts = [task.judge.identity(), *(each.identity() for each in entrants), *map(float, limits)]
    facts += [_plain(task.groups), *map(_plain, task.tests), *more_facts]
    # A header of release 1.0 has no fingerprint, but by lacking these it shows that it had neither.
    newer: dict[str, Any] = (
        {"min_score": task.judge.bar} if isinstance(task.judge, ScoreBar) else {}
    )
    newer |= {"choice_of_tests": "given"} if task.timed_as else {}
    return {
        "problem": task.name,
        "solver": ", ".join(each.name for each in entrants),
        "code": fingerprint([], sources),
        "limits": {"time": limits.time, "memory": limits.memory},
        **setup.plan.header(),
        **newer,
        "fingerprint": fingerprint(facts, task.files()),
    }


def _plain(value: Any) -> object:
    """Describe a test or a group, wherever its files lie. Their contents count elsewhere."""
    match value:
        case Program():
            return build_identity(value)
        case Path():
            return value.name
        case Start():  # the rest of it is filled in for each run
            return _plain(value[:4])
        case list() | tuple():
            return list(map(_plain, value))
    if not is_dataclass(value):
        return value
    # Defaults are left out, so that a field that a later release adds changes nothing.
    parts = ((each, vars(value)[each.name]) for each in fields(value) if each.compare)
    return {each.name: _plain(part) for each, part in parts if part != each.default}
