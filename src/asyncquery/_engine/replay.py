"""A transcript as a judge: it gives the recorded replies for as long as the solver keeps to it."""

from __future__ import annotations

from .._core.errors import Fault, UsageError, Verdict
from .._core.problem import problem
from .._core.report import Exchange
from .._core.transcripts import NEXT_PASS
from .._core.wire import Wire, reject
from .._protocol.requests import Message
from .._protocol.shapes import quote, row

_ANY_LINE = Message(None, row(str))


def passes_of(exchanges: list[Exchange]) -> list[list[Exchange]]:
    passes: list[list[Exchange]] = [[]]
    for exchange in exchanges:
        if exchange == NEXT_PASS:
            passes.append([])
        else:
            passes[-1].append(exchange)
    if not any(passes):
        raise UsageError("the transcript has no exchanges")
    return passes


@problem(lambda rng, size: [], name="replay")
async def transcript_judge(wire: Wire, exchanges: list[Exchange]) -> None:
    for exchange in exchanges:
        if exchange.sent is not None:
            recorded = quote(exchange.sent.encode("utf-8", "replace"))
            try:
                is_query = not (await wire.peek()).startswith("!")
            except Fault as fault:
                message = f"{fault.message}; the transcript goes on with {recorded}"
                raise Fault(fault.verdict, message, fault.detail) from None
            words = await (wire.query if is_query else wire.read)(_ANY_LINE)
            if words != exchange.sent.split():
                reject(f"the solver departs from the transcript, which has {recorded}")
        for line in exchange.reply:
            wire.write(line)
    try:
        await wire._expect_end()
    except Fault as fault:
        if fault.verdict is not Verdict.PE:
            raise
        reject("the solver goes on, and the transcript stops here")
