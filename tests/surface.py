"""Lists the public surface: names, arguments with their defaults, flags and JSON keys.

`python tests/surface.py > tests/fixtures/surface.txt` pins it anew.
"""

import contextlib
import dataclasses
import enum
import importlib
import inspect
import json
import re
import shutil
import tempfile
import typing
from pathlib import Path

from asyncquery._cli.parser import COMMANDS, Parser, command_module, flags_of
from support import FIXTURES, GUESS, SHELL_SEARCH, cli, record, write

MODULES = ("asyncquery", "asyncquery.generators", "asyncquery.gym")
# Users are handed these and never make them, so their constructors are no promise.
HANDED_OUT = ("Episode", "Fields", "Request", "Wire")


def parameters(thing):
    """Each parameter as Python writes it, without its type. `*` starts the keyword-only ones."""
    found = inspect.signature(thing).parameters.values()
    bare = [x.replace(annotation=x.empty) for x in found if x.name[0] != "_" and x.name != "self"]
    words = [str(x).replace(" ", "") for x in bare]
    kinds = [x.kind for x in bare]
    if inspect.Parameter.KEYWORD_ONLY in kinds and inspect.Parameter.VAR_POSITIONAL not in kinds:
        words.insert(kinds.index(inspect.Parameter.KEYWORD_ONLY), "*")
    return words


def members(name, kind):
    if issubclass(kind, enum.Enum):
        yield f"{name} members", [x.name for x in kind]
        return
    if issubclass(kind, BaseException):
        yield f"{name} bases", [x.__name__ for x in kind.__mro__ if x.__module__ == "builtins"]
        return
    if typing.Protocol in kind.__bases__:
        return
    if kind.__name__ not in HANDED_OUT:
        yield f"{name}()", parameters(kind)
    attributes = set(getattr(kind, "__dataclass_fields__", ()))
    for base in (x for x in kind.__mro__ if x.__module__.startswith("asyncquery")):
        if "__init__" in vars(base) and not dataclasses.is_dataclass(base):
            attributes.update(re.findall(r"self\.(\w+)", inspect.getsource(base.__init__)))
        for member, value in sorted(vars(base).items()):
            if inspect.isroutine(value) and member[0] != "_":
                yield f"{name}.{member}()", parameters(getattr(kind, member))
            elif isinstance(value, property):
                attributes.add(member)
    if public := sorted(x for x in attributes if x[0] != "_"):
        yield f"{name} attributes", public


def library():
    for module in map(importlib.import_module, MODULES):
        yield f"{module.__name__} names", sorted(module.__all__)
        for short in module.__all__:
            name = f"{module.__name__}.{short}".removeprefix("asyncquery.")
            if inspect.isclass(thing := getattr(module, short)):
                yield from members(name, thing)
            elif inspect.isfunction(thing):
                yield f"{name}()", parameters(thing)


def flags():
    for name in COMMANDS:
        command_module(name).add_arguments(parser := Parser(add_help=False))
        second_names = re.findall(r"^  --.*?, (-\w)\b", parser.format_help(), re.MULTILINE)
        yield f"{name} flags", sorted({*flags_of(parser), *second_names} - {"--help"})


def json_keys():
    """Run each command that prints JSON, in the present folder."""
    shutil.copytree(FIXTURES / "results-1.0", ".", dirs_exist_ok=True)
    write("package/submissions/accepted/a.py", Path("script.py").read_text())
    wrong = write("wrong.sh", "read n; echo ! 0")
    right = write("right.sh", SHELL_SEARCH, "echo ! $low")
    report = record("run", GUESS, wrong, "--transcript", "t.jsonl")
    summary = record("stress", GUESS, wrong, "--cases", 1, "--no-shrink")
    passed = record("stress", GUESS, right, "--cases", 1, "--results", "r.jsonl")
    transcript, results = (
        [*map(json.loads, Path(x).read_text().splitlines())] for x in ("t.jsonl", "r.jsonl")
    )
    objects = {
        "list": record("list"),
        "run": report,
        "run.timing": report["timing"],
        "run.recent": report["recent"][0],
        "run of a package": record("run", "package", "script.py"),
        "replay": record("replay", "t.jsonl", wrong),
        "judge": json.loads(cli("judge", GUESS, "--json").stderr),
        "stress": summary,
        "stress.failure": summary["failure"],
        "stress.budgets": passed["budgets"][0],
        "compare": record("compare", GUESS, right, wrong, "--cases", 1),
        "verify": record("verify", "package"),
        "transcript header": transcript[0],
        "transcript line": transcript[1],
        "results header": results[0],
        "results line": results[1],
        "case file": json.loads(Path(summary["failure"]["case_file"]).read_text()),
    }
    return [(f"{name} keys", sorted(keys)) for name, keys in objects.items()]


def surface():
    return dict([*library(), *flags(), *json_keys()])


def pinned(name):
    lines = (FIXTURES / name).read_text().splitlines()
    return {key: words.split() for key, _, words in (line.partition(":") for line in lines)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for key, words in surface().items():
            print(f"{key}:", *words)
