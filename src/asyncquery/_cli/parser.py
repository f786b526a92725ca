"""Declares every command's arguments. Only the chosen one's are built, so `solve` starts fast."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from .._core.errors import UsageError, suggest
from . import flags

Parser = argparse.ArgumentParser


class Command(NamedTuple):
    """A command's help, and the function that declares its arguments."""

    purpose: str
    example: str
    add_arguments: Callable[[Parser], None]


def _solve(parser: Parser) -> None:
    flags.solver(parser, None)
    parser.add_argument("--connect", metavar="ADDRESS", help="HOST:PORT or unix:PATH, not stdio")
    parser.add_argument(
        "--idle", metavar="SECONDS", type=float, help="the longest wait for a reply"
    )


def _judge(parser: Parser) -> None:
    flags.problem(parser)
    parser.add_argument("words", nargs="*", metavar="ARGUMENT", help="what the convention passes")
    flags.case(parser)
    flags.convention(parser, "act as the interactor of another tool")
    parser.add_argument("--json", action="store_true", help="write the report to stderr as JSON")


def _serve(parser: Parser) -> None:
    flags.problem(parser)
    add = parser.add_argument
    add("--listen", metavar="ADDRESS", default="127.0.0.1:0", help="HOST:PORT or unix:PATH")
    flags.case(parser)
    add("--max-connections", metavar="K", type=int, default=10_000, help="default: 10,000")
    add("--max-line", metavar="BYTES", type=int, default=1 << 20, help="default: 1 MiB")
    add("--idle", metavar="SECONDS", type=float, default=30, help="for each line; default: 30")
    add("--json", action="store_true", help="reports are JSON with or without this")


def _run(parser: Parser) -> None:
    flags.problem(parser, "?")
    flags.solver(parser, "?")
    flags.case(parser)
    flags.tests(parser)
    flags.jobs(parser)
    flags.scores(parser)
    flags.dialogue(parser)
    flags.debugging(parser)
    flags.json(parser)
    flags.limits(parser)
    flags.programs(parser)
    flags.interactor(parser)


def _stress(parser: Parser) -> None:
    flags.problem(parser, "?")
    flags.solver(parser, "?")
    add = flags.search(parser).add_argument
    add("--duration", metavar="SECONDS", type=float, help="default: 10, unless --cases is given")
    add("--exhaustive", action="store_true", help="try every case, up to --size")
    add("--worst", action="store_true", help="climb toward the case that costs the most queries")
    add("--no-shrink", action="store_true", help="report a failure as it was found")
    flags.debugging(parser)
    add = (output := parser.add_argument_group("output")).add_argument
    flags.results(output)
    add("--report", metavar="FILE.html", help="write a page with charts")
    add("--failures", metavar="FOLDER", help="where failures are saved; default: .asyncquery")
    flags.json(parser)
    flags.limits(parser)
    flags.programs(parser)
    flags.interactor(parser)


def _compare(parser: Parser) -> None:
    flags.problem(parser, "?")
    flags.solver(parser, "*")
    flags.search(parser)
    flags.results(parser)
    parser.add_argument("--report", metavar="FILE.html", help="write a page with charts")
    flags.json(parser)
    flags.limits(parser)
    flags.programs(parser)
    flags.interactor(parser)


def _replay(parser: Parser) -> None:
    parser.add_argument("transcript", metavar="TRANSCRIPT", help="an .interaction or .jsonl file")
    flags.solver(parser, "?")
    parser.add_argument("--show", action="store_true", help="show the dialogue as it happens")
    flags.debugging(parser, watch=False)
    flags.json(parser)
    flags.limits(parser)
    flags.programs(parser)


def _sample(parser: Parser) -> None:
    flags.solver(parser, None)
    parser.add_argument("input", metavar="INPUT", help="a file with the sample's input, or -")
    parser.add_argument("output", metavar="OUTPUT", nargs="?", help="a file with its output")
    flags.debugging(parser)
    flags.json(parser)
    flags.limits(parser)
    flags.programs(parser)


def _play(parser: Parser) -> None:
    flags.problem(parser, "?")
    parser.add_argument(
        "--as-judge", metavar="SOLVER", help="answer this solver's queries yourself"
    )
    flags.programs(parser)
    flags.case(parser)
    parser.add_argument("--transcript", metavar="FILE", help="save the dialogue")


def _verify(parser: Parser) -> None:
    parser.add_argument("problem", metavar="PACKAGE", help="a folder or a zip")
    parser.add_argument("--all", action="store_true", help="run even the tests that cannot matter")
    flags.jobs(parser)
    flags.scheduler(parser)
    flags.results(parser)
    flags.json(parser)
    flags.limits(parser)
    flags.confinement(parser)


def _export(parser: Parser) -> None:
    flags.solver(parser, None)
    add = parser.add_argument
    add("--output", "-o", metavar="FILE", help="default: stdout")
    add("--problem", metavar="PROBLEM", help="judge the file on this problem first")
    add("--package", metavar="FOLDER", help="write the whole problem as an ICPC package instead")
    add("--format", choices=("2025-09", "legacy"), default="2025-09", help="of the package")


def _new(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", help="NAME.py is made")


COMMANDS = {
    "list": Command("show the problems, with their limits and families", "list", flags.json),
    "run": Command("judge one interaction", "run colour-scheme sol.cpp --size 10 --show", _run),
    "stress": Command("find a failing case and shrink it", "stress colour-scheme sol.cpp", _stress),
    "compare": Command(
        "judge many solvers on the same cases", "compare range-sums folder/", _compare
    ),
    "solve": Command("be the solver, on stdio or a socket", "solve sol.py --connect :9000", _solve),
    "judge": Command("be the judge, on stdio", "judge imagawayaki --size 5 --seed 1", _judge),
    "serve": Command("judge every connection", "serve range-sums --listen 127.0.0.1:9000", _serve),
    "replay": Command(
        "feed a solver a transcript's replies", "replay 1.interaction sol.cpp", _replay
    ),
    "sample": Command(
        "try a solver on a statement's sample", "sample sol.cpp in.txt out.txt", _sample
    ),
    "play": Command("be the solver, or the judge, yourself", "play imagawayaki --size 4", _play),
    "verify": Command("check a package's submissions", "verify problems/guess", _verify),
    "export": Command(
        "make one file to submit, or a package", "export sol.py -o submit.py", _export
    ),
    "new": Command("start a problem and its solver", "new guess", _new),
}


class _Parser(Parser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def _describe(name: str) -> dict[str, Any]:
    command = COMMANDS[name]
    return {
        "description": command.purpose.capitalize() + ".",
        "epilog": f"example:\n  asyncquery {command.example}",
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,  # or a later flag could break a script
    }


def _whole_parser() -> Parser:
    from importlib.metadata import version

    parser = _Parser(
        prog="asyncquery",
        description="Solve, judge and stress-test interactive problems.",
        epilog="example: asyncquery run colour-scheme",
    )
    parser.add_argument("--version", action="version", version=version("asyncquery"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        command.add_arguments(commands.add_parser(name, help=command.purpose, **_describe(name)))
    return parser


def flags_of(parser: Parser) -> list[str]:
    """List a parser's flags, as its usage line names them."""
    usage = re.sub(r"\x1b\[[\d;]*m", "", parser.format_usage())  # Python 3.14 colours it
    return [*re.findall(r"\[(--?[\w-]+)", usage), "--help"]


def parse(words: list[str]) -> argparse.Namespace:
    """Parse a command line. `module` in the result names the module that carries it out."""
    if "_ARGCOMPLETE" in os.environ:
        import argcomplete

        argcomplete.autocomplete(_whole_parser(), always_complete_options=False)
    if not words:
        raise UsageError(f"name a command\n\n{_whole_parser().format_help()}".rstrip())
    if words[0].startswith("-"):
        _whole_parser().parse_args(words[:1])
    name, *words = words
    if name not in COMMANDS:
        raise UsageError(f"there is no command {name}{suggest(name, COMMANDS)}")
    parser = _Parser(prog=f"asyncquery {name}", **_describe(name))
    COMMANDS[name].add_arguments(parser)
    command = None
    # Whether it takes a command after `--` shows in what its flags default to.
    if "--" in words and parser.get_default("grader") is not None:
        words, command = words[: words.index("--")], words[words.index("--") + 1 :]
    if "--flags" in words[:-1]:  # its value starts with a dash, which argparse would not take
        place = words.index("--flags")
        words[place : place + 2] = [f"--flags={words[place + 1]}"]
    known = flags_of(parser)
    for word in words:
        if word.startswith("--") and word != "--" and (flag := word.partition("=")[0]) not in known:
            hint = suggest(flag, known, listing=False).rstrip("?")
            parser.error(f"there is no flag {flag}{hint}")
    options = parser.parse_intermixed_args(words)
    options.module, options.command = f"{name}_command", command
    return options
