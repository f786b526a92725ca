"""`asyncquery list`: show the built-in problems and those of plug-ins."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from .._api.single import run
from .._problems import BUILT_IN
from .._problems.loading import load_problem
from .._problems.plugins import plug_ins
from .._process.loop import run_loop
from .._rules.case import Case
from .._rules.errors import UsageError
from .._rules.limits import settle
from .._views.terminal import table
from . import flags
from .process import Output, warn
from .status import ACCEPTED


def add_arguments(parser: ArgumentParser) -> None:
    flags.json(parser)


def main(options: Namespace) -> int:
    """Print each problem's sizes, limits and families, and return the exit status."""
    output, rows = Output(options.json), []
    for name in [*BUILT_IN, *sorted(plug_ins())]:
        try:
            problem = load_problem(name)
        except UsageError as error:  # one broken plug-in should not hide the rest
            warn(error)
            continue
        limits, (low, high) = settle(None, problem.limits), problem.sizes
        facts: dict[str, Any] = {"name": name, "sizes": [low, high]}
        facts.update(time_limit=limits.time, memory_limit=limits.memory, budget=_budget(problem))
        facts.update(families=problem.families, adversaries=problem.adversaries)
        if output.as_json:
            output.record(facts)
        families = ", ".join(problem.families + problem.adversaries)
        allowed = [facts["budget"], f"{limits.time:g} s", f"{limits.memory:g} MiB"]
        rows.append([name, f"{low}..{high}", *allowed, families])
    if not output.as_json:
        output.show([table(["problem", "sizes", ">queries", ">time", ">memory", "families"], rows)])
    return ACCEPTED


def _budget(problem: Any) -> int | None:
    """Find the query limit at the largest size, by meeting the judge with a silent solver."""

    async def silent() -> None:
        pass

    return run_loop(run(problem, silent, Case())).budget
