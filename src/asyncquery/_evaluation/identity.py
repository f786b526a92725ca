"""The header of a results file, which tells whether a later run may resume from it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._engine.program_judge import Generator, Test
from .._engine.stage import Start
from .._programs.build import build_identity
from .._programs.cache import fingerprint
from .._programs.program import Program
from .work import Setup


def describe(setup: Setup, more_facts: Sequence[object] = ()) -> dict[str, Any]:
    """Make the header. Its fingerprint covers all else that can change a verdict."""
    task, entrants, limits = setup.task, setup.entrants, setup.limits
    sources = [*task.judge.files(), *(path for each in entrants for path in each.files())]
    facts = [task.judge.identity(), *(each.identity() for each in entrants), *map(float, limits)]
    facts += [task.groups, *map(_plain, task.tests), *more_facts]
    return {
        "problem": task.name,
        "solver": ", ".join(each.name for each in entrants),
        "code": fingerprint([], sources),
        "limits": {"time": limits.time, "memory": limits.memory},
        **setup.plan.header(),
        "fingerprint": fingerprint(facts, task.files()),
    }


def _plain(value: object) -> object:
    """Describe a test or a part of one, wherever its files lie. Their contents count elsewhere."""
    match value:
        case Test() | Generator():
            return {name: _plain(part) for name, part in vars(value).items() if part}
        case Start():
            return list(map(_plain, value))
        case Program():
            return build_identity(value)
        case Path():
            return value.name
    return value
