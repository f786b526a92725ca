from __future__ import annotations

import sys
import tempfile
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from .._api.arguments import allowance, as_solver
from .._api.single import run
from .._core.errors import UsageError, counted
from .._core.problem import Problem
from .._core.textfiles import write_whole
from .._core.transcripts import as_interaction
from .._engine.interactor import Interactor
from .._export.package import sample_case, write_package
from .._export.standalone import standalone
from .._loading.problems import load_problem, python_problem
from .._loading.solvers import load_solver, split_reference
from .._programs.coroutines import parse
from .._programs.program import Program
from .._programs.sources import with_dependencies
from .._stress.campaign import Campaign
from .._stress.pools import Placing
from .._stress.scope import Scope
from .._stress.summary import Summary
from .._stress.work import Setup
from .._views.summaries import failure_view
from .._views.terminal import console, show
from .._views.text import safe
from .options import source_of
from .process import Output, until_signal
from .status import ACCEPTED, INTERRUPTED, status_of

_CASES = 12


def main(options: Namespace) -> int:
    output, problem = Output(False), _known_problem(options)
    if options.package and problem is None:
        raise UsageError("a package needs a problem: name its file, or add --problem")
    is_own = problem is not None and options.problem is None and ":" not in options.solver
    solver = as_solver(None, problem) if problem and is_own else load_solver(options.solver)
    if isinstance(solver, Program):
        if isinstance(solver.source, Path) and solver.source.suffix == ".py":
            parse(solver.source)  # a syntax error is the better explanation
        raise UsageError(f"{solver} has no `async def solve`, so it can be submitted as it is")
    path, name = source_of(solver)
    if options.output and Path(options.output).resolve() in map(
        Path.resolve, with_dependencies([path])
    ):
        raise UsageError(f"{options.output} is the solver's own source: name another file")
    text = standalone(path, name)
    note = "not judged, as its problem is unknown: --problem names it"
    summaries: list[Summary] = []
    sample: list[str] = []
    if problem is not None:
        if until_signal(lambda: _judge(problem, text, summaries, sample)):
            return INTERRUPTED
        if (failure := summaries[0].failure) is not None:
            heading = "Nothing was written, because the exported file is rejected:"
            show([heading, *failure_view(failure)], console(sys.stderr))
            return status_of([failure.report.verdict])
        note = f"accepted on {counted(summaries[0].cases, 'case')} of {problem.name}"
    if problem is not None and options.package:
        folder = Path(options.package)
        write_package(python_problem(problem), text, "".join(sample), folder, options.format)
    elif options.output:
        write_whole(Path(options.output), text)
    else:
        output.file.write(text)
        output.file.flush()
    written = options.package or options.output or "the file"
    print(
        safe(f"Wrote {written}. The solver has {len(text.encode()):,} bytes; {note}."),
        file=sys.stderr,
    )
    return ACCEPTED


def _known_problem(options: Namespace) -> Problem | Interactor | None:
    if options.problem is not None:
        return load_problem(options.problem)
    path, _ = split_reference(options.solver)
    if not path.is_file():
        with suppress(UsageError):
            return load_problem(options.solver)
    elif path.suffix == ".py" and b"@problem" in path.read_bytes().replace(b"asyncquery.", b""):
        return load_problem(path)
    return None


async def _judge(
    problem: Problem | Interactor, text: str, summaries: list[Summary], sample: list[str]
) -> None:
    with tempfile.TemporaryDirectory(prefix="asyncquery-") as folder:
        write_whole(path := Path(folder, "exported.py"), text)
        program, placing = Program(path), Placing(owns_process=True)
        setup = Setup(problem, [program], await allowance(problem, None, placing))
        summaries.append(await Campaign(setup, Scope().bounded(problem, _CASES), placing).run())
        if isinstance(problem, Problem):
            case = sample_case(problem)
            await run(problem, program, case, observe=lambda x: sample.append(as_interaction(x)))
