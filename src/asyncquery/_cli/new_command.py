"""`asyncquery new`: write a problem and its solver, to start from."""

from __future__ import annotations

import shlex
from argparse import ArgumentParser, Namespace

from .._export.starter import write_starter
from .._views.text import safe
from .status import ACCEPTED


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="NAME.py is made")


def main(options: Namespace) -> int:
    """Write the starter file, say how to try it, and return the exit status."""
    path = safe(shlex.quote(str(write_starter(options.name))))
    print(f"Wrote {path}, a problem and its solver. Try:")
    print(f"  asyncquery run {path} --size 10 --show\n  asyncquery stress {path}")
    return ACCEPTED
