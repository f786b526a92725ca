"""Lets a transcript be the judge, which gives its replies while the solver keeps to it."""

from __future__ import annotations

from .._protocol.requests import Message
from .._protocol.shapes import quote, row
from .._rules.errors import Fault
from .._rules.problem import problem
from .._rules.report import Exchange, is_next_pass
from .._rules.wire import Wire, line_after_end, reject

_ANY_LINE = Message(None, row(str))


@problem(lambda rng, size: [], name="replay")
async def transcript_judge(wire: Wire, exchanges: list[Exchange]) -> None:
    """Play back each exchange, and reject the first line that is not the recorded one."""
    wires: dict[int, Wire] = {}
    unused = [wire]
    for exchange in exchanges:
        if exchange.run not in wires:
            wires[exchange.run] = unused.pop() if unused else await wire.spawn()
        wire = wires[exchange.run]
        if is_next_pass(exchange):
            await wire.restart()
            unused.append(wires.pop(exchange.run))
        if exchange.sent is not None:
            recorded = quote(exchange.sent.encode("utf-8", "replace"))
            try:
                is_query = not (await wire.peek()).startswith("!")
            except Fault as fault:  # it is latched already, so only its words can change
                fault.message += f"; the transcript goes on with {recorded}"
                raise
            words = await (wire.query if is_query else wire.read)(_ANY_LINE)
            if words != exchange.sent.split():
                reject(f"the solver departs from the transcript, which has {recorded}")
        for line in exchange.reply:
            wire.write(line)
    if await line_after_end(wire):
        reject("the solver goes on, and the transcript stops here")
