"""Pickles a setup for another process, which loads named problems and files for itself."""

from __future__ import annotations

import io
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import cloudpickle

from .._core.errors import UsageError
from .._core.problem import Problem, rules_of
from .._loading.problems import load_problem, load_problem_file
from .work import Setup


def pack(setup: Setup, reduce: Callable[[Any], Any] = lambda value: None) -> bytes:
    """Pickle a setup. `reduce` may say how else to pickle a value, as `__reduce__` would."""
    problem = setup.task.cases.editable

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        """Sends the functions of the caller's own script, and closures, by value."""

        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Problem) and (origin := rules_of(value).origin):
                if isinstance(origin, str):
                    return load_problem, (origin,)
                return load_problem_file, origin
            if problem and value is problem.solver and rules_of(problem).origin:
                return attrgetter("solver"), (problem,)
            return reduce(value) or super().reducer_override(value)

    try:
        Pickler(buffer := io.BytesIO()).dump(setup)
    except Exception as error:
        raise UsageError(
            f"the problem and the solver must be sent to other processes, and cannot be: {error}; "
            "pass them as files, or use jobs=1"
        ) from None
    return buffer.getvalue()
