"""Runs a judge in Python on one case, and sees that every run of the solver ends cleanly."""

from __future__ import annotations

from typing import Any

from .case import Case
from .errors import Abort, Fault, Verdict, crash, is_machines_fault
from .interaction import Interaction
from .problem import Problem, hidden_value
from .wire import Rejection, Spawn, Wire


async def referee(problem: Problem, case: Case, interaction: Interaction, spawn: Spawn) -> None:
    """Leave the score or the first fault in the interaction. A generator's failure is raised."""
    hidden, clock = hidden_value(problem, case), interaction.clock
    interaction.begin()
    wires: list[Wire] = []
    Wire(await spawn(), spawn, problem._rules.farewell, wires)
    clock.is_judges_turn = True
    try:
        try:
            score = _checked_score(await problem._rules.judge(wires[0], hidden))
        finally:
            for wire in wires:
                wire._check_awaited()
        for wire in wires:
            await wire._expect_end()
        interaction.rule(score)
    except Rejection as rejection:
        last = next((each for each in wires if each._peer.run == interaction.run), wires[0])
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
        await wire._peer.hang_up()


def _checked_score(score: Any) -> float | None:
    if score is None:
        return None
    if isinstance(score, bool) or not hasattr(score, "__float__") or not abs(score) < 1e300:
        raise TypeError(f"a judge returns a score or nothing, not {score!r}; reject with require()")
    return score if isinstance(score, int) else float(score)
