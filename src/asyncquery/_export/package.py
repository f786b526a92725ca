"""Writes one of our problems as an ICPC package, whose validators need only Python 3.9."""

from __future__ import annotations

import io
import re
import shutil
import sys
import uuid
import zipfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import yaml

from .._core.case import Case
from .._core.casefiles import format_case
from .._core.errors import UsageError
from .._core.limits import settle
from .._core.problem import Problem, complete, rules_of
from .._core.textfiles import write_whole
from .._loading import BUILT_IN, built_in_module
from .._programs.sources import with_dependencies
from .modules import OURS

FORMATS = ("2025-09", "legacy")

_MAIN = """\
import os
import sys
from importlib import import_module

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "code.zip"))
validators = import_module("asyncquery._standalone.validators")
problem = getattr(import_module({module!r}), {name!r})
sys.exit(validators.{function}(problem, sys.argv[1:]))
"""
_SCRIPTS = {
    "build": "#!/bin/sh\n",
    "run": '#!/bin/sh\nexec python3 -B "$(dirname "$0")/validator_main.py" "$@"\n',
}


def sample_case(problem: Problem) -> Case:
    low, high = problem.sizes
    return complete(Case(min(high, low + 3)), problem)


def write_package(
    problem: Problem, solution: dict[str, bytes], sample: str, folder: Path, form: str
) -> None:
    """`solution` has a submission's files, and `sample` its interaction on `sample_case`."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists already: name a new folder")
    is_legacy = form == "legacy"
    statement = "problem_statement" if is_legacy else "statement"
    files: dict[str, str | bytes] = {
        "problem.yaml": yaml.safe_dump(_settings(problem, is_legacy), sort_keys=False),
        f"{statement}/problem.en.tex": _statement(problem),
        **{f"submissions/accepted/{name}": content for name, content in solution.items()},
        "data/sample/1.interaction": sample,
    }
    if is_legacy:
        files[".timelimit"] = f"{settle(None, problem.limits).time:g}\n"
    texts = {format_case(problem, sample_case(problem)): "data/sample/1"}
    for case in _secret_cases(problem):
        name = re.sub(r"[^\w-]", "-", f"{len(texts):02d}-{case.family}-{case.size}", flags=re.ASCII)
        texts.setdefault(format_case(problem, case), f"data/secret/{name}")
    for text, name in texts.items():
        files.update({f"{name}.in": text, f"{name}.ans": ""})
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


def _settings(problem: Problem, is_legacy: bool) -> dict[str, object]:
    limits = settle(None, problem.limits)
    common = {"name": problem.name, "uuid": str(uuid.uuid4())}
    sizes = {"memory": int(limits.memory), "output": int(limits.output)}
    if is_legacy:
        return {**common, "validation": "custom interactive", "limits": sizes}
    return {
        "problem_format_version": FORMATS[0],
        "type": "interactive",
        **common,
        "limits": {"time_limit": float(limits.time), **sizes},
    }


def _statement(problem: Problem) -> str:
    title = re.sub(r"[^\w .-]", "", problem.name).replace("_", r"\_")
    return f"\\problemname{{{title}}}\n\nThis problem is interactive. Write its statement here.\n"


def _secret_cases(problem: Problem) -> Iterator[Case]:
    low, high = problem.sizes
    first = problem.families[0]
    for size in sorted({low, low + 1, low + 2, 10, 100, high // 2, high - 1}):
        if low <= size < high:
            yield Case(size, 1, first)
    for family in problem.families + problem.adversaries:
        yield Case(high, 1, family)


def _code(problem: Problem) -> tuple[str, str, bytes]:
    """The module and the name under which the validator finds the problem, and its files.

    They are zipped, because BAPCtools allows no folder inside a program.
    """
    files = {f"asyncquery/{name}": OURS / name for name in ("__init__.py", "generators.py")}
    for layer in ("_protocol", "_core", "_conventions", "_standalone"):
        files.update({f"asyncquery/{layer}/{x.name}": x for x in (OURS / layer).glob("*.py")})
    origin = rules_of(problem).origin
    if isinstance(origin, tuple):
        path, name = origin
        module, top, prefix = path.stem, path.parent, ""
        own = with_dependencies([path])
    else:
        module = (
            built_in_module(origin, "judge")
            if origin in BUILT_IN
            else rules_of(problem).judge.__module__
        )
        name = next(key for key, value in vars(sys.modules[module]).items() if value is problem)
        package = "asyncquery.solvers" if origin in BUILT_IN else module.partition(".")[0]
        start = Path(str(getattr(find_spec(package), "origin", "")))
        top, prefix = start.parent, package.replace(".", "/") + "/"
        own = list(top.rglob("*.py"))
        if start.name != "__init__.py":
            prefix, own = "", with_dependencies([start])
    files.update({prefix + x.relative_to(top).as_posix(): x for x in own if x.is_relative_to(top)})
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        for place, path in sorted(files.items()):
            zipped.writestr(zipfile.ZipInfo(place), path.read_bytes(), zipfile.ZIP_DEFLATED)
    return module, name, archive.getvalue()
