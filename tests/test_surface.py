"""What is supported for good. A change here may add a name, and never take one away."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import asyncquery
from asyncquery._cli.parser import COMMANDS, Parser
from support import FIXTURES, GUESS, ROOT, record, write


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


def test_importing_the_package_loads_no_engine():
    code = "import sys, asyncquery; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"asyncio", "anyio", "asyncquery._core"} & set(loaded)
    assert Path(asyncquery.__file__).with_name("py.typed").exists()
