"""Arguments that several commands share."""

from __future__ import annotations

import argparse
from typing import Any

from .._conventions import CONVENTIONS
from .._loading import BUILT_IN

Parser = argparse.ArgumentParser


def _names_and_files(prefix: str, **context: Any) -> list[str]:
    from argcomplete.completers import FilesCompleter

    from .._loading.plugins import plug_ins

    return [*BUILT_IN, *plug_ins(), *FilesCompleter()(prefix=prefix, **context)]


def _named(parser: Parser, name: str, count: str | None, about: str) -> None:
    counted: dict[str, Any] = {"nargs": count} if count else {}
    action = parser.add_argument(name, metavar=name.upper(), help=about, **counted)
    action.completer = _names_and_files  # type: ignore[attr-defined]


def problem(parser: Parser, count: str | None = None) -> None:
    _named(parser, "problem", count, "a name from `list`, a Python file, or a package")


def solver(parser: Parser, count: str | None) -> None:
    _named(
        parser, "solver", count, "a source file, FILE.py:NAME, an executable, or a problem's name"
    )


def json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON Lines and nothing else")


def whole_number(text: str) -> int:
    try:
        return int(text.replace(",", ""))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number") from None


def size_range(text: str) -> int | tuple[int, int]:
    low, dots, high = text.partition("..")
    return (whole_number(low), whole_number(high)) if dots else whole_number(text)


def case(parser: Parser) -> None:
    add = parser.add_argument_group("the case").add_argument
    add("--case", metavar="FILE", help="a case file, or the name of a package's test")
    add("--size", metavar="N", type=whole_number, help="default: the largest")
    add("--seed", metavar="S", type=whole_number, help="default: 0")
    add("--family", metavar="F", help="default: the problem's first")


def dialogue(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--transcript", metavar="FILE", help="save the dialogue: .interaction, or .jsonl with times"
    )
    add("--show", action="store_true", help="show the dialogue as it happens, on stderr")


def jobs(parser: Any) -> None:
    parser.add_argument(
        "--jobs", metavar="J", type=int, help="processes; default: one for each core"
    )


def search(parser: Parser) -> Any:
    add = (pool := parser.add_argument_group("where it runs")).add_argument
    jobs(pool)
    add(
        "--concurrency", metavar="C", type=whole_number, default=1, help="interactions on each loop"
    )
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add = (group := parser.add_argument_group("the cases")).add_argument
    add("--cases", metavar="K", type=whole_number, help="how many")
    add("--size", metavar="N|LO..HI", type=size_range, help="default: all of the problem's")
    add("--seed", metavar="S", type=whole_number, default=0, help="default: 0")
    add("--family", metavar="F", action="append", default=[], help="only these; may be repeated")
    add("--keep-going", action="store_true", help="do not stop at a solver's first failure")
    return group


def limits(parser: Parser) -> None:
    add = parser.add_argument_group("limits (the problem's own, unless given)").add_argument
    add("--time-limit", metavar="SECONDS", type=float, help="CPU time")
    add("--wall-limit", metavar="SECONDS", type=float, help="default: twice the CPU time, plus 1")
    add("--memory-limit", metavar="MIB", type=float, help="peak memory")
    add("--output-limit", metavar="MIB", type=float, help="all that the solver sends")
    add("--judge-time-limit", metavar="SECONDS", type=float, help="after which the verdict is JE")
    add("--judge-memory-limit", metavar="MIB", type=float, help="of a judge program")


def confinement(parser: Any) -> None:
    add = parser.add_argument
    add("--sandbox", action="store_true", help="no network, and none of your files; needs bwrap")
    add("--no-warm-start", action="store_true", help="start a fresh process for each case")


def programs(parser: Parser) -> None:
    group = parser.add_argument_group("solver programs (after `--` comes any command)")
    group.add_argument("--language", metavar="NAME", help="such as pypy; default: by extension")
    group.add_argument("--flags", metavar="WORDS", help='for the compiler: "-g -fsanitize=address"')
    confinement(group)


def convention(parser: Any, about: str) -> None:
    parser.add_argument("--convention", choices=CONVENTIONS, help=about)


def interactor(parser: Parser) -> None:
    add = (group := parser.add_argument_group("a judge program, in place of PROBLEM")).add_argument
    add("--interactor", metavar="PROGRAM", help="a source file, a folder, or a quoted command")
    convention(group, "how it is called, and what its exit status means")
    add("--checker", metavar="PROGRAM", help="testlib's second step")
    add("--generator", metavar="COMMAND", help='prints a case: "gen.py {size} {seed}"')
