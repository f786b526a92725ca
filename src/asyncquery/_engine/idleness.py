"""Explains a program that waits for input while its judge waits too."""

from __future__ import annotations

from time import perf_counter

from .._core.errors import Fault, Verdict
from .._programs.limited import Limited
from .._protocol.shapes import quote
from .._system.interface import Stall

_EVIDENCE_TIME = 0.04


async def diagnose(solver: Limited, stall: Stall, unfinished: bytes, hint: str = "") -> Fault:
    """This ends the solver's input, which makes most runtimes flush what they hold."""
    detail = solver.error_text()
    if unfinished.strip():
        advice = f"it wrote {quote(unfinished)} with no newline: end each line, and flush"
    elif held := await _shake_out(solver):
        advice = f"it seems to have left {quote(held)} unflushed: flush after each line"
    else:
        advice = f"flush after each line, and check that it does not read out of turn{hint}"
    waits = "waits" if stall is Stall.CERTAIN else "is likely waiting"
    return Fault(Verdict.ILE, f"the solver {waits} for input, as does the judge; {advice}", detail)


async def _shake_out(solver: Limited) -> bytes:
    held = bytearray()
    solver.on_output = held.extend
    solver.heeds_stderr = False  # it would only complain of the end of input, which is our doing
    solver.end_input()
    began, starved = perf_counter(), solver.process.usage().starved
    while not held.strip() and not solver.ended:
        await solver.watch.wait(_EVIDENCE_TIME / 8)
        if solver.status is None:
            delay = max(0.0, solver.process.usage().starved - starved)
            if perf_counter() - began - delay > _EVIDENCE_TIME:
                break
    return bytes(held).strip().partition(b"\n")[0]
