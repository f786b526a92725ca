"""A solver that faces a judge at the far end of a stream."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import anyio
from anyio.abc import AnyByteStream

from .._core.case import Case
from .._core.errors import Abort
from .._core.interaction import Interaction, Observer
from .._core.timing import Timing
from .._protocol.speaker import Speaker
from .links import StreamLink, connect
from .speaking import CLEANUP_SECONDS, close, speak

if TYPE_CHECKING:
    from .._protocol.speaker import Solver


async def face_judge(
    solver: Solver, stream: AnyByteStream | str, observe: Observer | None = None
) -> Timing:
    if isinstance(stream, str):
        async with await connect(stream) as connection:
            return await face_judge(solver, connection, observe)
    interaction, speaker = Interaction(observe), Speaker(solver)
    with anyio.CancelScope() as cleanup:
        try:
            await speak(speaker, _TappedLink(stream, interaction))
            interaction.clock.charge_solver()
            interaction.close_exchange()
            await interaction.show()
        except BaseException as error:
            cleanup.shield, cleanup.deadline = True, anyio.current_time() + CLEANUP_SECONDS
            cancelled = anyio.get_cancelled_exc_class()
            with suppress(cancelled):
                await close(speaker, error if isinstance(error, cancelled) else None)
            failure = error.error if isinstance(error, Abort) else error
        else:
            return interaction.report(Case()).timing
    raise failure


class _TappedLink(StreamLink):
    """Records what passes."""

    def __init__(self, stream: AnyByteStream, interaction: Interaction) -> None:
        super().__init__(stream)
        self._interaction = interaction

    async def send(self, data: bytes) -> None:
        self._interaction.overheard(data)
        self._interaction.clock.charge_solver()
        await self._interaction.show()
        await super().send(data)
        self._interaction.clock.charge_waiting()

    async def receive(self) -> bytes:
        self._interaction.clock.charge_solver()
        data = await super().receive()
        self._interaction.clock.charge_waiting()
        if data:
            self._interaction.said(data)
        return data
