"""Case files: the problem's own text where it has one, and otherwise our JSON."""

from __future__ import annotations

import ast
import json
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any, Callable

from .._protocol.shapes import format_line
from .case import Case
from .draws import Overdrawn, Recorder
from .errors import Fault, UsageError
from .fields import Fields
from .problem import Problem, complete
from .textfiles import check_header, header, parse_json, read_text

_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MAX_LITERAL = 4 << 20  # Python's parser needs hundreds of bytes for each one


def resolve(problem: Problem, case: Case) -> Case:
    """Check a case, read its file, and fill in its defaults."""
    if case.file is None and case.value is None:
        return complete(case, problem)
    if case.value is None and case.file is not None:
        found = parse_case(problem, read_text(Path(case.file)), case.file)
        found.file = case.file
        return found
    if case.size is None and problem._read_case and problem._write_case:
        try:
            text = format_case(problem, case)
        except (TypeError, ValueError) as error:
            raise UsageError(f"the value is not a case of {problem.name}: {error}") from None
        return parse_case(problem, text, "the case")
    return case


def parse_case(problem: Problem, text: str, source: object) -> Case:
    if text.lstrip().startswith("{") and '"format"' in text:
        return _from_json(problem, parse_json(text, source), source)
    if problem._read_case is None:
        return Case(value=_from_literal(problem, text, source))
    # A word may hold `#` or brackets, so they are comments and separators only where it cannot.
    literal, lenient = Fields(text, source, _is_literal=True), Fields(text, source)
    try:
        return _from_fields(problem._read_case, literal)
    except Exception as error:  # `read_case` may choke on a word that keeps its quotes
        first_refusal = error
    try:
        return _from_fields(problem._read_case, lenient)
    except UsageError:
        if literal._taken > lenient._taken + 1:
            raise first_refusal from None
        raise


def _from_fields(read_case: Callable[[Fields], Any], fields: Fields) -> Case:
    try:
        value = read_case(fields)
    except Fault as fault:
        fields._refuse(fault.message)
    fields._expect_end()
    return Case(size=fields._size, value=value)


def format_case(problem: Problem, case: Case) -> str:
    value = problem._hidden(case)
    if problem._read_case and problem._write_case:
        return b"".join(format_line((line,)) for line in problem._write_case(value)).decode()
    data = {**header("case"), "problem": problem.name, "size": case.size, "family": case.family}
    try:
        data["value"] = _encode(value)
    except TypeError:
        if case.value is not None:
            raise UsageError(
                f"give {problem.name} read_case and write_case to save cases"
            ) from None
        data["draws"] = case._draws if case._draws is not None else record(problem, case).draws
    return json.dumps(data) + "\n"


def show_case(problem: Problem, case: Case) -> str:
    """The case for a person to read."""
    if problem._read_case and problem._write_case:
        return format_case(problem, case).rstrip()
    return repr(problem._hidden(case))


def record(problem: Problem, case: Case) -> Recorder:
    assert case.seed is not None
    recorder = Recorder(case.seed)
    problem._draw(case, recorder)
    return recorder


def _from_json(problem: Problem, data: Any, source: object) -> Case:
    check_header(data, "case", source)
    size, family = data.get("size"), data.get("family")
    try:
        if type(size) not in (int, type(None)) or type(family) not in (str, type(None)):
            raise TypeError("size or family has the wrong type")
        if "value" in data:
            value = _decode(data["value"])
            if data.get("problem") != problem.name:  # it was renamed, or is another's
                _check_kind(problem, value, source, 0)
            return Case(size=size, family=family, value=value)
        if not all(type(draw) is int and draw >= 0 for draw in data["draws"]):
            raise TypeError("draws are whole numbers")
        case = complete(Case(size, None, family, _draws=list(data["draws"])), problem)
        problem.generate(case)
    except (KeyError, TypeError, ValueError, RecursionError, Overdrawn) as error:
        raise UsageError(f"{source}: the case is damaged ({error!r})") from None
    return case


def _from_literal(problem: Problem, text: str, source: object) -> Any:
    if len(text) > _MAX_LITERAL:
        raise UsageError(f"{source}: a case written by hand may have at most 4 MiB")
    for attempt in (text.strip(), ",".join(text.replace(",", " ").split())):
        try:
            value = ast.literal_eval(attempt)
        except (SyntaxError, TypeError, ValueError, MemoryError, RecursionError):
            continue
        return _check_kind(problem, value, source, 3)
    raise UsageError(
        f"{source}: write the case as a Python value, such as {_examples(problem)[0]!r:.200}"
    )


def takes_text(problem: Problem) -> bool:
    return any(isinstance(example, str) for example in _examples(problem))


def _check_kind(problem: Problem, value: Any, source: object, depth: int) -> Any:
    """Without `read_case`, all that we can check is that it looks like a generated case."""
    examples = _examples(problem)
    for example in examples:
        if _is_like(value, example, depth):
            is_sequence = type(example) in (list, tuple)
            return type(example)(value) if is_sequence else value
    raise UsageError(
        f"{source}: a case of {problem.name} is a Python value, like {examples[0]!r:.200}"
    )


def _is_like(value: Any, example: Any, depth: int) -> bool:
    kinds = {tuple: list, float: int, bool: int}
    if kinds.get(type(value), type(value)) is not kinds.get(type(example), type(example)):
        return False
    if not (depth and type(example) in (list, tuple) and example and value):
        return True
    return any(_is_like(value[0], item, depth - 1) for item in example)


def _examples(problem: Problem) -> list[Any]:
    low, high = problem.sizes
    examples = []
    for family, seed in product(problem.families + problem.adversaries, range(3)):
        with suppress(Fault):
            examples.append(problem._hidden(Case(min(high, low + 2), seed, family)))
    return examples or [None]


def _encode(value: Any) -> Any:
    """JSON that keeps Python's types: each object has one key, which names its type."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is list:
        return [_encode(item) for item in value]
    if type(value) is dict:
        return {"dict": [[_encode(key), _encode(item)] for key, item in value.items()]}
    if type(value) in _COLLECTIONS.values():
        return {type(value).__name__: [_encode(item) for item in value]}
    raise TypeError(type(value))


def _decode(data: Any) -> Any:
    if isinstance(data, list):
        return [_decode(item) for item in data]
    if isinstance(data, dict):
        ((kind, items),) = data.items()
        return (dict if kind == "dict" else _COLLECTIONS[kind])(_decode(items))
    return data
