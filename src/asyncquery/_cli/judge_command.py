from __future__ import annotations

import json
import sys
from argparse import Namespace

from .._core.casefiles import resolve
from .._core.errors import UsageError
from .._engine.loop import run_loop
from .._loading.problems import load_problem, python_problem
from .._standalone.judging import act_as, judge_over
from .._standalone.stdio import StdioLink, take_stdout
from .cases import case_from
from .status import status_of


def main(options: Namespace) -> int:
    stdout = take_stdout()
    problem, case = python_problem(load_problem(options.problem)), case_from(options)
    if options.convention is not None:
        return act_as(options.convention, options.words, problem, case, stdout)
    if options.words:
        raise UsageError(f"{options.words[0]} is extra: name a case file with --case")
    report = run_loop(judge_over(StdioLink(0, stdout), problem, resolve(problem, case)))
    if options.json:
        print(json.dumps(report.to_dict()), file=sys.stderr)
    else:
        from .._views.reports import report_view
        from .._views.terminal import console, show

        show(report_view(report, problem.name), console(sys.stderr))
    return status_of([report.verdict])
