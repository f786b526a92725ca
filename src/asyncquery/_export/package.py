"""Writes one of our problems as an ICPC package, whose validators need only Python 3.9."""

from __future__ import annotations

import io
import re
import shutil
import sys
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from math import ceil
from pathlib import Path

import yaml

from .._building.sources import with_dependencies
from .._problems import BUILT_IN, built_in_module
from .._problems.cases import PythonCases
from .._problems.task import tests_and_groups
from .._rules.case import Case
from .._rules.casefiles import format_case
from .._rules.errors import UsageError
from .._rules.limits import settle
from .._rules.problem import Problem, complete
from .._rules.textfiles import write_whole
from .._runs.outputs import Inputs, check_outputs
from .modules import OURS

FORMATS = ("2025-09", "legacy")

_MAIN = """\
import os
import sys
from importlib import import_module

# The build script unpacks the archive. It can also serve as it is, only more slowly.
sys.path[:0] = [os.path.join(os.path.dirname(__file__), name) for name in ("code", "code.zip")]
validators = import_module("asyncquery._rules.validators")
problem = getattr(import_module({module!r}), {name!r})
sys.exit(validators.{function}(problem, sys.argv[1:]))
"""
_SCRIPTS = {
    # Python compiles a zipped module twice at every start. A file that will not compile here may
    # be one that the validator never imports.
    "build": '#!/bin/sh\ncd "$(dirname "$0")" && python3 -m zipfile -e code.zip code || exit\n'
    "python3 -m compileall -qq --invalidation-mode checked-hash code || true\n",
    # A judge that is resumed in a later pass must go through its sets in the same order.
    "run": "#!/bin/sh\nexport PYTHONHASHSEED=0\n"
    'exec python3 -B "$(dirname "$0")/validator_main.py" "$@"\n',
}
_HALVES = ("in", "ans")
_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "#$%&_{}"},
        "\\": r"$\backslash$",
        "~": r"$\sim$",
        "^": r"\^{}",
        "<": "$<$",
        ">": "$>$",
        "|": "$|$",
    }
)


def sample_case(problem: Problem) -> Case:
    """Choose the small case that becomes the package's sample."""
    low, high = problem.sizes
    return complete(Case(min(high, low + 3)), problem)


def secret_cases(problem: Problem) -> dict[str, list[Case]]:
    """Choose the package's secret tests, by the folder under `data/` that they go in."""
    if problem._rules.subtasks:
        tests, root = tests_and_groups(PythonCases(problem))
        return {
            f"secret/{_file_name(f'{number:02d}-{group.name}')}": [
                case for each in group.tests() if (case := tests[each].generated)
            ]
            for number, group in enumerate(list(root.groups())[1:], 1)
        }
    (low, high), first = problem.sizes, problem.families[0]
    sizes = sorted({low, low + 1, low + 2, 10, 100, high // 2, high - 1})
    smaller = [Case(size, 1, first) for size in sizes if low <= size < high]
    return {"secret": smaller + [Case(high, 1, x) for x in problem.families + problem.adversaries]}


def may_start_runs(problem: Problem) -> bool:
    """Tell whether the problem's source speaks of `restart` or `spawn` at all."""
    sources = _own_code(problem)[2].values()
    return any(re.search(rb"\.(restart|spawn)\b", path.read_bytes()) for path in sources)


def write_package(
    problem: Problem, solution: dict[str, bytes], sample: str, folder: Path, form: str, passes: int
) -> None:
    """Write the whole package into a new or empty folder, or else write nothing.

    Args:
        problem: The problem to export.
        solution: The files of its accepted submission.
        sample: That submission's interaction on `sample_case`.
        folder: Where the package goes.
        form: One of FORMATS.
        passes: The most runs of the solver that one test takes.

    Raises:
        UsageError: The folder is in use, or the format cannot express the problem.
    """
    check_outputs({"package": folder}, Inputs())  # it is removed if a write fails
    is_legacy = form == "legacy"
    if is_legacy and passes > 1:
        raise UsageError("the judge calls wire.restart(), which needs --format 2025-09")
    statement = "problem_statement" if is_legacy else "statement"
    files: dict[str, str | bytes] = {
        "problem.yaml": _as_yaml(_settings(problem, is_legacy, passes)),
        f"{statement}/problem.en.tex": _statement(problem),
        **{f"submissions/accepted/{name}": content for name, content in solution.items()},
        "data/sample/1.interaction": sample,
        **{path: _as_yaml(each) for path, each in _scoring(problem, is_legacy).items()},
    }
    for name, text in _tests(problem):
        files.update({f"data/{name}.in": text, f"data/{name}.ans": ""})
    if is_legacy:
        files[".timelimit"] = f"{settle(None, problem.limits).time:g}\n"
    else:
        files.update({f"data/sample/1.{x}.download": files[f"data/sample/1.{x}"] for x in _HALVES})
    module, name, code = _code(problem)
    validator = "output_validators/judge" if is_legacy else "output_validator"
    for place, function in (
        (validator, "validate_output"),
        ("input_validators/cases", "validate_input"),
    ):
        main = _MAIN.format(function=function, module=module, name=name)
        parts: dict[str, str | bytes] = {**_SCRIPTS, "code.zip": code, "validator_main.py": main}
        files.update({f"{place}/{path}": text for path, text in parts.items()})
    try:
        for path, content in files.items():
            write_whole(folder / path, content)
            if Path(path).name in _SCRIPTS:
                (folder / path).chmod(0o755)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _as_yaml(settings: Mapping[str, object]) -> str:
    return yaml.safe_dump(settings, sort_keys=False)


def _file_name(text: str) -> str:
    return re.sub(r"[^\w-]", "-", text, flags=re.ASCII)[:100]


def _settings(problem: Problem, is_legacy: bool, passes: int) -> dict[str, object]:
    """Make the contents of problem.yaml."""
    allowed, is_scored = settle(None, problem.limits), bool(problem._rules.subtasks)
    common = {"name": problem.name, "uuid": str(uuid.uuid4())}
    limits: dict[str, float] = {"memory": ceil(allowed.memory), "output": ceil(allowed.output)}
    if is_legacy:
        scoring = {"type": "scoring"} if is_scored else {}
        validation = "custom interactive" + " score" * is_scored
        return {**common, **scoring, "validation": validation, "limits": limits}
    limits["time_limit"] = float(allowed.time)
    if allowed.time % 1:  # the limit must be a multiple of the resolution
        limits["time_resolution"] = allowed.time
    if passes > 1:
        limits["validation_passes"] = passes
    kinds = ["interactive", *["multi-pass"] * (passes > 1), *["scoring"] * is_scored]
    kind = kinds if len(kinds) > 1 else kinds[0]
    return {"problem_format_version": FORMATS[0], "type": kind, **common, "limits": limits}


def _scoring(problem: Problem, is_legacy: bool) -> dict[str, Mapping[str, object]]:
    """Make the settings files by which each subtask scores as much as its worst test."""
    points = [subtask.points for subtask in problem._rules.subtasks]
    if not points:
        return {}
    groups = dict(zip(secret_cases(problem), points))
    files: dict[str, Mapping[str, object]]
    if is_legacy:
        everything = {"on_reject": "continue", "range": f"0 {sum(points)}"}
        files = {
            "": {**everything, "grader_flags": "ignore_sample"},
            "sample": {"range": "0 0", "grader_flags": "sum", "output_validator_flags": "score 0"},
            "secret": {"grader_flags": "first_error accept_if_any_accepted"},
        }
        for name, most in groups.items():
            lowest = {"on_reject": "break", "range": f"0 {most}", "grader_flags": "min"}
            files[name] = {**lowest, "output_validator_flags": f"score {most}"}
        return {str(Path("data", name, "testdata.yaml")): each for name, each in files.items()}
    if any(each % 1 for each in points):
        raise UsageError(f"{FORMATS[0]} gives a subtask whole points only: use --format legacy")
    files = {"secret": {"max_score": int(sum(points))}}
    for name, most in groups.items():
        lowest_of = {"max_score": int(most), "score_aggregation": "min"}
        files[name] = {**lowest_of, "output_validator_args": ["score", str(most)]}
    return {f"data/{name}/test_group.yaml": each for name, each in files.items()}


def _tests(problem: Problem) -> Iterator[tuple[str, str]]:
    """Yield the name and the input of each test. No folder has the same input twice."""
    yield "sample/1", (sample := format_case(problem, sample_case(problem)))
    for folder, cases in secret_cases(problem).items():
        texts: dict[str, Case] = {}
        for case in cases:
            texts.setdefault(format_case(problem, case), case)
        if folder == "secret" and len(texts) > 1:
            texts.pop(sample, None)
        for number, (text, case) in enumerate(texts.items(), 1):
            place = str(number).zfill(max(2, len(str(len(texts)))))
            yield f"{folder}/{_file_name(f'{place}-{case.family}-{case.size}')}", text


def _statement(problem: Problem) -> str:
    """Turn the problem's plain text into LaTeX. An indented paragraph is set as it is written."""
    title = re.sub(r"[^\w .-]", "", problem.name).replace("_", r"\_")
    parts = [f"\\problemname{{{title}}}"]
    text = problem.statement or "This problem is interactive. Write its statement here."
    for paragraph in re.split(r"\n(?:[ \t]*\n)+", text):
        if re.search(r"^[ \t]", paragraph, re.MULTILINE) and "{verbatim}" not in paragraph:
            parts.append(f"\\begin{{verbatim}}\n{paragraph}\n\\end{{verbatim}}")
        else:
            parts.append(paragraph.translate(_LATEX))
    return "\n\n".join(parts) + "\n"


def _code(problem: Problem) -> tuple[str, str, bytes]:
    """Return the module and the name under which the validator finds the problem, and its code.

    The files are zipped, because BAPCtools allows no folder inside a program.
    """
    files = {f"asyncquery/{name}": OURS / name for name in ("__init__.py", "generators.py")}
    for path in [*OURS.glob("_protocol/*.py"), *OURS.glob("_rules/**/*.py")]:
        files[f"asyncquery/{path.relative_to(OURS).as_posix()}"] = path
    module, name, own = _own_code(problem)
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        for place, path in sorted((files | own).items()):
            zipped.writestr(zipfile.ZipInfo(place), path.read_bytes(), zipfile.ZIP_DEFLATED)
    return module, name, archive.getvalue()


def _own_code(problem: Problem) -> tuple[str, str, dict[str, Path]]:
    """Return the problem's module, its name there, and its source files by their place."""
    origin = problem._rules.origin
    if isinstance(origin, tuple):
        path, name = origin
        module, top, prefix = path.stem, path.parent, ""
        own = with_dependencies([path])
    else:
        module = (
            built_in_module(origin, "judge")
            if origin in BUILT_IN
            else problem._rules.judge.__module__
        )
        name = next(key for key, value in vars(sys.modules[module]).items() if value is problem)
        package = "asyncquery.solvers" if origin in BUILT_IN else module.partition(".")[0]
        start = Path(str(getattr(find_spec(package), "origin", "")))
        top, prefix = start.parent, package.replace(".", "/") + "/"
        own = list(top.rglob("*.py"))
        if start.name != "__init__.py":
            prefix, own = "", with_dependencies([start])
    inside = (path for path in own if path.is_relative_to(top))
    return module, name, {prefix + path.relative_to(top).as_posix(): path for path in inside}
