"""A problem: its judge, its cases and its limits."""

from __future__ import annotations

import inspect
import random
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

from .case import Case
from .draws import Replayer
from .errors import Fault, UsageError, Verdict, crash, suggest
from .fields import Fields
from .limits import Limits
from .referee import Judge

if TYPE_CHECKING:
    from .._protocol.speaker import Solver

Generate = Callable[[random.Random, int], Any]


@dataclass(eq=False)
class Problem:
    """Made by the `problem` decorator."""

    name: str
    sizes: tuple[int, int]
    limits: Limits
    solver: Solver | None
    _judge: Judge = field(repr=False)
    _families: Mapping[str, Generate] = field(repr=False)
    _adversaries: Mapping[str, Generate] = field(repr=False)
    _every: Callable[[int], Iterable[Any]] | None = field(repr=False)
    _farewell: int | str | None = field(repr=False)
    _read_case: Callable[[Fields], Any] | None = field(repr=False)
    _write_case: Callable[[Any], Iterable[Any]] | None = field(repr=False)
    # How another process finds it again: a registered name, or a file and a name in it.
    _origin: str | tuple[Path, str] | None = field(default=None, repr=False)

    @property
    def families(self) -> list[str]:
        return list(self._families)

    @property
    def adversaries(self) -> list[str]:
        return list(self._adversaries)

    def generate(self, case: Case | None = None) -> Any:
        """The hidden value of a generated case."""
        case = complete(case or Case(), self)
        assert case.size is not None
        if case._draws is None:
            return self._draw(case, random.Random(case.seed))
        return self._draw(case, Replayer(case._draws, case.size))

    def _draw(self, case: Case, rng: random.Random) -> Any:
        assert case.size is not None and case.family is not None
        generate = self._families.get(case.family) or self._adversaries[case.family]
        return generate(rng, case.size)

    def _hidden(self, case: Case) -> Any:
        if case.value is not None:
            return _copy(case.value)
        try:
            return self.generate(case)
        except (Exception, Fault) as error:
            raise crash(Verdict.JE, "the generator", error) from None


def _copy(value: Any) -> Any:
    """A judge may change its case, which must not spoil it for the next run."""
    import copy
    import pickle

    try:
        return pickle.loads(pickle.dumps(value))
    except Exception:
        with suppress(Exception):
            return copy.deepcopy(value)
        return value


def complete(case: Case, problem: Any) -> Case:
    """Fill in what a generated case leaves out, and check the rest."""
    low, high = problem.sizes
    size = high if case.size is None else case.size
    if not isinstance(size, int) or not low <= size <= high:
        raise UsageError(f"{problem.name} takes sizes {low}..{high}, not {size!r}")
    if case.seed is not None and (not isinstance(case.seed, int) or case.seed < 0):
        raise UsageError(f"a seed is a whole number from 0 up, not {case.seed!r}")
    known = problem.families + problem.adversaries
    family = known[0] if case.family is None else case.family
    if family not in known:
        raise UsageError(f"{problem.name} has no family {family!r}{suggest(family, known)}")
    seed = None if case._draws is not None else case.seed or 0
    return Case(size, seed, family, _draws=case._draws)


def problem(
    generate: Generate | Mapping[str, Generate],
    *,
    sizes: tuple[int, int] = (1, 100),
    name: str | None = None,
    limits: Limits | None = None,
    on_reject: int | str | None = None,
    solver: Solver | None = None,
    adversaries: Mapping[str, Generate] | None = None,
    every: Callable[[int], Iterable[Any]] | None = None,
    read_case: Callable[[Fields], Any] | None = None,
    write_case: Callable[[Any], Iterable[Any]] | None = None,
) -> Callable[[Judge], Problem]:
    """Make a problem of `async def judge(wire, case)`. Returning accepts; a number is the score.

    generate: `(rng, size) -> case`, or a mapping from family names to such functions.
    sizes: the smallest and the largest.
    on_reject: the farewell that replaces the reply to a bad line, often -1.
    solver: the problem's own solver. In a problem file, the default is its `solve`.
    adversaries: families of adaptive cases, which are used only on request.
    every: `size -> cases`, for exhaustive tests.
    read_case, write_case: a plain-text form for case files, in place of JSON.
    """
    families = dict(generate) if isinstance(generate, Mapping) else {"random": generate}
    if not families or not all(map(callable, families.values())):
        raise TypeError("@problem takes a function (rng, size) -> case, or a mapping of them")
    if inspect.iscoroutinefunction(generate):
        raise TypeError("write @problem(generate), with a plain function (rng, size) -> case")
    if len(sizes) != 2 or not 0 <= sizes[0] <= sizes[1]:
        raise ValueError(f"sizes is (smallest, largest), not {sizes!r}")

    def decorate(judge: Judge) -> Problem:
        if not inspect.iscoroutinefunction(judge):
            raise TypeError("a judge is `async def judge(wire, case)`, with no yield")
        return Problem(
            name=name or Path(inspect.getfile(judge)).stem,
            sizes=sizes,
            limits=limits or Limits(),
            solver=solver,
            _judge=judge,
            _families=families,
            _adversaries=adversaries or {},
            _every=every,
            _farewell=on_reject,
            _read_case=read_case,
            _write_case=write_case,
        )

    return decorate
