"""Runs a judge in Python on one case, and sees that every run of the solver ends cleanly."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .errors import Abort, Fault, Verdict, crash, is_machines_fault
from .interaction import Budget, Interaction
from .problem import JudgeFunction, Problem
from .wire import Rejection, Spawn, Wire


async def referee(problem: Problem, hidden: Any, interaction: Interaction, spawn: Spawn) -> None:
    """Call the judge with a hidden value, and leave its score or its fault in the interaction."""
    rules, clock = problem._rules, interaction.clock
    interaction.begin()
    wires: list[Wire] = []
    Wire(await spawn(), spawn, rules.farewell, wires)
    clock.is_judges_turn = True
    try:
        try:
            if rules.max_tests is None:
                score = _checked_score(await rules.judge(wires[0], hidden))
            else:
                score = await _judge_each(
                    rules.judge, wires[0], hidden, min if rules.subtasks else sum
                )
            if rules.subtasks and not 0 <= (score or 0) <= 1:
                raise ValueError(f"with subtasks, a score is a share from 0 to 1, not {score}")
        finally:
            for wire in wires:
                wire._check_awaited()
        for wire in wires:
            await wire._expect_end()
        interaction.rule(score)
    except Rejection as rejection:
        last = next((each for each in wires if each._solver.number == interaction.run), wires[0])
        last._refuse(rejection.verdict, rejection.message)
    except Fault as fault:
        interaction.fail_here(fault)
    except (Exception, SystemExit) as error:
        failure = crash(Verdict.JE, "the judge", error)
        if hidden is None and "NoneType" in failure.message:
            failure.message += "; the generator returned None"
        interaction.fail(Abort(error) if is_machines_fault(error) else failure)
    except Abort as abort:
        interaction.fail(abort)
    clock.is_judges_turn = False
    clock.charge_judge()
    interaction.close_exchange()
    for wire in wires if interaction.fault else ():
        await wire._solver.hang_up()


async def _judge_each(
    judge: JudgeFunction, wire: Wire, tests: list[Any], combine: Callable[[list[float]], float]
) -> float | None:
    """Announce the number of tests, and judge each with a budget of its own."""
    wire.write(len(tests))
    scores = []
    for wire._interaction.test, test in enumerate(tests, 1):
        wire._budget = Budget(sys.maxsize)
        scores.append(_checked_score(await judge(wire, test)))
    wire._interaction.test = 0
    given = [score for score in scores if score is not None]
    return combine(given) if given else None


def _checked_score(score: Any) -> float | None:
    if score is None:
        return None
    if isinstance(score, bool) or not hasattr(score, "__float__") or not abs(score) < 1e300:
        raise TypeError(f"a judge returns a score or nothing, not {score!r}; reject with require()")
    return score if isinstance(score, int) else float(score)
