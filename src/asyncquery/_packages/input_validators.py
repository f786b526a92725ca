"""Reads the input validators of an ICPC package, and the arguments that each test gives them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from .._conventions.icpc import ACCEPTED
from .._judges.tests import Test
from .._tasks.checks import InputValidator
from .programs import as_program, visible, with_constants
from .settings import Settings

ARGUMENT_KEYS = ("input_validator_args", "input_validator_flags")

_FOLDERS = ("input_validators", "input_format_validators")
_GRAMMARS = {".ctd": "checktestdata", ".viva": "VIVA"}
_NOT_PROGRAMS = (".md", ".txt", ".h", ".hpp")


def read_input_validators(
    root: Path, constants: Mapping[str, str], tests: Sequence[Test], settings: Sequence[Settings]
) -> tuple[list[InputValidator], list[str]]:
    """Return the validators that we can run, and a warning for each of the others.

    `settings` holds, for each test, the file that gives its arguments.
    """
    validators, skipped = [], []
    for path in (each for folder in _FOLDERS for each in visible(root / folder)):
        name = path.relative_to(root).as_posix()
        suffixes = {each.suffix for each in visible(path) or [path]}
        if suffixes <= _GRAMMARS.keys():
            skipped.append(f"{name} is skipped: we do not run {_GRAMMARS[min(suffixes)]} grammars")
        elif path.suffix not in _NOT_PROGRAMS:
            arguments = {
                number: [*_arguments(own, path), *test.start.arguments]
                for number, (test, own) in enumerate(zip(tests, settings))
            }
            program = as_program(with_constants(path, constants), scripted=True)
            validators.append(InputValidator(name, program, arguments, ACCEPTED))
    return validators, skipped


def _arguments(settings: Settings, validator: Path) -> list[str]:
    """Read arguments that are for every validator, or that are given by a validator's name."""
    key = next(filter(settings.__contains__, ARGUMENT_KEYS), ARGUMENT_KEYS[0])
    if not isinstance(settings.data.get(key), dict):
        return settings.words(key)
    given, names = settings.section(key), (validator.name, validator.stem)
    if "name" in given and "flags" in given:  # the legacy form
        return given.words("flags") if given.text("name") in names else []
    return given.words(names[0]) or given.words(names[1])
