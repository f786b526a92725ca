"""Runs a package's input validators on its tests, and remembers which inputs have passed."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from .._building.build import build, files_in, program_key
from .._building.cache import cache_folder, fingerprint
from .._building.program import Program
from .._dialogue.file_judge import Test
from .._problems.expectations import InputValidator
from .._problems.task import Task
from .._process.concurrency import off_loop, run_concurrently
from .._process.host import Host
from .._process.launching import run_tool
from .._rules.case import Case
from .._rules.errors import Fault, UsageError, counted
from .._rules.textfiles import read_bytes, write_whole

_NAMED = 3  # of the tests that one validator rejects
_TOOL_TIME = 60.0


async def validate_inputs(task: Task, jobs: int) -> list[str]:
    """Return a warning for each invalid test, and for each validator that could not be run."""
    warnings = []
    async with Host(runs_often=False) as host:
        for validator in task.checks.validators:
            try:
                warnings += await _validate_with(validator, task.tests, host, jobs)
            except (Fault, UsageError, OSError) as error:
                why = error.message if isinstance(error, Fault) else error
                warnings.append(f"{validator.name} is skipped: {why}")
    return warnings


async def _validate_with(
    validator: InputValidator, tests: list[Test], host: Host, jobs: int
) -> list[str]:
    generators = {test.generator.program for test in tests if test.generator}
    programs = {each: await program_key(each, host) for each in (validator.program, *generators)}
    record, passed = await off_loop(partial(_passed_before, validator, programs[validator.program]))
    keys = await off_loop(partial(_keys, validator, tests, programs))
    unseen = {key: number for number, key in keys.items() if key not in passed}
    if not unseen:
        return []
    await build(validator.program, host, runs_often=False)
    pending, objections = iter(unseen.items()), dict[str, str]()

    async def lane() -> None:
        for key, number in pending:
            if why := await _objection(validator, number, tests[number], host):
                objections[key] = why

    await run_concurrently(min(jobs, len(unseen)), lane)
    valid = "\n".join(set(keys.values()) - objections.keys())
    with suppress(UsageError):  # without the record, the next run is only slower
        await off_loop(lambda: write_whole(record, valid))
    warnings = [
        f"{validator.name} rejects {tests[number].name}: {objections[key]}"
        for number, key in keys.items()
        if key in objections
    ]
    if len(warnings) > _NAMED:
        more = counted(len(warnings) - _NAMED, "more test")
        warnings[_NAMED:] = [f"{validator.name} rejects {more}"]
    return warnings


async def _objection(validator: InputValidator, number: int, test: Test, host: Host) -> str | None:
    """Run the validator on one test, and return its reason if it does not accept the input."""
    if test.generator is not None:
        text = await test.generator.generate(Case(), host, _TOOL_TIME)
    else:
        text = await off_loop(partial(read_bytes, Path(str(test.input))))
    if validator.drops_returns:
        text = text.replace(b"\r\n", b"\n")
    arguments, files = validator.arguments[number], test.start.files
    built = await build(validator.program, host, runs_often=False)
    ended, output = await run_tool(built, host, _TOOL_TIME, arguments, text, files)
    if ended.status == validator.accepting_status and not ended.broke_a_limit():
        return None
    said = ended.error_text().strip() or output[-1000:].decode("utf-8", "replace").strip()
    return said.rpartition("\n")[2][:200] or f"it exited with status {ended.status}"


def _passed_before(validator: InputValidator, program: str) -> tuple[Path, set[str]]:
    """Return the file that lists what this validator has accepted, and the keys in it."""
    key = fingerprint([program, validator.accepting_status, validator.drops_returns], [])
    record = cache_folder() / f"{key}.valid"
    return record, set(record.read_text("latin-1").split()) if record.is_file() else set()


def _keys(
    validator: InputValidator, tests: list[Test], programs: dict[Program, str]
) -> dict[int, str]:
    """Make for each test a key that covers all that the validator sees of it."""

    @cache
    def digest(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    keys = {}
    for number, arguments in validator.arguments.items():
        test, generator = tests[number], tests[number].generator
        given = files_in(test.start.files) if test.start.files else []
        sources = [] if generator else [Path(str(test.input))]
        origin = generator and (programs[generator.program], generator.arguments)
        facts = [list(arguments), origin, [x.relative_to(test.start.files or "") for x in given]]
        keys[number] = fingerprint([*facts, *(digest(x.resolve()) for x in sources + given)], [])
    return keys
