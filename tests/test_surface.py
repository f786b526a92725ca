"""What is supported for good. A change here may add a name, and never take one away."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import asyncquery
from asyncquery._cli.parser import COMMANDS, Parser
from support import FIXTURES, GUESS, ROOT, record, write

# A layer may import only those after it.
LAYERS = [
    *("_cli", "_api", "_views", "_export", "_evaluation", "_loading", "_packages", "_tasks"),
    *("_engine", "_programs", "_system", "_standalone", "_conventions", "_core", "_protocol"),
]
SOURCE = ROOT / "src" / "asyncquery"


def parameters(thing):
    found = inspect.signature(thing).parameters.values()
    marks = {inspect.Parameter.KEYWORD_ONLY: "{}=", inspect.Parameter.VAR_POSITIONAL: "*{}"}
    return " ".join(marks.get(x.kind, "{}").format(x.name) for x in found if x.name[0] != "_")


def surface():
    for name in asyncquery.__all__:
        thing = getattr(asyncquery, name)
        yield (
            name
            if name in ("BadReply", "Request", "Solver", "UsageError", "Verdict", "Wire", "Fields")
            else f"{name}({parameters(thing)})"
        )
        for member, value in vars(thing).items() if inspect.isclass(thing) else ():
            if member[0] != "_" and (inspect.isfunction(value) or isinstance(value, property)):
                yield f"{name}.{member}" + (f"({parameters(value)})" if callable(value) else "")
    yield "verdicts: " + " ".join(asyncquery.Verdict)
    for name, command in COMMANDS.items():
        command.add_arguments(parser := Parser(add_help=False))
        yield f"asyncquery {name}: " + " ".join(sorted(parser._option_string_actions))
    summary = record("stress", GUESS, write("s.py", ""))
    yield "summary keys: " + " ".join(summary)
    yield "failure keys: " + " ".join(summary["failure"])
    yield "timing keys: " + " ".join(summary["failure"]["timing"])


def test_public_names_flags_and_keys_are_pinned():
    assert list(surface()) == (FIXTURES / "surface.txt").read_text().splitlines()


def test_each_public_name_and_flag_is_documented():
    docs = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    flags = set(re.findall(r"--[\w-]+", (FIXTURES / "surface.txt").read_text()))
    assert [
        name for name in [*asyncquery.__all__, *flags] if not re.search(rf"`[^`\n]*{name}\b", docs)
    ] == []


def imports_of(path):
    """With the ones that run only for a type checker left out."""
    tree = ast.parse(path.read_text())
    tree.body = [
        x for x in tree.body if "TYPE_CHECKING" not in ast.dump(getattr(x, "test", tree.body[0]))
    ]
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield node.level, node.module or node.names[0].name
        elif isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)


def test_every_layer_is_listed_and_packaged():
    assert sorted(path.parent.name for path in SOURCE.glob("*/__init__.py")) == sorted(LAYERS)
    assert all(f'"asyncquery.{layer}"' in (ROOT / "pyproject.toml").read_text() for layer in LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    used = {
        x.split(".")[0]
        for path in (SOURCE / layer).glob("*.py")
        for level, x in imports_of(path)
        if level == 2
    }
    assert used <= set(LAYERS[LAYERS.index(layer) + 1 :])


@pytest.mark.parametrize("layer", ["_protocol", "_core", "_standalone"])
def test_the_layers_that_are_exported_need_only_the_standard_library(layer):
    used = {
        x.split(".")[0]
        for path in (SOURCE / layer).glob("*.py")
        for level, x in imports_of(path)
        if not level
    }
    assert used <= sys.stdlib_module_names


def test_the_built_ins_use_only_the_public_api():
    used = {x for path in (ROOT / "solvers").rglob("*.py") for _, x in imports_of(path)}
    assert not [name for name in used if name.startswith("asyncquery.")]


def test_importing_the_package_loads_no_engine():
    code = "import sys, asyncquery; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"asyncio", "anyio", "asyncquery._core"} & set(loaded)
    assert Path(asyncquery.__file__).with_name("py.typed").exists()
