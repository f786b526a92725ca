"""A solver that faces a judge at the far end of a stream."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import anyio
from anyio.abc import AnyByteStream

from .._core.errors import Abort
from .._core.log import Log, Observer
from .._core.tap import Tap
from .._core.timing import Timing
from .._protocol.speaker import Speaker
from .links import StreamLink, connect
from .local import CLEANUP_SECONDS
from .speaking import close, speak

if TYPE_CHECKING:
    from .._protocol.speaker import Solver


async def face_judge(
    solver: Solver, stream: AnyByteStream | str, observe: Observer | None = None
) -> Timing:
    if isinstance(stream, str):
        async with await connect(stream) as connection:
            return await face_judge(solver, connection, observe)
    log, speaker = Log(observe), Speaker(solver)
    with anyio.CancelScope() as cleanup:
        try:
            await speak(speaker, _TappedLink(stream, log))
            log.close_exchange()
        except BaseException as error:
            cleanup.shield, cleanup.deadline = True, anyio.current_time() + CLEANUP_SECONDS
            cancelled = anyio.get_cancelled_exc_class()
            with suppress(cancelled):
                await close(speaker, error if isinstance(error, cancelled) else None)
            failure = error.error if isinstance(error, Abort) else error
        else:
            log.solver += log.lap()
            return log.report(None).timing
    raise failure


class _TappedLink(StreamLink):
    def __init__(self, stream: AnyByteStream, log: Log) -> None:
        super().__init__(stream)
        self._log = log
        self._tap = Tap(log)

    async def send(self, data: bytes) -> None:
        self._tap.solver_said(data)
        self._log.solver += self._log.lap()
        await super().send(data)
        self._log.waiting += self._log.lap()

    async def receive(self) -> bytes:
        self._log.solver += self._log.lap()
        data = await super().receive()
        self._log.waiting += self._log.lap()
        if data:
            self._log.said(data)
        return data
