"""Explains a program that waits for input while its judge waits too.

The verdict is settled by then, so the cause is found by experiment on the program. What it writes
in the course of that proves nothing by itself: it may have been composed only afterwards.
"""

from __future__ import annotations

import signal
from contextlib import suppress

from .._process.running import RunningProgram
from .._process.system import Reader
from .._protocol.shapes import quote
from .._rules.errors import Fault, Verdict
from .._rules.solver_run import Stall

_PATIENCE = 500  # waits of a millisecond, for a solver that neither ends nor blocks again
_NATIVE_CPU, _INTERPRETED_CPU = 0.035, 0.5  # seconds that it may compute meanwhile
_FLOOD = 4096  # bytes
_MANY_TOKENS = 1024  # a solver that takes more than this in silence reads ahead
# Each batch doubles the total, so the first one to satisfy a solver is too small for two queries.
_BATCHES = (1, *(1 << power for power in range(13)))

_HELD = "it seems to have left {} unflushed: flush after each line"
_READS_AHEAD = (
    "it seems to read ahead, to the end of its input or of a buffer, which no flush will mend: "
    "read a line or a token at a time"
)
_READS_TOO_MUCH = (
    "no flush of its own seems to be missing: it may read more than the judge sent, "
    'such as a token too many (as scanf("%d\\n") does)'
)
_EITHER = (
    "either it holds back {} (flush after each line), "
    "or it reads more than the judge sent (a token too many, or to the end of its input)"
)


async def diagnose(
    solver: RunningProgram, stall: Stall, unfinished: bytes, hint: str = ""
) -> Fault:
    """Make the ILE fault, with its likely cause. The solver is of no use afterwards.

    `unfinished` is what it wrote after its last newline. `hint` names a cause on the judge's side.
    """
    detail = solver.error_text()
    if unfinished.strip():
        advice = f"it wrote {quote(unfinished)} with no newline: end each line, and flush"
    else:
        said = bytearray()
        solver.on_output = said.extend
        solver.heeds_stderr = False  # it would only complain of our experiments
        advice = _EITHER
        with suppress(OSError):  # it has died meanwhile
            if solver.status is None and (reader := solver.process.reader()):
                is_python = reader.interpreter.startswith(("python", "pypy"))
                advice = await (_interrupt if is_python else _feed)(solver, reader, said)
        line = bytes(said).strip().partition(b"\n")[0]
        advice = advice.format(quote(line) if line else "a line") + hint * (advice != _HELD)
    waits = "waits" if stall is Stall.CERTAIN else "is likely waiting"
    return Fault(Verdict.ILE, f"the solver {waits} for input, as does the judge; {advice}", detail)


async def _interrupt(solver: RunningProgram, reader: Reader, said: bytearray) -> str:
    """Interrupt Python, which then flushes what it holds and runs no more of the script."""
    solver.give(b" ")
    after = solver.process.reader() if await _settle(solver, reader, said) else None
    if said or after is None:
        return _EITHER
    after.interrupt()
    if await _settle(solver, reader, said):  # the signal is ignored, or another thread reads
        solver.end_input()
        await _settle(solver, reader, said, has_input=False)
        return _EITHER
    if solver.status not in (-signal.SIGINT, 128 + signal.SIGINT):  # the script caught it
        return _EITHER
    if said.strip():
        return _HELD
    # To read everything, CPython goes on just after the blank, and PyPy takes a new buffer.
    moved = after.buffer - reader.buffer
    accumulates = moved != 0 if reader.interpreter.startswith("pypy") else moved == 1
    return _READS_AHEAD if accumulates else _READS_TOO_MUCH


async def _feed(solver: RunningProgram, reader: Reader, said: bytearray) -> str:
    """Give spare tokens until the solver speaks, and see if those words were in memory before."""
    memory, fed = reader.copy_memory(), 0
    for batch in _BATCHES:
        solver.give(b"1\n" * batch)
        fed += batch
        if not (waits := await _settle(solver, reader, said)) or said:
            break
    if swallowed_all := waits and not said:
        solver.end_input()
        await _settle(solver, reader, said, has_input=False)
    line, newline, rest = bytes(said).lstrip().partition(b"\n")
    if not (memory and line):
        return _EITHER
    line += newline
    narrow, wide = line in memory, line.decode("latin-1").encode("utf-16-le") in memory
    if not (narrow or wide):
        # Several lines may have been held in a form that we do not recognise.
        return _READS_AHEAD if fed > _MANY_TOKENS else _EITHER if rest else _READS_TOO_MUCH
    # A match may also be chance, a literal of a script, or a flushed line that is said again.
    # Java's writers hold UTF-16, and its literals do not.
    is_in_buffer = len(line) > 3 and (wide and bool(rest) if reader.interpreter else narrow)
    return _HELD if is_in_buffer and not swallowed_all and (rest or solver.ended) else _EITHER


async def _settle(
    solver: RunningProgram, reader: Reader, said: bytearray, has_input: bool = True
) -> bool:
    """Let the solver run until it ends, floods us or waits for input. Tell whether it waits."""
    process = solver.process
    most_cpu = process.usage().cpu + (_INTERPRETED_CPU if reader.interpreter else _NATIVE_CPU)
    for _ in range(_PATIENCE):
        await solver.monitor.wait(0.001)
        is_alive = solver.status is None
        if is_alive and has_input and process.stall([process.stdin]) >= Stall.LIKELY:
            await solver.monitor.wait(0)  # for what it wrote just before it blocked
            return solver.status is None
        if solver.ended or len(said) > _FLOOD or (is_alive and process.usage().cpu > most_cpu):
            break
    return False
