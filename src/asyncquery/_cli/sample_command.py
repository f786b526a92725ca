"""`asyncquery sample`: try a solver on the example of a statement."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from .._api.edit_loop import converse
from .._dialogue.paced_judges import SampleJudge
from .._problems.samples import load_sample
from .._problems.specs import spec_of
from .._rules.errors import UsageError
from .._rules.interaction import Observer
from .._rules.report import Exchange
from .._views.reports import outcome_view
from .._views.text import indented
from . import flags
from .debugging import Debugging, program_from, shown_live
from .options import check_written, limits_from
from .process import Output, complete
from .status import status_of

_MOST_SHOWN = 1000  # exchanges


def add_arguments(parser: ArgumentParser) -> None:
    flags.solver(parser, None)
    parser.add_argument("input", metavar="INPUT", help="the sample's input, an .interaction, or -")
    parser.add_argument("output", metavar="OUTPUT", nargs="?", help="a file with its output")
    flags.debugging(parser)
    flags.json(parser)
    flags.limits(parser)
    flags.programs(parser)


def main(options: Namespace) -> int:
    """Play the sample's replies to the solver, show the dialogue, and return the exit status."""
    if options.command is not None:  # it stands for SOLVER, so the other words move along
        if options.output is not None:
            raise UsageError("give a solver or a command after --, and not both")
        options.solver, options.input, options.output = None, options.solver, options.input
    output, program = Output(options.json), program_from(options, options.solver)
    judge = SampleJudge(load_sample(options.input, options.output))
    check_written(options, None, [spec_of(program)], stderr=options.stderr)
    debugging, limits = Debugging(options, program), limits_from(options)
    with debugging.observer(None if options.json else _shown_up_to_a_point(output)) as observe:
        report = complete(lambda: converse(judge, program, limits, observe))
    if options.json:
        departure = judge.departure and judge.departure._asdict()
        output.record({**report.to_dict(), "departure": departure})
    else:
        output.show(outcome_view(report, departs=judge.departure is not None))
    debugging.finish(report, output)
    return status_of([report.verdict])


def _shown_up_to_a_point(output: Output) -> Observer:
    show, count = shown_live(output.file), 0

    def observe(exchange: Exchange) -> None:
        nonlocal count
        count += 1
        if count <= _MOST_SHOWN:
            show(exchange)
        elif count == _MOST_SHOWN + 1:
            output.show([indented("... the rest is not shown", "dim")])

    return observe
