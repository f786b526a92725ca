"""Reads the source folders and the exports of TPS, IOI's Task Preparation System."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..._dialogue.batch_judge import BatchJudge
from ..._dialogue.file_judge import Test
from ..._dialogue.program_judge import ProgramJudge
from ..._rules.errors import UsageError
from ..._rules.limits import MIB, Limits
from ..._rules.textfiles import parse_json, read_text
from ..expectations import Checks, Expectation, InputValidator, Submission
from ..task import Task
from . import cms_tasks
from .cms_tasks import (
    FULL,
    NOT_FULL,
    PARTIAL,
    CmsSubtask,
    SolvesOneOf,
    Unusable,
    failing,
    is_source,
    judges_program,
)
from .programs import as_program, visible
from .settings import Settings

_MAX_CHARACTERS = 1 << 20
# Tasks of different years leave out `user_io` and mean different things, so the stub decides.
_AS_STUB = None
_PRECISION = 2  # unless the task sets score_precision
_MODEL = "model_solution"
_VERDICTS = {
    _MODEL: FULL,
    "correct": FULL,
    "partially_correct": PARTIAL,
    "incorrect": failing("WA"),
    "protocol_violation": failing("WA"),
    "time_limit": failing("TLE"),
    "memory_limit": failing("RTE"),
    "runtime_error": failing("RTE"),
    "time_limit_and_runtime_error": failing("TLE RTE"),
    "failed": NOT_FULL,
}
# Our name for each task type parameter, in the order of version 2, and its key in version 1.
_PARAMETERS = {
    "Batch": {
        "compilation": "compilation",
        "infile": "io_0_inputfile",
        "outfile": "io_1_outputfile",
        "output_eval": "output_eval",
    },
    "Communication": {name: name for name in ("num_processes", "compilation", "user_io")},
}


def read_tps(root: Path, name: str) -> Task:
    """Read a TPS export or source folder. Raises UsageError for a task that we cannot judge."""
    problem = _read_json(root / "problem.json", root)
    if "task_type" in problem:
        return _read_export(root, name, problem)
    if "type" in problem:
        return _read_source(root, name, problem)
    problem.refuse("task_type", "is missing, and so is type, so this is not a TPS task")


def _read_export(root: Path, name: str, problem: Settings) -> Task:
    kind = _task_type(problem, "task_type")
    parameters = _parameters(problem, kind)
    tests = _tests(root, "an export keeps them in tests/, as NAME.in and NAME.out")
    judge: ProgramJudge | BatchJudge
    if kind == "Communication":
        manager = judges_program(root / "graders" / "manager.cpp", root)
        judge = cms_tasks.communication(root, manager, parameters, _AS_STUB)
        stems = ("stub", "grader")
    else:
        checker = root / "checker" / "checker.cpp"
        usual = "comparator" if checker.exists() else "diff"
        compares = parameters.choice("output_eval", ("diff", "comparator"), usual) == "diff"
        program = None if compares else judges_program(checker, root)
        judge = cms_tasks.batch(root, program, parameters, tests)
        stems = ("grader", "stub")
    is_alone = parameters.choice("compilation", ("alone", *stems), stems[0]) == "alone"
    grader = [] if is_alone else cms_tasks.grader_in([root / "graders"], *stems)
    subtasks = list(_exported_subtasks(root, tests))
    precision = cms_tasks.precision_in(problem, _PRECISION)
    groups = (
        cms_tasks.by_subtask(subtasks, len(tests), precision)
        if subtasks
        else cms_tasks.by_test(100, len(tests), precision)
    )
    memory = problem.number("memory_limit")
    if memory is not None and not MIB <= memory < 1e8 * MIB:
        problem.refuse("memory_limit", f"should be in bytes, and at least 1 MiB, not {memory}")
    limits = Limits(cms_tasks.time_limit_in(problem), memory and memory / MIB)
    submissions = list(_by_folder(root, subtasks))
    inferred = list(cms_tasks.left_out(judge, parameters, grader))
    return cms_tasks.cms_task(name, judge, limits, tests, groups, grader, submissions, inferred)


def _read_source(root: Path, name: str, problem: Settings) -> Task:
    has_manager = _task_type(problem, "type") == "Communication"
    tests = _tests(root, "run `tps gen` in its folder first")
    checker = root / "checker" / "checker.cpp"
    judge: ProgramJudge | BatchJudge
    if _is_on(problem, "has_manager", has_manager):
        manager = judges_program(root / "grader" / "manager.cpp", root)
        judge = cms_tasks.communication(root, manager, problem, _AS_STUB)
        if _is_on(problem, "has_checker", _always_checks(root)):
            judge = replace(judge, checker=judges_program(checker, root))
    else:
        program = judges_program(checker, root) if _is_on(problem, "has_checker", True) else None
        judge = cms_tasks.batch(root, program, Settings({}, ""), tests)
    grader = []
    if _is_on(problem, "has_grader", True):
        stem = problem.text("grader_name", "grader")
        if not (grader := cms_tasks.grader_in(visible(root / "grader"), stem)):
            raise UsageError(f"this task has no grader such as grader/cpp/{stem[:60]}.cpp")
    if not (root / "tests" / "mapping").is_file():
        raise UsageError("tests/mapping is missing: run `tps gen` in the task's folder first")
    listing = _read_json(root / "subtasks.json", root)
    subtasks = _mapped_subtasks(root, listing.section("subtasks"), tests)
    precision = cms_tasks.precision_in(problem, _PRECISION)
    groups = cms_tasks.by_subtask(subtasks, len(tests), precision)
    limits = Limits(cms_tasks.time_limit_in(problem), problem.positive("memory_limit"))
    submissions = list(_listed(root, subtasks))
    inferred = list(cms_tasks.left_out(judge, problem, grader))
    task = cms_tasks.cms_task(name, judge, limits, tests, groups, grader, submissions, inferred)
    return replace(task, checks=read_validators(root, listing, subtasks))


def _always_checks(root: Path) -> bool:
    """Tell whether a task's scripts are of an early TPS, which gave a manager a checker too."""
    script = root / "scripts" / "internal" / "problem_data.sh"
    return script.is_file() and "has_checker" not in read_text(script)


def _task_type(problem: Settings, key: str) -> str:
    kind = problem.text(key)
    # Its solutions may be programs or output files. We judge the programs.
    usable = kind.capitalize().replace("Batchandoutput", "Batch")
    if usable not in _PARAMETERS:
        problem.refuse(key, f"{kind[:60]} is not supported: only Batch and Communication are")
    return usable


def _parameters(problem: Settings, kind: str) -> Settings:
    """Read the task type's parameters, which are a string of JSON or, in version 2, a list."""
    key, names = "task_type_params", _PARAMETERS[kind]
    given = problem.data.get(key) or {}
    if isinstance(given, str):
        given = parse_json(given, f"{problem.source}: {key}")
    if isinstance(given, list):
        flat = [x for each in given for x in (each if isinstance(each, list) else [each])]
        return Settings(dict(zip(names, flat)), problem.source, f"{key}: ")
    if not isinstance(given, dict):
        problem.refuse(key, "should be a list, or a string that holds a JSON object")
    # Each key starts with task_type_parameters_TYPE_.
    short = {long.split("_", 4)[-1]: value for long, value in given.items()}
    return Settings(
        {ours: short.get(its) for ours, its in names.items()}, problem.source, f"{key}: "
    )


def _is_on(problem: Settings, key: str, default: bool) -> bool:
    value = problem.data.get(key, default)
    if str(value).lower() not in ("true", "false"):
        problem.refuse(key, "should be true or false")
    return str(value).lower() == "true"


def _tests(root: Path, advice: str) -> list[Test]:
    cases = [path for path in visible(root / "tests") if path.suffix == ".in"]
    if not cases:
        raise UsageError(f"{root.name} has no tests: {advice}")
    return [cms_tasks.stored_test(path.stem, path, path.with_suffix(".out")) for path in cases]


def _exported_subtasks(root: Path, tests: list[Test]) -> Iterator[cms_tasks.CmsSubtask]:
    numbers = {test.name: number for number, test in enumerate(tests)}
    for path in visible(root / "subtasks"):
        if path.suffix == ".json":
            subtask = _read_json(path, root)
            members = cms_tasks.numbers_of(subtask.words("testcases"), numbers, subtask.source)
            if not members:
                subtask.refuse("testcases", "should list at least one test")
            yield cms_tasks.CmsSubtask(path.stem, cms_tasks.points_in(subtask, "score"), members)


def _mapped_subtasks(
    root: Path, declared: Settings, tests: list[Test]
) -> list[cms_tasks.CmsSubtask]:
    """Join subtasks.json with tests/mapping, which has a subtask and a test on each line."""
    members: dict[str, list[str]] = {name: [] for name in declared.data}
    for number, line in enumerate(read_text(root / "tests" / "mapping").split("\n"), 1):
        if words := line.split():
            if len(words) != 2 or words[0] not in members:
                why = "expected a subtask of subtasks.json, and then a test"
                raise UsageError(f"tests/mapping, line {number}: {why}")
            members[words[0]].append(words[1])
    numbers = {test.name: number for number, test in enumerate(tests)}
    subtasks = []
    for name in sorted(members, key=lambda name: declared.section(name).number("index") or 0):
        points = cms_tasks.points_in(declared.section(name), "score")
        if points and not members[name]:
            declared.refuse(name, "has no test in tests/mapping: run `tps gen` again")
        found = cms_tasks.numbers_of(members[name], numbers, "tests/mapping")
        subtasks += [cms_tasks.CmsSubtask(name, points, found)] if found else []
    return subtasks


def _by_folder(root: Path, subtasks: list[cms_tasks.CmsSubtask]) -> Iterator[Submission]:
    """List an export's solutions. Each lies in a folder that is named for its verdict."""
    verdicts: dict[str, Expectation] = dict(_VERDICTS)
    # An export drops `except`, so a solution that is correct for one subtask is filed as correct.
    if scored := tuple(each for each in subtasks if each.points):
        verdicts["correct"] = SolvesOneOf(subtasks=scored)
    for folder in sorted(visible(root / "solutions"), key=lambda each: each.name != _MODEL):
        expected = [verdicts[folder.name]] if folder.name in verdicts else []
        for path in filter(cms_tasks.is_source, visible(folder)):
            yield cms_tasks.submission(f"{folder.name}/{path.name}", path, expected)


def _listed(root: Path, subtasks: list[cms_tasks.CmsSubtask]) -> Iterator[Submission]:
    """List a source folder's solutions, with what solutions.json expects on each subtask."""
    path = root / "solutions.json"
    listed = _read_json(path, root) if path.is_file() else Settings({}, path.name)
    sources = list(filter(cms_tasks.is_source, visible(root / "solution")))
    for source in sorted(sources, key=lambda x: listed.section(x.name).text("verdict") != _MODEL):
        entry = listed.section(source.name)
        expected = list(_by_verdict(entry, subtasks)) if "verdict" in entry else []
        yield cms_tasks.submission(source.name, source, expected)


def _by_verdict(entry: Settings, subtasks: list[cms_tasks.CmsSubtask]) -> Iterator[Expectation]:
    """Yield what one entry of solutions.json expects, by its `verdict` and its `except`."""
    verdict, exceptions = entry.choice("verdict", list(_VERDICTS), ""), entry.section("except")
    for name in sorted(exceptions.data.keys() - {each.name for each in subtasks}):
        yield Unusable(why=f"solutions.json names the subtask {name[:60]!r}, which has no tests")
    for subtask in subtasks:
        if subtask.name in exceptions or _VERDICTS[verdict] is FULL:
            yield _VERDICTS[exceptions.choice(subtask.name, list(_VERDICTS), verdict)].on(subtask)
    # Authors seldom list each easy subtask that a wrong solution passes, and TPS only remarks on
    # those. So the verdict need be met on just one of the other subtasks.
    rest = [each for each in subtasks if each.name not in exceptions]
    if rest and _VERDICTS[verdict] is not FULL:
        names, tests = ", ".join(x.name for x in rest), [n for x in rest for n in x.tests]
        yield replace(_VERDICTS[verdict], subtask=cms_tasks.CmsSubtask(names, 0, tests))


def _read_json(path: Path, root: Path) -> Settings:
    source, text = path.relative_to(root).as_posix(), read_text(path)
    if len(text) > _MAX_CHARACTERS:
        raise UsageError(f"{source} is larger than the limit of 1 MiB")
    if not isinstance(data := parse_json(text, source), dict):
        raise UsageError(f"{source} should hold a JSON object")
    return Settings(data, source)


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
