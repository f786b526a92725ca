"""Finds the input validators of a TPS source folder, and the tests that each is for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from .._tasks.checks import Checks, InputValidator
from .cms_tasks import CmsSubtask, is_source
from .programs import as_program
from .settings import Settings


def read_validators(root: Path, listing: Settings, subtasks: Sequence[CmsSubtask]) -> Checks:
    """Read the validators that subtasks.json lists. One that is not a source file is skipped."""
    tests_of: dict[str, set[int]] = {}
    for subtask in subtasks:
        for command in _commands(listing, subtask.name):
            tests_of.setdefault(command, set()).update(subtask.tests)
    validators, findings = [], []
    for command, tests in tests_of.items():
        name, *arguments = command.split() or [""]
        path = root / "validator" / name
        if path.name == name and path.is_file() and is_source(path):
            by_test = dict.fromkeys(sorted(tests), arguments)
            validators.append(InputValidator(command, as_program(path), by_test, 0))
        else:
            findings.append(f"the validator {command[:60]!r} is skipped: it is not in validator/")
    return Checks(validators, findings=findings)


def _commands(listing: Settings, subtask: str) -> Iterator[str]:
    yield from listing.words("global_validators")
    for command in listing.words("subtask_sensitive_validators"):
        yield command.replace("{subtask}", subtask)
    yield from listing.section("subtasks").section(subtask).words("validators")
