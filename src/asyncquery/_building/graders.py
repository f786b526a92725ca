"""Reads graders and stubs, to infer how they meet a solution. Their comments decide nothing."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .sources import _java_types, _python_imports, _text

_SAME_SYNTAX = {
    **dict.fromkeys((".cc", ".cpp", ".cxx", ".c++", ".C"), ".c"),
    **dict.fromkeys((".py2", ".py3", ".pypy"), ".py"),
    **dict.fromkeys((".cjs", ".mjs"), ".js"),
}
_STRING = r'"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\''
_USUAL_COMMENT = r"//.*|/\*[\s\S]*?\*/"
_COMMENTS = {
    ".c": _USUAL_COMMENT + r"|#[ \t]*if[ \t]+0\b[\s\S]*?#[ \t]*(?:else|elif|endif)",
    ".pas": r"//.*|\{[^}]*\}|\(\*[\s\S]*?\*\)",
    ".py": r"#.*|'''[\s\S]*?'''|" + r'"""[\s\S]*?"""',
}
# MAIN stands for the last parameter of `main`, whatever that is called.
_SECOND_ARGUMENT = {
    ".c": r"\b(argv|MAIN)\s*\[[^]]*\b2\b",
    **dict.fromkeys((".java", ".kt", ".cs"), r"\b(args|MAIN)\s*\[\s*1\s*]"),
    ".go": r"\bArgs\[2]",
    ".js": r"\bargv\[3]",
    ".pas": r"(?i)\bparamstr\s*\(\s*2\s*\)",
    ".php": r"\bargv\[2]",
    ".py": r"\bargv\s*\[(2|1:3)]|\bargv\[1:][\s\S]*\bargs\[1]",
    ".rs": r"\barg[sv]\[2]|\bargs\(\)\s*\.nth\(2\)",
}
# Where a source names another file, and the suffix that it may leave out.
_NAMED_FILE = {
    ".js": (r"""["'`]\./([\w.-]+)["'`]|["'`/]([\w.-]+\.[cm]?js)["'`]""", ".js"),
    ".php": (r"""["'/]([\w.-]+\.php)["']""", ".php"),
    ".rs": (r'"([\w.-]+\.rs)"|\bmod\s+(\w+)\s*;', ".rs"),
}
# In these languages a source says plainly whether it can start a program.
_ENTRY_POINT = {
    ".java": r"\bvoid\s+main\s*\(",
    ".kt": r"\bfun\s+main\s*\(",
    ".pas": r"(?i)\A(?!\s*unit\b)",
    ".rs": r"\bfn\s+main\s*\(",
}
_LOADS_ANY_FILE = r"\b(importlib|__import__|runpy)\b|(?<![.\w])(exec|require|import)\(\s*\w"


class Inference(NamedTuple):
    """An answer, and a sentence that tells the user of it. That is "" if there is no doubt."""

    answer: bool
    sentence: str = ""


def takes_fifos(stubs: Sequence[Path]) -> Inference:
    """Infer whether a solver expects the paths of two FIFOs, from its stubs in every language."""
    if stub := next(filter(_uses_second_argument, stubs), None):
        why = f"the solver is given FIFOs, since {stub.name} uses a second argument"
    else:
        why = "the solver talks on stdin and stdout, since no stub uses a second argument"
    return Inference(stub is not None, f"{why}; --user-io overrides that")


def _uses_second_argument(stub: Path) -> bool:
    if (pattern := _SECOND_ARGUMENT.get(_syntax(stub))) is None or not stub.is_file():
        return False
    code = re.sub(_STRING, '""', _code(stub))
    main = re.search(r"\b[Mm]ain\s*\([^()]*?(\w+)[\s\[\]]*\)", code)
    return bool(re.search(pattern.replace("MAIN", main[1] if main else "argv"), code))


def has_entry_point(graders: Sequence[Path], solution: Path) -> Inference:
    """Infer whether the program starts in one of these graders, or they are only its library.

    CMS starts a grader. task-maker starts a solution in Python, JavaScript or Java, and puts the
    grader beside it.
    """
    syntax, code = _syntax(graders[0]), "\n".join(map(_code, graders))
    if pattern := _ENTRY_POINT.get(syntax):
        starts = any(re.search(pattern, _code(each)) for each in graders)
        if not (starts and syntax == ".java" and re.search(pattern, _code(solution))):
            return Inference(starts)
        calls = any(re.search(rf"\b{name}\b", code) for name, _, _ in _java_types(solution))
    elif syntax in (".py", *_NAMED_FILE):
        calls = bool(re.search(_LOADS_ANY_FILE, code)) or _imports(graders, solution)
    else:
        return Inference(True)
    names = " or ".join(each.name for each in graders)
    if calls:
        why = f"the grader has the entry point, since {names} seems to call the solution"
    else:
        why = f"the solution has the entry point, since {names} does not seem to call it"
    return Inference(calls, f"{why}; --entry-point overrides that")


def _imports(graders: Sequence[Path], solution: Path) -> bool:
    """Tell whether a grader imports the solution, and not just some package such as NumPy."""
    if name_for_grader(graders, solution) is None:
        return False
    if _syntax(graders[0]) != ".py":
        return True
    code, its_code = "\n".join(map(_code, graders)), _code(solution, ".py")
    if {each.stem for each in graders}.isdisjoint(_modules(its_code)):
        return True
    used = {*re.findall(r"(?<=\.)\w+|\w+(?=\s*\()", code)}
    used |= {name.rpartition(".")[2] for name in _python_imports(code)}
    return not used.isdisjoint(_defined(its_code) - _defined(code))


def name_for_grader(graders: Sequence[Path], solution: Path) -> str | None:
    """Return the name of the file in which the graders look for the solution, where names count."""
    syntax, code = _syntax([*graders, solution][0]), "\n".join(map(_code, graders))
    if syntax == ".py":
        return _task_module(graders, code, _defined(_code(solution, ".py")))
    if syntax == ".pas":
        unit = re.search(r"(?im)^\s*unit\s+(\w+)\s*;", _code(solution))
        return unit and f"{unit[1].lower()}.pas"
    if syntax not in _NAMED_FILE:
        return None
    pattern, suffix = _NAMED_FILE[syntax]
    written = (Path(found[found.lastindex or 0]) for found in re.finditer(pattern, code))
    named = [x.name + suffix * (not x.suffix) for x in written if _syntax(x) in ("", syntax)]
    missing = [name for name in named if all(name != each.name for each in graders)]
    return solution.name if solution.name in missing else next(iter(missing), None)


def _task_module(graders: Sequence[Path], code: str, defined: set[str]) -> str | None:
    """Find the file that Python graders import as the solution, which defines these names."""

    def evidence(module: str) -> tuple[bool, bool]:
        """A task may be called `queue`, and a grader may import NumPy, so both signs count."""
        used = re.findall(rf"\b{module}\.(\w+)", code)
        used += [x.partition(".")[2] for x in _python_imports(code) if x.startswith(f"{module}.")]
        return module not in sys.stdlib_module_names, not defined.isdisjoint(used)

    others = {"", "__main__", *(path.stem for path in graders)}
    best = max((name for name in _modules(code) if name not in others), key=evidence, default=None)
    return f"{best}.py" if best and any(evidence(best)) else None


def _modules(code: str) -> list[str]:
    return [name.partition(".")[0] for name in _python_imports(code)]


def _defined(code: str) -> set[str]:
    return set(re.findall(r"^(?:def|class)\s+(\w+)", code, re.MULTILINE))


def _syntax(path: Path) -> str:
    return _SAME_SYNTAX.get(path.suffix, path.suffix)


def _code(path: Path, syntax: str = "") -> str:
    """Return a source without its comments. What only looks like one, in a string, is kept."""
    comment = _COMMENTS.get(syntax or _syntax(path), _USUAL_COMMENT)
    return re.sub(f"{comment}|({_STRING})", lambda found: found[1] or " ", _text(path))
