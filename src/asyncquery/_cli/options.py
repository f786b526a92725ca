"""From parsed arguments to the engine's objects, and back to a command that repeats a case."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from .._api.arguments import as_solver
from .._core.errors import UsageError
from .._core.limits import Limits
from .._core.problem import Problem
from .._engine.interactor import Interactor
from .._loading.problems import load_problem
from .._loading.solvers import FileSolver
from .._programs.program import Program, with_recipe
from .._stress.pools import Placing, core_count
from .._views.text import safe

if TYPE_CHECKING:
    from .._protocol.speaker import Solver

_LIMITS = ("time_limit", "memory_limit", "wall_limit", "output_limit", "judge_time_limit")
_REPEATED = ("interactor", "convention", "checker", "language", "flags", "sandbox", *_LIMITS)


def limits_from(options: Namespace) -> Limits:
    return Limits(*(getattr(options, name) for name in _LIMITS))


def problem_from(options: Namespace) -> Problem | Interactor:
    """With --interactor, the first word is not a problem, and moves along to the solvers."""
    if options.interactor is None:
        for name in ("convention", "checker"):
            if getattr(options, name):
                raise UsageError(f"--{name} goes with --interactor")
        if options.problem is None:
            raise UsageError("name a problem, such as colour-scheme; `asyncquery list` shows them")
        problem = load_problem(options.problem)
        if options.generator is None:
            return problem
        if isinstance(problem, Problem):
            raise UsageError(f"{problem.name} has its own generator")
        return replace(problem, generator=_words(options.generator), sizes=_sizes(options))
    if options.convention is None:
        raise UsageError("say how the interactor is called: --convention testlib, icpc, dmoj, ...")
    if isinstance(options.solver, list):
        options.solver = [*filter(None, [options.problem]), *options.solver]
    elif options.solver is not None:
        raise UsageError("--interactor takes the place of PROBLEM, so name only the solver")
    else:
        options.solver = options.problem
    options.problem = None
    program, arguments = _judge_program(options.interactor)
    return Interactor(
        program,
        options.convention,
        arguments=arguments,
        checker=options.checker and _judge_program(options.checker)[0],
        generator=_words(options.generator or ""),
        sizes=_sizes(options),
    )


def _sizes(options: Namespace) -> tuple[int, int]:
    """Only the user knows which sizes a generator program takes."""
    if isinstance(options.size, tuple):
        return options.size
    return (1, 100) if options.size is None else (min(1, options.size), options.size)


def _judge_program(text: str) -> tuple[Program | str, list[str]]:
    """A command keeps its words. Those after a source file go after the convention's."""
    first, *rest = [text] if os.path.exists(text) else _words(text) or [text]
    is_command = shutil.which(first) and (rest or not os.path.exists(first))
    return (Program([first, *rest]), []) if is_command else (first, rest)


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"cannot split {text!r} into words: {error}") from None


def solver_from(
    options: Namespace, name: str | None, problem: Problem | Interactor
) -> Solver | Program:
    if name is not None and options.command is not None:
        raise UsageError("give a solver or a command after --, and not both")
    solver = as_solver(name if options.command is None else Program(options.command), problem)
    if options.sandbox or options.memory_limit or options.language or options.flags:
        solver = _as_process(solver)
    if not isinstance(solver, Program):
        return solver
    language, flags = options.language or solver.language, _words(options.flags or "")
    return confined(replace(solver, language=language, flags=(*solver.flags, *flags)), options)


def confined(program: Program, options: Namespace) -> Program:
    return replace(program, sandbox=options.sandbox, warm_start=not options.no_warm_start)


def _as_process(solver: Solver | Program) -> Program:
    """Only a process of its own can be confined, or have its memory measured."""
    if isinstance(solver, Program):
        return solver
    path, name = source_of(solver)
    return with_recipe(Program(path, language="coroutine"), entry=name)


def source_of(solver: Solver) -> tuple[Path, str]:
    if isinstance(solver, FileSolver):
        return solver.path, solver.name
    code = getattr(solver, "__code__", None)
    if code is None or solver.__qualname__ != solver.__name__:
        raise UsageError("this needs a solver that is a top-level function of a file")
    return Path(code.co_filename), solver.__name__


def placing_from(options: Namespace, shows_prints: bool = False) -> Placing:
    jobs = getattr(options, "jobs", 1)
    return Placing(
        core_count() if jobs is None else jobs,
        getattr(options, "scheduler", None),
        owns_process=True,
        on_print=_print_safely if shows_prints else None,
    )


def _print_safely(data: bytes) -> None:
    sys.stderr.write(safe(data.decode("utf-8", "replace")))


def repeat_command(options: Namespace, case_file: Path | None) -> str | None:
    if case_file is None:
        return None
    words = [*_our_command(), "run", *filter(None, [options.problem, options.solver])]
    words += ["--case", str(case_file)]
    for name in _REPEATED:
        flag, value = "--" + name.replace("_", "-"), getattr(options, name)
        if value:
            words += [flag] if value is True else [flag, str(value).removesuffix(".0")]
    return shlex.join([*words, "--", *options.command] if options.command else words)


def _our_command() -> list[str]:
    found = shutil.which("asyncquery")
    is_ours = found and (found == sys.argv[0] or Path(found).parent == Path(sys.executable).parent)
    return ["asyncquery"] if is_ours else [sys.executable, "-m", "asyncquery"]
