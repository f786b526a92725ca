"""Solve, judge and stress-test interactive problems."""

from ._protocol.inbox import BadReply
from ._protocol.requests import Message, Request, ask, batch, read, stop_on, tell
from ._protocol.shapes import lines, row, until
from ._protocol.speaker import Solver

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._api.campaigns import assert_accepted, compare, stress
    from ._api.client import solve
    from ._api.episodes import Episode, Step, episode
    from ._api.serving import serve
    from ._api.single import run
    from ._api.verification import verify
    from ._core.case import Case
    from ._core.errors import UsageError, Verdict
    from ._core.fields import Fields
    from ._core.limits import Limits
    from ._core.problem import Problem, problem
    from ._core.report import Exchange, Report
    from ._core.subtasks import Subtask
    from ._core.timing import Timing
    from ._core.wire import Wire, reject, require
    from ._evaluation.summary import Failure, Summary
    from ._evaluation.verify import Verified
    from ._loading.problems import load_problem
    from ._programs.program import Program
    from ._remote.client import Solved
    from ._tasks.interactor import Interactor

__all__ = [
    "BadReply",
    "Case",
    "Episode",
    "Exchange",
    "Failure",
    "Fields",
    "Interactor",
    "Limits",
    "Message",
    "Problem",
    "Program",
    "Report",
    "Request",
    "Solved",
    "Solver",
    "Step",
    "Subtask",
    "Summary",
    "Timing",
    "UsageError",
    "Verdict",
    "Verified",
    "Wire",
    "ask",
    "assert_accepted",
    "batch",
    "compare",
    "episode",
    "lines",
    "load_problem",
    "problem",
    "read",
    "reject",
    "require",
    "row",
    "run",
    "serve",
    "solve",
    "stop_on",
    "stress",
    "tell",
    "until",
    "verify",
]

# The engine loads on first use, so that a solver file starts fast.
_HOMES = {
    "_api.campaigns": ("assert_accepted", "compare", "stress"),
    "_api.client": ("solve",),
    "_api.episodes": ("Episode", "Step", "episode"),
    "_api.serving": ("serve",),
    "_api.single": ("run",),
    "_api.verification": ("verify",),
    "_remote.client": ("Solved",),
    "_evaluation.verify": ("Verified",),
    "_core.case": ("Case",),
    "_core.errors": ("UsageError", "Verdict"),
    "_core.fields": ("Fields",),
    "_core.limits": ("Limits",),
    "_core.problem": ("Problem", "problem"),
    "_core.report": ("Exchange", "Report"),
    "_core.subtasks": ("Subtask",),
    "_core.timing": ("Timing",),
    "_core.wire": ("Wire", "reject", "require"),
    "_tasks.interactor": ("Interactor",),
    "_loading.problems": ("load_problem",),
    "_programs.program": ("Program",),
    "_evaluation.summary": ("Failure", "Summary"),
}

if not TYPE_CHECKING:  # a type checker would take every misspelt name as valid

    def __getattr__(name):
        from importlib import import_module

        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"{__name__}.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__


del TYPE_CHECKING
